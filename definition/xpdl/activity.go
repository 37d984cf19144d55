package xpdl

import (
	"cmp"
	"slices"

	"github.com/wfmc-go/engine/definition"
)

// activity reads all of an activity that does not depend on its transitions.
func (r *reader) activity(e *element) *node {
	n := &node{element: e, attached: e.flag("IsForCompensation"), Activity: &definition.Activity{
		ID: e.attr("Id"), Name: e.attr("Name"), Description: e.find("Description").text(), Line: e.line,
		Locals: r.locals(e), Mutex: e.extension("wfmc:Mutex").value(), Attributes: attributes(e),
	}}
	n.Loop = r.loop(n)
	var before, after []definition.Step
	if r.dialect.hooks {
		before, after = r.bonitaActivity(n)
	}
	first, last := r.assignSteps(e)
	work := r.work(n)
	if x := e.extension("wfmc:Withdraw"); x != nil {
		if list(x.value()) == nil {
			r.errorf(x, "list activity ids, separated by commas", "wfmc:Withdraw names no activity")
		}
		last = append(last, definition.Step{Kind: definition.Withdraw, Targets: list(x.value())})
	}
	// An exception ends the activity, so all else comes before it.
	if end := len(work) - 1; end >= 0 && work[end].Kind == definition.Raise {
		work, last = work[:end], append(last, work[end])
	}
	n.Steps = slices.Concat(first, before, work, after, last)
	r.deadlines(n)
	n.Alarms = append(n.Alarms, r.limit(e)...)
	r.refuseActivity(n)
	return n
}

// work returns the steps of an activity's own kind, with those of its manual modes.
func (r *reader) work(n *node) (work []definition.Step) {
	e := n.element
	start, finish := r.manual(e, "StartMode"), r.manual(e, "FinishMode")
	bodies := r.implementation(e)
	switch event, block := e.find("Event", "*"), e.find("BlockActivity"); {
	case event != nil:
		work = r.event(n, event)
	case block != nil:
		work = r.block(n, block)
	case e.find("Route") != nil:
		n.Symbol = definition.GatewaySymbol
	case len(bodies) == 0 && e.find("Event") == nil:
		start = start || r.waits(e)
	}
	for _, body := range bodies {
		switch body.name() {
		case "No":
			start = start || r.waits(e) && e.find("BlockActivity") == nil
		case "Task", "TaskUser", "TaskManual":
			start = true
			if mapped := cmp.Or(body.find("*", "ActualParameters", "*"), body.find("*", "DataMappings", "*")); mapped != nil {
				r.unsupported(mapped, "a message on a user task", "remove it; the person sees and sets the process's variables")
			}
		case "Tool", "TaskApplication":
			work = append(work, r.tool(body))
		case "TaskScript":
			work = append(work, definition.Step{Kind: definition.Application, Name: n.ID})
		case "TaskService", "TaskBusinessRule":
			work = append(work, r.service(n.Activity, body))
		case "TaskSend", "TaskReceive":
			work = append(work, r.messageTask(n, body)...)
		case "SubFlow":
			work = append(work, *r.subFlow(body))
		default:
			r.unsupported(body, "the implementation "+body.name(), "use an application, a task for a person or a sub-flow")
		}
	}

	// A person who has no application to wait for starts and finishes in one step.
	if len(work) == 0 {
		start, finish = start || finish, false
	}
	if start {
		work = slices.Insert(work, 0, definition.Step{Kind: definition.Person})
	}
	if finish {
		work = append(work, definition.Step{Kind: definition.Person})
	}
	return work
}

// implementation returns what an activity does. A reference to another activity
// stands for that one's tools, task or sub-flow.
func (r *reader) implementation(e *element) []*element {
	own := func(e *element) []*element {
		bodies := e.all("Implementation", "*")
		for i, body := range bodies {
			if body.name() == "Task" {
				bodies[i] = cmp.Or(body.find("*"), body)
			}
		}
		return bodies
	}
	bodies := own(e)
	if len(bodies) == 1 && (bodies[0].name() == "Reference" || bodies[0].name() == "TaskReference") {
		if borrowed := own(r.declared[key{"Activity", bodies[0].attr("ActivityId", "TaskRef")}]); borrowed != nil {
			return borrowed
		}
	}
	return bodies
}

// manual reads a mode, which is an element in XPDL 1.0 and an attribute in 2.x.
func (r *reader) manual(e *element, mode string) bool {
	return r.oneOf(e, mode, "AUTOMATIC", "MANUAL") == "MANUAL" || e.find(mode, "Manual") != nil
}

// waits reports whether an activity with no implementation needs a person even
// in automatic mode.
func (r *reader) waits(e *element) bool {
	if r.dialect.no != personByPerformer {
		return r.dialect.no == personAlways
	}
	return len(slices.DeleteFunc(performers(e), r.isSystem)) > 0
}

// locals reads the data fields of an activity or an activity set.
func (r *reader) locals(e *element) (fields []definition.Field) {
	for _, child := range e.all("DataFields", "DataField") {
		field := r.withDefault(r.field(child))
		fields, r.local[field.Name] = append(fields, field), true
	}
	return fields
}

// assignments reads those that are made as e starts, and as it ends.
func (r *reader) assignments(e *element) (start, end []definition.Assignment) {
	for _, child := range e.all("Assignments", "Assignment") {
		assignment := definition.Assignment{Target: child.find("Target").text(), Value: r.expression(cmp.Or(child.find("Expression"), child))}
		if r.oneOf(child, "AssignTime", "START", "END") == "START" {
			start = append(start, assignment)
		} else {
			end = append(end, assignment)
		}
	}
	return start, end
}

func (r *reader) assignSteps(e *element) (before, after []definition.Step) {
	start, end := r.assignments(e)
	if start != nil {
		before = []definition.Step{{Kind: definition.Assign, Assignments: start}}
	}
	if end != nil {
		after = []definition.Step{{Kind: definition.Assign, Assignments: end}}
	}
	return before, after
}
