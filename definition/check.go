package definition

import (
	"fmt"
	"slices"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// Check links p and returns what is wrong with it, whatever format it came
// from. The caller fills in each problem's File.
//
// It also completes p: a name that an expression uses and nothing declares is
// added to Fields with type Any, so that a result may set it.
func Check(p *Process) []Problem {
	p.Link()
	if len(p.Activities) == 0 {
		return nil
	}
	c := &checker{process: p, types: map[string]data.Type{}}
	c.ids()
	c.transitions()
	c.entries()
	for _, a := range p.AllActivities() {
		c.activity(a)
	}
	p.Link()
	return c.problems
}

// CheckCall compares the sub-flow of a, an activity of the checked process
// caller, with the formal parameters of callee.
func CheckCall(caller *Process, a *Activity, callee *Process) []Problem {
	c := &checker{process: caller}
	formals, actuals := callee.Formals(), a.Calls()[0].Parameters
	byName := len(actuals) > 0 && actuals[0].Name != ""
	if !byName && len(actuals) != len(formals) {
		c.errorf(a.Line, "give one actual parameter for each formal one, in the same order",
			"activity %q passes %d parameters to process %q, which takes %d", a.ID, len(actuals), callee.ID, len(formals))
		return c.problems
	}
	for i, actual := range actuals {
		if byName {
			i = slices.IndexFunc(formals, func(f Field) bool { return f.Name == actual.Name })
		}
		if i < 0 {
			c.errorf(a.Line, "use the id of one of its formal parameters", "process %q has no parameter %q", callee.ID, actual.Name)
			continue
		}
		c.parameter(a, Parameter{Name: formals[i].Name, Mode: formals[i].Mode, Type: formals[i].Type, Actual: actual.Actual})
	}
	return c.problems
}

// Downstream returns the linked activities to which some path of one or more
// transitions leads from any of the given ones.
func Downstream(from ...*Activity) map[*Activity]bool {
	reached := map[*Activity]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, t := range queue[0].Outgoing {
			if !reached[t.Target] {
				reached[t.Target] = true
				queue = append(queue, t.Target)
			}
		}
	}
	return reached
}

type checker struct {
	process  *Process
	types    map[string]data.Type
	problems []Problem
}

func (c *checker) ids() {
	p := c.process
	type name struct{ kind, id string }
	seen := map[name]bool{}
	unique := func(kind, id string, line int) {
		switch err := data.CheckText(id); {
		case id == "":
			c.errorf(line, "give it an id", "the %s has no id", kind)
		case err != nil:
			c.errorf(line, "give it another id", "%s id %q: %v", kind, id, err)
		case seen[name{kind, id}]:
			c.errorf(line, "ids must be unique within a process", "there is more than one %s %q", kind, id)
		}
		seen[name{kind, id}] = true
	}
	unique("process", p.ID, p.Line)
	for _, f := range p.Fields {
		unique("variable", f.Name, p.Line)
		c.types[f.Name] = f.Type
	}
	for _, a := range p.Activities {
		unique("activity", a.ID, a.Line)
	}
	for _, t := range p.Transitions {
		unique("transition", t.ID, t.Line)
	}
}

func (c *checker) transitions() {
	const hint = "connect it to an activity of the same process, or remove it"
	for _, t := range c.process.Transitions {
		if t.Source == nil {
			c.errorf(t.Line, hint, "transition %q comes from the unknown activity %q", t.ID, t.From)
		}
		if t.Target == nil {
			c.errorf(t.Line, hint, "transition %q leads to the unknown activity %q", t.ID, t.To)
		}
		c.expression(t.Condition, t.Line, fmt.Sprintf("the condition of transition %q", t.ID))
	}
}

