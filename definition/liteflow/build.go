package liteflow

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// opRoutes is the rule of a namespace. Its operands are an IF for each routed chain.
const opRoutes = "routes"

// The variables that a node is given beside the process's data.
const (
	tagName   = "$tag"
	errorName = "$error"
	indexName = "$index"
	itemName  = "$item"
)

func build(process *definition.Process, nodes map[string]nodeRule, body *rule) error {
	process.Blocks = map[string]*definition.Flow{}
	p := place{builder: &builder{process: process, nodes: nodes, used: map[string]int{}}, flow: &process.Flow}
	undoes := false
	body.walk(func(r *rule) { undoes = undoes || p.rollbackOf(r) != "" })
	if !undoes {
		p.merged(p.build(body, nil))
		return p.err
	}
	p.block("chain", nil, func(p place) ends {
		caught, tried := p.local(errorName, data.Null), p.guard(body, nil)
		return append(after(tried), p.rethrow(failing(tried, caught), caught, definition.Step{Kind: definition.Compensate})...)
	})
	return p.err
}

func (p place) rollbackOf(r *rule) string {
	if r.op != opNode {
		return ""
	}
	return cmp.Or(r.rollback, p.nodes[r.text].Rollback)
}

// enter takes in what a rule gives to all beneath it.
func (p place) enter(r *rule) place {
	p.line = r.line
	if r.values != nil {
		p.values = overlaid(p.values, r.values)
	}
	if r.overriding != nil {
		p.overriding = overlaid(r.overriding, p.overriding)
	}
	return p
}

func overlaid(under, over map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// build adds what a rule does after the given ends.
func (p place) build(r *rule, from ends) ends {
	switch p = p.enter(r); r.op {
	case opNode:
		return after(p.node(r, from, "common"))
	case "THEN":
		return p.then(r, from, 0)
	case "PRE", "FINALLY":
		p.fail("%s belongs directly in a THEN", r.op)
	case "WHEN":
		return p.when(r, from)
	case "IF":
		var done ends
		for pair := range slices.Chunk(r.args, 2) {
			var yes ends
			yes, from = p.test(pair[0], from)
			done = append(done, p.build(pair[1], yes)...)
		}
		if r.otherwise != nil {
			from = p.build(r.otherwise, from)
		}
		return append(done, from...)
	case "SWITCH":
		return p.choose(r, from)
	case "FOR", "WHILE", "ITERATOR":
		return p.loop(r, from)
	case "CATCH":
		return after(p.block("CATCH", from, func(p place) ends {
			tried := p.guard(r.args[0], nil)
			if r.do == nil {
				return append(after(tried), failing(tried, "")...)
			}
			return append(after(tried), p.build(r.do, failing(tried, p.local(errorName, data.Value{})))...)
		}))
	case opRetry:
		return p.retry(r, from)
	case opLimit:
		if inner := r.args[0]; inner.op == "THEN" {
			return p.enter(inner).then(inner, from, r.count)
		}
		return after(p.limited(r.count, "TimeoutException", from, func(p place) ends { return p.build(r.args[0], nil) }))
	case opRoutes:
		return p.routes(r, from)
	default:
		p.fail("%s gives an answer, and stands where something should be done", cmp.Or(r.text, r.op))
	}
	return after(p.operator("invalid", from))
}

// guard builds a rule in a block, whose failure the caller routes.
func (p place) guard(r *rule, from ends) *definition.Activity {
	p.guarded = true
	return p.block("try", from, func(p place) ends { return p.build(r, nil) })
}

func (p place) limited(milliseconds int, exception string, from ends, fill func(place) ends) *definition.Activity {
	a := p.block("maxWait", from, fill)
	timer := &definition.Timer{Value: expression.Constant(data.Int(int64(milliseconds))), Unit: "ms"}
	a.Alarms = []definition.Alarm{{Trigger: definition.Trigger{Kind: definition.OnTimer, Timer: timer}, Effect: definition.Interrupts, Exception: exception, Line: a.Line}}
	return a
}

var (
	answerTypes = map[string]data.Kind{"boolean": data.Boolean, "switch": data.String, "for": data.Integer, "iterator": data.Array}
	reference   = regexp.MustCompile(`^\$\{(.+)\}$`)
)

// node adds the activity that calls a node's application. A node of any kind but
// "common" gives an answer.
func (p place) node(r *rule, from ends, kind string) *definition.Activity {
	p = p.enter(r)
	declared := p.nodes[r.text]
	switch stated := strings.TrimSuffix(strings.TrimSuffix(declared.Type, "script"), "_"); {
	case r.op != opNode:
		p.fail("a %s node must stand here, not %s", kind, cmp.Or(r.text, r.op))
	case declared.Type != "" && cmp.Or(stated, "common") != kind:
		p.fail("node %q is declared as %s, and stands where a %s node must", r.text, declared.Type, kind)
	}
	a := p.add(p.application(r.text, r.tag), from)
	a.Name, a.Steps[len(a.Steps)-1].Once = declared.Name, p.retried
	if kind != "common" {
		a.Locals = append(a.Locals, definition.Field{Name: data.AnswerName, Type: data.Type{Kind: answerTypes[kind]}})
	}
	if undo := p.rollbackOf(r); undo != "" {
		handler := p.application(undo, r.tag)
		handler.Line, a.Compensation, a.CompensateFailed = a.Line, handler.ID, true
		p.flow.Activities = append(p.flow.Activities, handler)
	}
	return a
}

func (p place) application(name, tag string) *definition.Activity {
	a := &definition.Activity{ID: name}
	if p.used[name]++; p.used[name] > 1 || strings.Contains(name, "#") {
		a.ID, a.Alias = p.unique(name+"#"), name
	}
	if tag != "" {
		a.Locals = append(a.Locals, definition.Field{Name: tagName, Initial: data.Text(tag)})
	}
	given := overlaid(p.values, p.overriding)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		field := definition.Field{Name: "$" + key, Initial: data.Text(given[key])}
		if path := reference.FindStringSubmatch(given[key]); path != nil && key != "data" {
			field.Initial, a.Steps = data.Value{}, append(a.Steps, assign(field.Name, p.expression("%s", path[1])))
		}
		a.Locals = append(a.Locals, field)
	}
	a.Steps = append(a.Steps, definition.Step{Kind: definition.Application, Name: name})
	return a
}

