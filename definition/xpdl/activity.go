package xpdl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// activity reads all of an activity but its split and join, which depend on
// its transitions.
func (r *reader) activity(e *element) *definition.Activity {
	a := &definition.Activity{ID: e.attr("Id"), Name: e.attr("Name"), Description: e.find("Description").text(), Line: e.line}
	start, finish := r.manual(e, "StartMode"), r.manual(e, "FinishMode")
	bodies := e.all("Implementation", "*")
	if len(bodies) == 0 && cmp.Or(e.find("Route"), e.find("Event"), e.find("BlockActivity")) == nil {
		start = start || r.waits(e)
	}
	var work []definition.Step
	for _, body := range bodies {
		if body.name() == "Task" {
			body = cmp.Or(body.find("*"), body)
		}
		switch body.name() {
		case "No":
			start = start || r.waits(e)
		case "Task", "TaskUser", "TaskManual":
			start = true
			if mapped := cmp.Or(body.find("*", "ActualParameters", "*"), body.find("*", "DataMappings", "*")); mapped != nil {
				r.unsupported(mapped, "a message on a user task", "remove it; the person sees and sets the process's variables")
			}
		case "Tool", "TaskApplication":
			work = append(work, r.tool(body))
		case "TaskScript":
			work = append(work, definition.Step{Kind: definition.Application, Name: a.ID})
		case "TaskService", "TaskBusinessRule":
			work = append(work, r.service(a, body))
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
	before, after := r.hooks(e)
	a.Steps = slices.Concat(before, work, after)
	return a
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
	return slices.ContainsFunc(append(e.all("Performer"), e.all("Performers", "Performer")...), func(performer *element) bool {
		id := performer.text()
		return id != "" && r.lookup(performer, "Participant", id).find("ParticipantType").word("Type") != "SYSTEM"
	})
}

// hooks makes each of Bonita's hooks a step for an application named after its class.
func (r *reader) hooks(e *element) (before, after []definition.Step) {
	if !r.dialect.hooks {
		return nil, nil
	}
	for _, hook := range e.extensions() {
		if hook.word("Name") != "HOOK" {
			continue
		}
		if hook.value() == "" {
			r.errorf(hook, "put the name of its class in Value", "the hook has no name")
		}
		if hook.find("Parameters", "*") != nil {
			r.unsupported(hook, "a hook with parameters", "remove them; the application is given all the process's variables")
		}
		step := definition.Step{Kind: definition.Application, Name: hook.value()}
		switch event := hook.find("HookEventName").text(); strings.ToLower(event) {
		case "automatic:onenter", "task:onready", "task:onstart":
			before = append(before, step)
		case "automatic:onexit", "task:onfinish":
			after = append(after, step)
		default:
			r.unsupported(hook, "a hook on the event "+quote(event), "run it when the activity starts or finishes")
		}
	}
	return before, after
}