func (c *checker) entries() {
	p := c.process
	if len(p.Entries) == 0 {
		c.errorf(p.Line, "add a start event, or an activity that no transition enters", "process %q has no activity to start at", p.ID)
		return
	}
	var entries []*Activity
	for _, id := range p.Entries {
		a := p.Activity(id)
		if a == nil {
			c.errorf(p.Line, "name one of its activities", "process %q starts at the unknown activity %q", p.ID, id)
			return
		}
		entries = append(entries, a)
	}
	reached := Downstream(entries...)
	for _, a := range entries {
		reached[a] = true
	}
	for _, a := range p.Activities {
		if !reached[p.Activity(a.ID)] {
			c.warnf(a.Line, "connect it or remove it", "no path leads from the start to activity %q", a.ID)
		}
	}
}

func (c *checker) activity(a *Activity) {
	seen := map[TransitionKind]bool{}
	for _, t := range a.Outgoing {
		if seen[t.Kind] && (t.Kind == Otherwise || t.Kind == DefaultException) {
			c.errorf(t.Line, "keep one, and give the others a condition", "activity %q has more than one %s transition", a.ID, t.Kind)
		}
		seen[t.Kind] = true
	}
	var parameters []Parameter
	for _, step := range a.Steps {
		parameters = append(parameters, step.Parameters...)
	}
	for _, call := range a.Calls() {
		if call.Name == "" {
			c.errorf(a.Line, "give the id of the process to call", "the sub-flow of activity %q names no process", a.ID)
		}
	}
	for _, parameter := range parameters {
		c.expression(parameter.Actual, a.Line, fmt.Sprintf("a parameter of activity %q", a.ID))
		c.parameter(a, parameter)
	}
}

// parameter passes over a nil Actual, which the reader has reported.
func (c *checker) parameter(a *Activity, p Parameter) {
	if p.Actual == nil {
		return
	}
	name, isVariable := p.Actual.Variable()
	if !isVariable && p.Mode.IsOut() {
		c.errorf(a.Line, "name the variable that receives the value",
			"activity %q passes an expression as the %s parameter %q", a.ID, p.Mode, p.Name)
	}
	field := c.process.Field(name)
	if !isVariable || field == nil {
		return
	}
	if p.Mode.IsIn() && !mayFit(field.Type, p.Type) || p.Mode.IsOut() && !mayFit(p.Type, field.Type) {
		c.errorf(a.Line, "give both the same type, and check the order of the parameters",
			"activity %q pairs variable %q (%s) with parameter %q (%s)", a.ID, name, field.Type, p.Name, p.Type)
	}
}

// mayFit reports whether some value of one type is also of the other. Whether
// a given value fits is checked when it is passed.
func mayFit(from, to data.Type) bool {
	shape := func(t data.Type) data.Kind {
		switch t.Kind {
		case data.Integer:
			return data.Decimal
		case data.Enum, data.DateTime, data.Date, data.Time:
			return data.String
		default:
			return t.Kind
		}
	}
	return from.Kind == data.Any || to.Kind == data.Any || shape(from) == shape(to)
}

// expression declares the names that e needs and checks its types.
func (c *checker) expression(e *expression.Expression, line int, where string) {
	if e == nil {
		return
	}
	for _, name := range e.Names() {
		if _, declared := c.types[name]; !declared {
			c.warnf(line, "declare it, or have a result set it before it is read", "%s uses %q, which is not declared", where, name)
			c.types[name] = data.Type{}
			c.process.Fields = append(c.process.Fields, Field{Name: name})
		}
	}
	if err := e.Check(c.types); err != nil {
		c.errorf(line, "check the types of the variables that it uses", "%s: %v", where, err)
	}
}

func (c *checker) errorf(line int, hint, format string, args ...any) {
	c.report(Error, line, hint, fmt.Sprintf(format, args...))
}

func (c *checker) warnf(line int, hint, format string, args ...any) {
	c.report(Warning, line, hint, fmt.Sprintf(format, args...))
}

func (c *checker) report(severity Severity, line int, hint, message string) {
	c.problems = append(c.problems, Problem{Severity: severity, Line: line, Message: message, Hint: hint, Process: c.process.ID})
}
