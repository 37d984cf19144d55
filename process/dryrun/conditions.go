package dryrun

import (
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// The search knows data only by which conditions can hold together. Conditions
// that share variables are tried on sample values around their own constants:
// if no sample meets both `n > 5` and `n <= 5`, they exclude each other.
const (
	maxSamples = 1024    // of one topic
	maxTrials  = 100_000 // evaluations for one process
)

// topic is a set of variables, with numbered samples of their values.
type topic struct {
	id    int
	names []string
}

// condition has a bit for each sample of its topic on which it holds, or fails.
type condition struct {
	*topic
	holds, fails *big.Int
}

// facts has the samples that fit what a run has seen. It is never changed in place.
type facts map[*topic]*big.Int

// assuming returns the facts once c has turned out so, if it can.
func (f facts) assuming(c condition, holds bool) (_ facts, possible bool) {
	left := c.fails
	if holds {
		left = c.holds
	}
	if known := f[c.topic]; known != nil {
		left = new(big.Int).And(known, left)
	}
	if left.Sign() == 0 {
		return nil, false
	}
	next := facts{}
	maps.Copy(next, f)
	next[c.topic] = left
	return next, true
}

func (f facts) without(drop func(*topic) bool) facts {
	next := maps.Clone(f)
	maps.DeleteFunc(next, func(t *topic, _ *big.Int) bool { return drop(t) })
	return next
}

type sampler struct {
	process *definition.Process
	byText  map[string]condition
	topics  int
	trials  int
}

// conditionsOf returns the conditions on a process's transitions by their text.
// Those that read no variable are left out.
func conditionsOf(p *definition.Process) map[string]condition {
	s := &sampler{process: p, byText: map[string]condition{}}
	var all []*expression.Expression
	linked := map[string]string{}
	var leader func(string) string
	leader = func(name string) string {
		if linked[name] == "" || linked[name] == name {
			return name
		}
		linked[name] = leader(linked[name])
		return linked[name]
	}
	for _, flow := range p.Flows() {
		for _, tr := range flow.Transitions {
			e := tr.Condition
			if e == nil || len(e.Names()) == 0 || s.byText[e.String()].topic != nil {
				continue
			}
			// Until samples say more, a condition is tied only to the same text.
			s.byText[e.String()] = condition{s.topic(e.Names()), big.NewInt(1), big.NewInt(2)}
			all = append(all, e)
			for _, name := range e.Names() {
				linked[leader(name)] = leader(e.Names()[0])
			}
		}
	}
	for _, related := range grouped(all, func(names []string) string { return leader(names[0]) }) {
		if !s.sample(related) {
			for _, alike := range grouped(related, func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }) {
				s.sample(alike)
			}
		}
	}
	return s.byText
}

func grouped(all []*expression.Expression, key func(names []string) string) (groups [][]*expression.Expression) {
	index := map[string]int{}
	for _, e := range all {
		k := key(e.Names())
		if _, ok := index[k]; !ok {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], e)
	}
	return groups
}

func (s *sampler) topic(names []string) *topic {
	s.topics++
	return &topic{id: s.topics, names: names}
}

// sample makes one topic of the conditions, unless that takes too many samples.
func (s *sampler) sample(conditions []*expression.Expression) bool {
	if len(conditions) == 1 {
		return true
	}
	sources := map[string][]string{}
	for _, e := range conditions {
		for _, name := range e.Names() {
			sources[name] = append(sources[name], e.String())
		}
	}
	names, samples := slices.Sorted(maps.Keys(sources)), []sample{{}}
	for _, name := range names {
		values := candidates(typeOf(s.process, name), strings.Join(sources[name], "\n"))
		if n := len(samples) * len(values); n > maxSamples || s.trials+n*len(conditions) > maxTrials {
			return false
		}
		var wider []sample
		for _, base := range samples {
			for _, v := range values {
				one := maps.Clone(base)
				one[name] = v
				wider = append(wider, one)
			}
		}
		samples = wider
	}
	s.trials += len(samples) * len(conditions)
	shared := s.topic(names)
	for _, e := range conditions {
		c := condition{shared, new(big.Int), new(big.Int)}
		for i, one := range samples {
			if holds, err := e.Test(one); err == nil && holds {
				c.holds.SetBit(c.holds, i, 1)
			} else if err == nil {
				c.fails.SetBit(c.fails, i, 1)
			}
		}
		// Samples that never turn a condition both ways have not understood it.
		if c.holds.Sign() != 0 && c.fails.Sign() != 0 {
			s.byText[e.String()] = c
		}
	}
	return true
}

type sample data.Values

func (s sample) Lookup(name string) (data.Value, bool) {
	v, ok := s[name]
	return v, ok
}

func typeOf(p *definition.Process, variable string) data.Type {
	if field := p.Field(variable); field != nil {
		return field.Type
	}
	return data.Type{}
}

var literal = regexp.MustCompile(`"([^"\n]*)"|'([^'\n]*)'|\b(\d+(?:\.\d+)?)|\b(null|None|nil)\b`)

// candidates returns values of a type on each side of the constants in source.
func candidates(t data.Type, source string) []data.Value {
	var values []data.Value
	seen := map[data.Value]bool{}
	add := func(v data.Value, err error) {
		if err == nil && !seen[v] && (v.IsNull() || t.Check(v) == nil) {
			values, seen[v] = append(values, v), true
		}
	}
	around := func(n float64) {
		for _, step := range []float64{0, -1, 1, 2, -0.001, 0.001} {
			add(t.Parse(strconv.FormatFloat(n+step, 'f', -1, 64)))
		}
	}
	for _, match := range literal.FindAllStringSubmatch(source, maxSamples) {
		if n, err := strconv.ParseFloat(match[3], 64); err == nil {
			if around(n); strings.Contains(source, "-") {
				around(-n)
			}
		} else if match[4] != "" {
			add(data.Null, nil)
		} else {
			add(data.Text(match[1]+match[2]), nil)
			add(data.Text("\uffff"), nil)
		}
	}
	if t.Kind != data.Any || len(values) < 2 || strings.Contains(strings.ToLower(source), "true") {
		add(data.Bool(true), nil)
		add(data.Bool(false), nil)
	}
	if t.Kind != data.Any && t.Kind != data.Boolean {
		around(0)
		add(data.Text(""), nil)
		add(data.List(nil), nil)
		add(data.List([]data.Value{data.Int(1)}), nil)
	}
	for _, name := range t.Values {
		add(data.Text(name), nil)
	}
	return values
}
