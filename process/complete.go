package process

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
)

// ChoiceName is the name in a result under which a person picks a transition.
const ChoiceName = "choice"

// Complete reports that a step is done, or makes a choice.
type Complete struct {
	ID uuid.UUID
	// Attempt is zero to complete the step whichever attempt is under way.
	Attempt int
	// Result is by the names of the step's OUT parameters, or of variables.
	Result data.Values

	// For a person's task, Resource is who completes it, if they are to be held to
	// the offer. Without one, the actor is held only to the rules about who has the
	// task and who did earlier ones; with Override, to nothing.
	Resource *Resource
	Override bool
}

func (c Complete) apply(t *Tree) error {
	x, err := t.reported(c.ID, c.Attempt)
	if err != nil {
		return err
	}
	result, choice, err := x.takeChoice(c.Result)
	if err != nil {
		return err
	}
	if c.Attempt != 0 && len(result) > 0 && x.step().Declared {
		if result, err = x.withinSignature(result); err != nil {
			return err
		}
	}
	values, err := x.variablesOf(result)
	if err != nil {
		return err
	}
	if c.Resource != nil && !x.isTask() {
		return fault.CannotComplete.Errorf("%s does not wait for a person", x)
	}
	if x.isTask() && !c.Override {
		if err := t.mayComplete(x, c.Resource, values); err != nil {
			return err
		}
	}
	if x.isTask() {
		t.performed(x)
	}
	t.closeIncident(x)
	if x.Suspension == nil {
		t.run(x)
	}
	if len(c.Result) > 0 {
		t.record(x, audit.ActivityResultChanged).NewData = c.Result
	}
	if choice != nil {
		x.Choice = choice.ID
	}
	t.receive(x, Outcome{Values: values})
	return nil
}

// takeChoice splits the transition that was picked off a result.
func (x *Execution) takeChoice(result data.Values) (data.Values, *definition.Transition, error) {
	v, given := result[ChoiceName]
	if x.Choices() == nil || !given && !x.choosing() {
		return result, nil, nil
	}
	var name string
	if given && v.Decode(&name) != nil {
		name = v.String()
	}
	choice, err := x.exit(name)
	if x.definition.Field(ChoiceName) == nil {
		result = maps.Clone(result)
		delete(result, ChoiceName)
	}
	return result, choice, err
}

// variablesOf checks a result, and renames its parameters to their variables.
func (x *Execution) variablesOf(result data.Values) (data.Values, error) {
	var values data.Values
	for _, name := range sortedNames(result) {
		v, variable := result[name], name
		if p := x.Output(name); p != nil {
			v = p.Type.Fit(v)
			if err := p.Type.Check(v); err != nil {
				return nil, fault.InvalidData.Errorf("parameter %q of %s: %w", name, x, err)
			}
			variable, _ = p.Actual.Variable()
		}
		if field := x.Field(variable); field != nil {
			v = field.Type.Fit(v)
		}
		if other, twice := values[variable]; twice && other != v {
			return nil, fault.InvalidData.Errorf("the result of %s gives variable %q two values", x, variable)
		}
		values = with(values, variable, v)
	}
	return values, x.check(values)
}

// withinSignature drops what an application only echoes. It refuses a change to a
// variable that the definition does not hand to it, as a stray zero field would make.
func (x *Execution) withinSignature(result data.Values) (kept data.Values, _ error) {
	for _, name := range sortedNames(result) {
		handed := slices.ContainsFunc(x.step().Parameters, func(p definition.Parameter) bool {
			variable, _ := p.Actual.Variable()
			return p.Mode.IsOut() && (name == p.Name || name == variable)
		})
		v, field := result[name], x.Field(name)
		now, _ := x.Lookup(name)
		switch {
		case !handed && (v == x.Inputs[name] || field != nil && !field.Implied && v == cmp.Or(now, data.Null)):
		case !handed && field != nil && !field.Implied:
			return nil, fault.InvalidData.Errorf("application %q may not change variable %q, which none of its OUT parameters stands for", x.step().Name, name)
		default:
			kept = with(kept, name, v)
		}
	}
	return kept, nil
}

// Output returns the OUT or INOUT parameter of that name, or nil. It looks at
// the current step first, so that a person may answer for an activity's tool.
func (x *Execution) Output(name string) *definition.Parameter {
	if x.IsProcess() {
		return nil
	}
	steps := x.activity.Steps
	for i := range steps {
		parameters := steps[(x.Step+i)%len(steps)].Parameters
		for j := range parameters {
			if p := &parameters[j]; p.Name == name && p.Mode.IsOut() {
				if _, ok := p.Actual.Variable(); ok {
					return p
				}
			}
		}
	}
	return nil
}

// Outputs describes the results that the current step declares: its OUT
// parameters, and for a person the variables that the task is to update.
func (x *Execution) Outputs() []definition.Field {
	var outputs []definition.Field
	if x.atStep() {
		for _, p := range x.step().Parameters {
			if p.Mode.IsOut() {
				outputs = append(outputs, definition.Field{Name: p.Name, Type: p.Type, Mode: p.Mode})
			}
		}
	}
	if x.isTask() {
		for _, name := range x.activity.People.Update {
			if field := x.Field(name); field != nil {
				outputs = append(outputs, definition.Field{Name: name, Type: field.Type, Mode: definition.InOut})
			}
		}
	}
	return outputs
}

// ChoiceLabel returns the name by which to pick tr, or its id if that name
// would not do.
func (x *Execution) ChoiceLabel(tr *definition.Transition) string {
	if picked, _ := x.exit(tr.Name); picked == tr {
		return tr.Name
	}
	return tr.ID
}
