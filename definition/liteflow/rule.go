package liteflow

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// rule is an item with its names resolved and its modifiers applied and checked.
type rule struct {
	// op is an operator's name in upper case, or one of those below.
	op   string
	line int
	// args are an operator's operands. Those of IF are tests and branches by turns,
	// and those of SWITCH the deciding node and then the targets.
	args []*rule

	// text is a node's id or a literal.
	text    string
	id, tag string
	// values are what data and bind give to the nodes beneath, and overriding those
	// that win over the nodes' own.
	values, overriding map[string]string

	do, otherwise, breaker *rule
	parallel, ignoreError  bool
	share                  float64
	must                   []string
	rollback               string

	// count is a retry's number or a limit's milliseconds.
	count      int
	exceptions []string
}

const (
	opNode    = "node"
	opLiteral = "literal"
	opRetry   = "retry"
	opLimit   = "limit"
)

// operators gives each one's least and greatest number of operands; 0 is any.
var operators = map[string][2]int{
	"THEN": {1, 0}, "WHEN": {1, 0}, "PRE": {1, 0}, "FINALLY": {1, 0}, "IF": {2, 3}, "SWITCH": {1, 1},
	"FOR": {1, 1}, "WHILE": {1, 1}, "ITERATOR": {1, 1}, "CATCH": {1, 1}, "AND": {2, 0}, "OR": {2, 0}, "NOT": {1, 1},
}

var synonyms = map[string]string{"SER": "THEN", "PAR": "WHEN"}

// resolver turns the items of one chain into rules.
type resolver struct {
	*chainRule
	// within has the chains that are being resolved, outermost first.
	within []*chainRule
}

func (r resolver) rule(it *item, depth int) (*rule, error) {
	if r.file.budget--; r.file.budget < 0 {
		return nil, errorAt(it.line, "with its sub-chains and variables written out, the file has more than the limit of %d items", maxItems)
	}
	switch {
	case depth > maxDepth:
		return nil, errorAt(it.line, "the rule is nested past the limit of %d", maxDepth)
	case it.kind == modifier:
		subject, err := r.rule(it.subject, depth+1)
		if err != nil {
			return nil, err
		}
		return r.modify(subject, it, depth)
	case it.kind == number || it.kind == name && (it.text == "true" || it.text == "false"):
		return &rule{op: opLiteral, text: it.text, line: it.line}, nil
	case it.kind == quoted:
		return nil, errorAt(it.line, "the string %.40q stands where a node should; write node(%.40[1]q)", it.text)
	case it.kind == name:
		return r.named(it, depth)
	case it.text == "node" || it.text == "NODE":
		if len(it.args) != 1 || it.args[0].kind != quoted {
			return nil, errorAt(it.line, "%s takes one string", it.text)
		}
		return &rule{op: opNode, text: it.args[0].text, id: it.args[0].text, line: it.line}, nil
	}
	op := it.text
	if same := synonyms[op]; same != "" {
		op = same
	}
	switch arity, known := operators[op]; {
	case !known:
		return nil, errorAt(it.line, "%q is no operator; they are %s, in capitals", it.text, strings.Join(slices.Sorted(maps.Keys(operators)), ", "))
	case len(it.args) < arity[0] || arity[1] > 0 && len(it.args) > arity[1]:
		return nil, errorAt(it.line, "%s cannot take %d operands", it.text, len(it.args))
	}
	args, err := r.rules(it.args, depth)
	made := &rule{op: op, args: args, id: "condition-" + strings.ToLower(op), line: it.line}
	if op == "IF" && len(args) == 3 {
		made.args, made.otherwise = args[:2], args[2]
	}
	return made, err
}

func (r resolver) rules(items []*item, depth int) (rules []*rule, err error) {
	for _, it := range items {
		made, err := r.rule(it, depth+1)
		if err != nil {
			return nil, err
		}
		rules = append(rules, made)
	}
	return rules, nil
}

// named resolves a name to a declared node, else another chain, else a node.
func (r resolver) named(it *item, depth int) (*rule, error) {
	chain, err := r.file.chain(it.text)
	if _, declared := r.file.nodes[it.text]; declared || chain == r.chainRule || chain == nil && err == nil {
		return &rule{op: opNode, text: it.text, id: it.text, line: it.line}, nil
	}
	within := append(slices.Clone(r.within), r.chainRule)
	if err == nil && slices.Contains(within, chain) {
		return nil, errorAt(it.line, "chain %q contains itself, and so would never end; use WHILE or FOR", it.text)
	}
	var body *item
	if err == nil {
		body, err = chain.body()
	}
	var inner *rule
	if err == nil {
		inner, err = resolver{chainRule: chain, within: within}.rule(body, depth+1)
	}
	if err != nil {
		return nil, errorAt(it.line, "in chain %q: %w", it.text, err)
	}
	inner.relocate(it.line)
	return &rule{op: "THEN", args: []*rule{inner}, id: it.text, line: it.line}, nil
}

// relocate puts a sub-chain's rules at the line that uses it.
func (r *rule) relocate(line int) { r.walk(func(inner *rule) { inner.line = line }) }

func (r *rule) walk(visit func(*rule)) {
	if r == nil {
		return
	}
	visit(r)
	for _, inner := range append([]*rule{r.do, r.otherwise, r.breaker}, r.args...) {
		inner.walk(visit)
	}
}

