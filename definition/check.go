package definition

import (
	"cmp"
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
	c := &checker{
		process: p, types: map[string]data.Type{}, flowOf: map[*Activity]*Flow{},
		visited: map[*Activity]bool{}, entered: map[*Flow]bool{}, mutexes: map[*Flow]map[string]bool{},
	}
	c.ids()
	for _, a := range p.Activities {
		c.mutexesWithin(a)
	}
	for _, flow := range p.Flows() {
		c.flow(flow)
	}
	where := fmt.Sprintf("process %q", p.ID)
	for _, alarm := range p.Alarms {
		c.trigger(alarm.Trigger, alarm.Line, where)
		known(c, alarm.Line, "effect on a process", alarm.Effect, Reports)
	}
	p.Link()
	return c.problems
}

// CheckCall compares the sub-flow of a, an activity of the checked process
// caller, with the formal parameters of callee.
func CheckCall(caller *Process, a *Activity, callee *Process) []Problem {
	c := &checker{process: caller, types: map[string]data.Type{}}
	for _, actual := range a.Calls()[0].Parameters {
		if actual.Actual == nil {
			continue
		}
		if name, _ := actual.Actual.Variable(); caller.Field(name) != nil {
			c.types[name] = caller.Field(name).Type
		}
	}
	for _, local := range a.locals() {
		c.types[local.Name] = local.Type
	}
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

// maxName is the size in bytes of an id or a name, which must fit in an index.
const maxName = 512

// maxNesting is how many blocks may lie within each other.
const maxNesting = 200

type checker struct {
	process  *Process
	types    map[string]data.Type // the variables in sight
	around   []*Activity          // the activity being checked, after the blocks that hold it
	problems []Problem

	flowOf  map[*Activity]*Flow
	visited map[*Activity]bool
	entered map[*Flow]bool
	mutexes map[*Flow]map[string]bool // nil while the flow is being searched
}

func (c *checker) name(kind, id string, line int) {
	switch err := data.CheckText(id); {
	case id == "":
		c.errorf(line, "give it an id", "the %s has no id", kind)
	case len(id) > maxName:
		c.errorf(line, "give it a shorter one", "%s id %.40q is longer than the limit of %d bytes", kind, id, maxName)
	case err != nil:
		c.errorf(line, "give it another id", "%s id %q: %v", kind, id, err)
	}
}

func (c *checker) within(line int, what string, n, most int) {
	if n < 0 || n > most {
		c.errorf(line, fmt.Sprintf("use a number from 1 to %d", most), "%s is %d", what, n)
	}
}

func known[T ~string](c *checker, line int, what string, kind T, kinds ...T) {
	if !slices.Contains(kinds, kind) {
		c.errorf(line, fmt.Sprintf("use one of %q", kinds), "%q is no kind of %s", kind, what)
	}
}

func (c *checker) ids() {
	p := c.process
	type name struct{ kind, id string }
	seen := map[name]bool{}
	unique := func(kind, id string, line int) {
		if c.name(kind, id, line); id != "" && seen[name{kind, id}] {
			c.errorf(line, "ids must be unique within a process", "there is more than one %s %q", kind, id)
		}
		seen[name{kind, id}] = true
	}
	unique("process", p.ID, p.Line)
	for _, f := range p.Fields {
		unique("variable", f.Name, cmp.Or(f.Line, p.Line))
		c.types[f.Name] = f.Type
	}
	for _, flow := range p.Flows() {
		for _, a := range flow.Activities {
			unique("activity", a.ID, a.Line)
			c.flowOf[a] = flow
		}
		for _, t := range flow.Transitions {
			unique("transition", t.ID, t.Line)
		}
	}
}

// flow checks a flow once, with the locals of the first activity that runs it.
func (c *checker) flow(flow *Flow) {
	if c.entered[flow] {
		return
	}
	c.entered[flow] = true
	const hint = "connect it to an activity of the same process or block, or remove it"
	for _, t := range flow.Transitions {
		if t.Source == nil {
			c.errorf(t.Line, hint, "transition %q comes from the unknown activity %q", t.ID, t.From)
		}
		if t.Target == nil {
			c.errorf(t.Line, hint, "transition %q leads to the unknown activity %q", t.ID, t.To)
		}
		known(c, t.Line, "transition", t.Kind, Normal, Otherwise, OnException, DefaultException, OnAlarm)
		c.within(t.Line, fmt.Sprintf("the quantity of transition %q", t.ID), t.Quantity, maxQuantity)
	}
	// Handlers come last, so that each is first seen with its host's locals.
	handlers := map[string]bool{}
	for _, a := range flow.Activities {
		handlers[a.Compensation] = true
	}
	c.entries(flow, handlers)
	for _, last := range []bool{false, true} {
		for _, a := range flow.Activities {
			if handlers[a.ID] == last {
				c.visit(a)
			}
		}
	}
}

func (c *checker) visit(a *Activity) {
	if c.visited[a] {
		return
	}
	c.visited[a] = true
	if len(c.around) > maxNesting {
		c.errorf(a.Line, "nest fewer blocks", "activity %q lies past the limit of %d blocks within each other", a.ID, maxNesting)
		return
	}
	c.around = append(c.around, a)
	c.activity(a)
	c.around = c.around[:len(c.around)-1]
}

func (c *checker) entries(flow *Flow, handlers map[string]bool) {
	p := c.process
	owner, line, ids := fmt.Sprintf("process %q", p.ID), p.Line, slices.Clone(flow.Entries)
	if flow == &p.Flow {
		for _, start := range p.Starts {
			ids = append(ids, start.Activity)
			c.trigger(start.Trigger, cmp.Or(p.Activity(start.Activity), &Activity{Line: line}).Line, fmt.Sprintf("start event %q", start.Activity))
		}
	} else if owner = "a block of " + owner; len(flow.Activities) > 0 {
		line = flow.Activities[0].Line
	}
	if len(flow.Entries) == 0 {
		c.errorf(line, "add a start event, or an activity that no transition enters", "%s has no activity to start at", owner)
		return
	}
	var entries []*Activity
	for _, id := range ids {
		a := p.Activity(id)
		if c.flowOf[a] != flow {
			c.errorf(line, "name one of its activities", "%s starts at the unknown activity %q", owner, id)
			return
		}
		entries = append(entries, a)
	}
	reached := Downstream(entries...)
	for _, a := range entries {
		reached[a] = true
	}
	for _, a := range flow.Activities {
		if !reached[p.Activity(a.ID)] && !handlers[a.ID] {
			c.warnf(a.Line, "connect it or remove it", "no path leads from the start to activity %q", a.ID)
		}
	}
}

func (c *checker) required(e *expression.Expression, line int, where string) {
	if e == nil {
		c.errorf(line, "write an expression", "%s has no value", where)
	}
	c.expression(e, line, where)
}

func (c *checker) parameter(a *Activity, p Parameter) {
	if p.Actual == nil {
		return
	}
	name, isVariable := p.Actual.Variable()
	if !isVariable && p.Mode.IsOut() {
		c.errorf(a.Line, "name the variable that receives the value",
			"activity %q passes an expression as the %s parameter %q", a.ID, p.Mode, p.Name)
	}
	declared, ok := c.types[name]
	if !isVariable || !ok {
		return
	}
	if p.Mode.IsIn() && !mayFit(declared, p.Type) || p.Mode.IsOut() && !mayFit(p.Type, declared) {
		c.errorf(a.Line, "give both the same type, and check the order of the parameters",
			"activity %q pairs variable %q (%s) with parameter %q (%s)", a.ID, name, declared, p.Name, p.Type)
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
			c.process.Fields = append(c.process.Fields, Field{Name: name, Implied: true})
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
