package process

import (
	"fmt"
	"slices"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// The exceptions that an activity raises when its sub-process is stopped.
const (
	SubProcessTerminated = "SubProcessTerminated"
	SubProcessAborted    = "SubProcessAborted"
)

// call starts the sub-process of which x is the requester, or for a Spawn hands
// it to the shell, which alone can make a new tree.
func (t *Tree) call(x *Execution, step *definition.Step) error {
	if x.process.Depth >= MaxDepth {
		return fmt.Errorf("the limit of %d sub-processes within each other was reached", MaxDepth)
	}
	callee, err := t.env.Library.Callee(x.definition, step)
	if err != nil && fault.Of(err) == "" {
		t.broken = fmt.Errorf("%w: %w", ErrBroken, err)
		return nil
	}
	var context data.Values
	if err == nil {
		context, err = x.calleeContext(callee)
	}
	if err != nil {
		return fmt.Errorf("sub-flow %q cannot start: %w", step.Name, err)
	}
	if step.Kind == definition.Spawn {
		return t.offerBuiltIn(x, Spawning{Serial: callee.Serial, Definition: callee.ID, Context: context, Depth: x.process.Depth + 1})
	}
	t.start(t.create(Create{Definition: callee, Context: context, Origin: x.ID(), Depth: x.process.Depth + 1}, x), callee.Entries)
	return nil
}

func (x *Execution) calleeContext(callee *definition.Process) (data.Values, error) {
	parameters, err := bind(x.step(), callee)
	if err != nil {
		return nil, err
	}
	inputs, err := x.evaluate(parameters)
	if err != nil {
		return nil, err
	}
	return initialContext(callee, inputs)
}

// bind pairs a call's actual parameters with the callee's formal ones.
func bind(call *definition.Step, callee *definition.Process) ([]definition.Parameter, error) {
	formals := callee.Formals()
	bound := slices.Clone(call.Parameters)
	for i := range bound {
		p := &bound[i]
		formal := callee.Field(p.Name)
		switch {
		case p.Name == "" && len(bound) != len(formals):
			return nil, fmt.Errorf("it takes %d parameters and is given %d", len(formals), len(bound))
		case p.Name == "":
			formal = &formals[i]
		case formal == nil:
			return nil, fmt.Errorf("it has no parameter %q", p.Name)
		}
		p.Name, p.Type = formal.Name, formal.Type
		if p.Mode == "" {
			p.Mode = formal.Mode
		}
		if _, ok := p.Actual.Variable(); !ok && p.Mode == definition.Out {
			return nil, fmt.Errorf("its OUT parameter %q needs a variable, not `%s`", p.Name, p.Actual)
		}
	}
	return bound, nil
}

// finish completes a process, and tells the activity that requested it.
func (t *Tree) finish(p *Execution) {
	t.move(p, lifecycle.Completed).Result = p.Result()
	caller := p.parent
	if caller == nil {
		return
	}
	// The same parameters were bound when p started.
	parameters, _ := bind(caller.step(), p.definition)
	var outcome Outcome
	for _, parameter := range parameters {
		v, set := p.context[parameter.Name]
		if variable, ok := parameter.Actual.Variable(); ok && set && parameter.Mode.IsOut() {
			outcome.Values = with(outcome.Values, variable, v)
		}
	}
	t.receive(caller, outcome)
}

// orphan tells an activity that its sub-process was stopped directly.
func (t *Tree) orphan(caller, p *Execution) {
	exception := SubProcessTerminated
	if p.State == lifecycle.Aborted {
		exception = SubProcessAborted
	}
	t.receive(caller, Outcome{Failure: &activity.Failure{
		Exception: exception,
		Message:   fmt.Sprintf("sub-process %s is %s", p.ID(), p.State),
	}})
}