// modifiers gives what each takes, as a pattern over r (rule), s (string),
// n (number) and b (true or false), and the operators that it may follow.
var modifiers = map[string]struct{ takes, follows string }{
	"ELIF": {"rr", "IF"}, "ELSE": {"r", "IF"}, "to": {"r+", "SWITCH"}, "TO": {"r+", "SWITCH"}, "DEFAULT": {"r", "SWITCH"},
	"DO": {"r", "FOR WHILE ITERATOR CATCH"}, "BREAK": {"r", "FOR WHILE ITERATOR"}, "parallel": {"b", "FOR WHILE ITERATOR"},
	"any": {"b", "WHEN"}, "must": {"[sr]+", "WHEN"}, "percentage": {"n", "WHEN"}, "ignoreError": {"b", "WHEN"},
	"threadPool": {"s", "WHEN FOR WHILE ITERATOR"}, "rollback": {"s", opNode},
	"retry": {"ns*", ""}, "maxWaitSeconds": {"n", ""}, "maxWaitMilliseconds": {"n", ""},
	"tag": {"s", ""}, "id": {"s", ""}, "data": {"s", ""}, "bind": {"ssb?", ""},
}

func (r resolver) modify(subject *rule, it *item, depth int) (*rule, error) {
	if err := checkModifier(subject, it); err != nil {
		return nil, err
	}
	first := it.args[0].text
	amount, _ := strconv.ParseFloat(first, 64)
	var rules []*rule
	if strings.HasPrefix(modifiers[it.text].takes, "r") {
		var err error
		if rules, err = r.rules(it.args, depth); err != nil {
			return nil, err
		}
	}
	wrapper := &rule{args: []*rule{subject}, id: subject.id, tag: subject.tag, line: it.line}
	switch it.text {
	case "ELIF", "to", "TO":
		subject.args = append(subject.args, rules...)
	case "ELSE", "DEFAULT":
		subject.otherwise = rules[0]
	case "DO":
		subject.do = rules[0]
	case "BREAK":
		subject.breaker = rules[0]
	case "parallel":
		subject.parallel = first == "true"
	case "ignoreError":
		subject.ignoreError = first == "true"
	case "any":
		if subject.share, subject.must = 0, nil; first == "true" {
			subject.share = firstOnly
		}
	case "percentage":
		if amount < 0 || amount > 1 {
			return nil, errorAt(it.line, "a percentage is from 0 to 1, not %s", first)
		}
		subject.share, subject.must = max(amount, firstOnly), nil
	case "must":
		return subject, r.setMust(subject, it.args, depth)
	case "rollback":
		subject.rollback = first
	case "tag":
		subject.tag = first
	case "id":
		subject.id = first
	case "data":
		subject.overriding = set(subject.overriding, "data", first)
	case "bind":
		if len(it.args) == 3 && it.args[2].text == "true" {
			subject.overriding = set(subject.overriding, first, it.args[1].text)
		} else {
			subject.values = set(subject.values, first, it.args[1].text)
		}
	case "retry":
		if subject.op == "PRE" || subject.op == "FINALLY" {
			subject.op = "THEN" // wrapped, it is an item like any other
		}
		wrapper.op, wrapper.count = opRetry, int(min(max(amount, 0), 1e9))
		for _, class := range it.args[1:] {
			wrapper.exceptions = append(wrapper.exceptions, class.text)
		}
		return wrapper, nil
	case "maxWaitSeconds", "maxWaitMilliseconds":
		if it.text == "maxWaitSeconds" {
			amount *= 1000
		}
		if amount < 1 || amount > 1e12 || subject.op == "FINALLY" {
			return nil, errorAt(it.line, "%s needs a time above zero, and cannot follow FINALLY", it.text)
		}
		if wrapper.op, wrapper.count = opLimit, int(amount); subject.op != "WHEN" {
			return wrapper, nil
		}
		subject.count = wrapper.count
	}
	return subject, nil
}

// firstOnly is a share of a WHEN's branches that rounds up to one.
const firstOnly = 1e-9

func (r resolver) setMust(when *rule, args []*item, depth int) error {
	when.share, when.must = 0, nil
	for _, arg := range args {
		id := arg.text
		if arg.kind != quoted {
			branch, err := r.rule(arg, depth+1)
			if err != nil {
				return err
			}
			id = branch.id
		}
		when.must = append(when.must, id)
	}
	return nil
}

func set(values map[string]string, key, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[key] = value
	return values
}

var signatures = sync.OnceValue(func() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for name, m := range modifiers {
		patterns[name] = regexp.MustCompile("^" + m.takes + "$")
	}
	return patterns
})

func checkModifier(subject *rule, it *item) error {
	m, known := modifiers[it.text]
	given := make([]byte, len(it.args))
	for i, arg := range it.args {
		switch given[i] = 'r'; {
		case arg.kind == quoted:
			given[i] = 's'
		case arg.kind == number:
			given[i] = 'n'
		case arg.kind == name && (arg.text == "true" || arg.text == "false") && it.text != "ELIF":
			given[i] = 'b'
		}
	}
	switch {
	case !known:
		return errorAt(it.line, "%q is no modifier; they are %s", it.text, strings.Join(slices.Sorted(maps.Keys(modifiers)), ", "))
	case m.follows != "" && !slices.Contains(strings.Fields(m.follows), subject.op):
		return errorAt(it.line, "%s can follow only %s, and must come before retry and maxWait", it.text, strings.ReplaceAll(m.follows, " ", " or "))
	case !signatures()[it.text].Match(given):
		words := strings.NewReplacer("[sr]+", "ids", "r+", "nodes or operators", "r", "a node or an operator, ", "s*", "any exception names", "s", "a string, ", "n", "a number, ", "b?", "perhaps true", "b", "true or false")
		return errorAt(it.line, "%s takes %s", it.text, strings.TrimSuffix(words.Replace(m.takes), ", "))
	}
	return nil
}
