package liteflow

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// builder makes one chain's graph. It keeps the first error and carries on, so
// that the operators read as the shapes they draw.
type builder struct {
	process *definition.Process
	nodes   map[string]nodeRule
	used    map[string]int
	serial  int
	err     error
}

// place is where in the graph a rule is being built.
type place struct {
	*builder
	flow *definition.Flow
	// scope is the block that runs the flow; it is nil at the top.
	scope *definition.Activity
	line  int

	// guarded says that something around reacts to a failure, and retried that it
	// does so by trying again.
	guarded, retried bool
	loops            int

	values, overriding map[string]string
}

// ends are the transitions that lead on from what has been built, still without
// a target. None at all is the start of the flow.
type ends []definition.Transition

func (p place) fail(format string, args ...any) {
	p.err = cmp.Or(p.err, errorAt(p.line, format, args...))
}

func (p place) unique(stem string) string {
	p.serial++
	return stem + strconv.Itoa(p.serial)
}

func (p place) expression(format string, args ...any) *expression.Expression {
	e, err := expression.Compile(fmt.Sprintf(format, args...), expression.Standard)
	if err != nil {
		p.fail("%v", err)
		return expression.Constant(data.Null)
	}
	return e
}

// add puts an activity after the given ends.
func (p place) add(a *definition.Activity, from ends) *definition.Activity {
	a.Line = p.process.Line + p.line
	p.flow.Activities = append(p.flow.Activities, a)
	if from == nil {
		p.flow.Entries = append(p.flow.Entries, a.ID)
	}
	p.connect(from, a)
	return a
}

func (p place) connect(from ends, to *definition.Activity) {
	for _, t := range from {
		t.ID, t.To, t.Line = p.unique("t"), to.ID, to.Line
		p.flow.Transitions = append(p.flow.Transitions, &t)
	}
}

// operator adds an activity that the chain's text does not name.
func (p place) operator(op string, from ends, steps ...definition.Step) *definition.Activity {
	a := &definition.Activity{ID: p.unique(op + "#"), Name: op, Steps: steps, Operator: true}
	if steps == nil {
		a.Symbol = definition.GatewaySymbol
	}
	return p.add(a, from)
}

func after(a *definition.Activity) ends { return ends{{From: a.ID}} }

// failing leads on from an exception in a, which it puts in the variable unless that is empty.
func failing(a *definition.Activity, variable string) ends {
	return ends{{From: a.ID, Kind: definition.OnException, Caught: variable}}
}

// either splits after a by a condition.
func either(a *definition.Activity, condition *expression.Expression) (yes, no ends) {
	a.Split = definition.SplitFirst
	return ends{{From: a.ID, Condition: condition}}, ends{{From: a.ID, Kind: definition.Otherwise}}
}

// merged makes one plain end of any, as a join needs for each of its branches.
func (p place) merged(from ends) ends {
	if len(from) == 1 && from[0].Condition == nil && from[0].Kind == definition.Normal {
		return from
	}
	return after(p.operator("merge", from))
}

// block adds an activity that runs a flow of its own, which fill builds.
func (p place) block(op string, from ends, fill func(inner place) ends) *definition.Activity {
	a := p.operator(op, from, definition.Step{Kind: definition.Block})
	inner := p
	inner.flow, inner.scope = &definition.Flow{}, a
	a.Steps[0].Name, p.process.Blocks[a.ID] = a.ID, inner.flow
	inner.merged(fill(inner))
	return a
}

// local declares a variable of the enclosing block.
func (p place) local(name string, initial data.Value) string {
	p.scope.Locals = append(p.scope.Locals, definition.Field{Name: name, Initial: initial})
	return name
}

func assign(target string, value *expression.Expression) definition.Step {
	return definition.Step{Kind: definition.Assign, Assignments: []definition.Assignment{{Target: target, Value: value}}}
}

// rethrow raises again what the variable has caught.
func (p place) rethrow(from ends, variable string, before ...definition.Step) ends {
	again := definition.Step{Kind: definition.Raise, Name: "again", Parameters: []definition.Parameter{{Name: "caught", Mode: definition.In, Actual: expression.Variable(variable)}}}
	return after(p.operator("raise", from, append(before, again)...))
}

// rethrowIfAny is rethrow for a variable that may have caught nothing.
func (p place) rethrowIfAny(from ends, variable string) ends {
	failed, fine := either(p.operator("failed", from), p.expression("%s != null", variable))
	return append(fine, p.rethrow(failed, variable)...)
}