// test adds a condition, which stops as soon as its answer is known.
func (p place) test(r *rule, from ends) (yes, no ends) {
	switch p = p.enter(r); {
	case r.op == "NOT":
		no, yes = p.test(r.args[0], from)
	case r.op == "AND" || r.op == "OR":
		var decided ends
		for _, operand := range r.args {
			if from, no = p.test(operand, from); r.op == "OR" {
				from, no = no, from
			}
			decided = append(decided, no...)
		}
		if yes, no = from, decided; r.op == "OR" {
			return no, yes
		}
	case r.op == opLiteral && (r.text == "true" || r.text == "false"):
		return either(p.operator(r.text, from), expression.Constant(data.Bool(r.text == "true")))
	default:
		yes, no = either(p.node(r, from, "boolean"), expression.Variable(data.AnswerName))
		yes[0].Name, no[0].Name = "yes", "no"
	}
	return yes, no
}

// then runs the PREs first and the FINALLYs last, outside the time limit.
func (p place) then(r *rule, from ends, limit int) ends {
	var pre, main, finally []*rule
	for _, arg := range r.args {
		unwrapped := *arg
		switch unwrapped.op = "THEN"; arg.op {
		case "PRE":
			pre = append(pre, &unwrapped)
		case "FINALLY":
			finally = append(finally, &unwrapped)
		default:
			main = append(main, arg)
		}
	}
	sequence := func(p place, rules []*rule, from ends) ends {
		for _, r := range rules {
			from = p.build(r, from)
		}
		return from
	}
	body := func(p place, from ends) ends {
		if limit == 0 {
			return sequence(p, append(pre, main...), from)
		}
		return after(p.limited(limit, "TimeoutException", from, func(p place) ends { return sequence(p, append(pre, main...), nil) }))
	}
	if finally == nil {
		return body(p, from)
	}
	return after(p.block("THEN", from, func(p place) ends {
		caught := p.local(p.unique(errorName), data.Value{})
		tried := p.block("try", nil, func(p place) ends { p.guarded = true; return body(p, nil) })
		return p.rethrowIfAny(sequence(p, finally, append(after(tried), failing(tried, caught)...)), caught)
	}))
}

// when lets every branch finish before it raises the first failure. Where nothing
// would react to that, a failure is simply an incident in its own branch.
func (p place) when(r *rule, from ends) ends {
	fork := after(p.operator("WHEN", from))
	required := func(branch *rule) bool { return slices.Contains(r.must, branch.id) }
	var awaited ends
	var caught []string
	for _, branch := range r.args {
		fill := func(p place, from ends) ends {
			if r.count == 0 {
				return p.build(branch, from)
			}
			return after(p.limited(r.count, "WhenTimeoutException", from, func(p place) ends { return p.build(branch, nil) }))
		}
		var done ends
		if p.guarded || r.ignoreError {
			tried, variable := p.block("try", fork, func(p place) ends { p.guarded = true; return fill(p, nil) }), ""
			if !r.ignoreError {
				variable = p.local(p.unique(errorName), data.Value{})
				caught = append(caught, variable)
			}
			done = append(after(tried), failing(tried, variable)...)
		} else {
			done = fill(p, fork)
		}
		if done = p.merged(done); required(branch) || !slices.ContainsFunc(r.args, required) {
			awaited = append(awaited, done...)
		}
	}
	join := p.operator("join", awaited)
	join.Join = definition.JoinAll
	// The share was typed in decimal, and must not round up past a whole number.
	if quorum := max(int(math.Ceil(r.share*float64(len(awaited))-1e-6)), 1); r.share > 0 && quorum < len(awaited) {
		join.Join, join.Quorum = definition.JoinSome, quorum
	}
	from = after(join)
	for _, variable := range caught {
		from = p.rethrowIfAny(from, variable)
	}
	return from
}

func (p place) choose(r *rule, from ends) (done ends) {
	if len(r.args) == 1 && r.otherwise == nil {
		p.fail("SWITCH needs .to(…)")
	}
	node := p.node(r.args[0], from, "switch")
	node.Split, node.Gateway = definition.SplitFirst, true
	for _, target := range r.args[1:] {
		answers := []data.Value{data.Text(target.id), data.Text(target.id + ":")}
		if target.tag != "" {
			answers = append(answers, data.Text(target.id+":"+target.tag), data.Text(":"+target.tag), data.Text("tag:"+target.tag))
		}
		taken := definition.Transition{From: node.ID, Name: target.id, Condition: p.expression("%s in %s", data.AnswerName, data.List(answers))}
		done = append(done, p.build(target, ends{taken})...)
	}
	otherwise := definition.Transition{From: node.ID, Kind: definition.Otherwise}
	if r.otherwise != nil {
		return append(done, p.build(r.otherwise, ends{otherwise})...)
	}
	return append(done, after(p.operator("no match", ends{otherwise}, definition.Step{Kind: definition.Raise, Name: "NoSwitchTargetNodeException"}))...)
}

func (p place) retry(r *rule, from ends) ends {
	return after(p.block("retry", from, func(p place) ends {
		caught, tries := p.local(p.unique(errorName), data.Value{}), p.local(p.unique("$tries"), data.Int(0))
		p.retried = true
		tried := p.guard(r.args[0], after(p.operator("start", nil)))
		gate := p.operator("again", failing(tried, caught), assign(tries, p.expression("%s + 1", tries)))
		again, spent := either(gate, p.expression("%s <= %d && %s", tries, r.count, retriable(caught, r.exceptions)))
		p.connect(again, tried)
		return append(after(tried), p.rethrow(spent, caught)...)
	}))
}

// retriable matches an exception by a Java class's full or simple name. The
// classes from which all others derive match any.
func retriable(caught string, classes []string) string {
	var names []data.Value
	for _, class := range classes {
		simple := class[strings.LastIndexByte(class, '.')+1:]
		if slices.Contains([]string{"Throwable", "Exception", "RuntimeException"}, simple) {
			return "true"
		}
		names = append(names, data.Text(class), data.Text(simple))
	}
	if names == nil {
		return "true"
	}
	return caught + ".exception in " + data.List(names).String()
}

// routes runs every chain whose route holds. A route that fails does not hold.
func (p place) routes(r *rule, from ends) ends {
	return after(p.block("routes", from, func(p place) ends {
		matched, fork := p.local("$matched", data.Bool(false)), after(p.operator("WHEN", nil))
		var all ends
		for _, routed := range r.args {
			p.line = routed.line
			holds := p.unique("$holds")
			all = append(all, after(p.block("route", fork, func(p place) ends {
				p.local(holds, data.Bool(false))
				tested := p.block("try", nil, func(p place) ends {
					yes, no := p.test(routed.args[0], nil)
					always := expression.Constant(data.Bool(true))
					return append(no, after(p.operator("matched", yes, assign(holds, always), assign(matched, always)))...)
				})
				yes, no := either(p.operator("IF", append(after(tested), failing(tested, "")...)), expression.Variable(holds))
				return append(no, p.build(routed.args[1], yes)...)
			}))...)
		}
		join := p.operator("join", all)
		join.Join = definition.JoinAll
		some, none := either(join, expression.Variable(matched))
		return append(some, after(p.operator("routes", none, definition.Step{Kind: definition.Raise, Name: "NoMatchedRouteChainException"}))...)
	}))
}
