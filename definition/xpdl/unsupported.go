package xpdl

import (
	"cmp"
	"strconv"
	"strings"
)

// refusal names a construct that changes execution and has no place in the graph.
type refusal struct{ what, hint string }

// refusedExtensions is keyed by the name of an extended attribute, in upper case.
var refusedExtensions = map[string]refusal{
	"ITERATION":                        {"Bonita's Iteration", "draw the loop as a transition"},
	"MULTIINSTANTIATION":               {"Bonita's MultiInstantiation", "draw a cycle of transitions"},
	"PERFORMERASSIGN":                  {"Bonita's PerformerAssign", "choose the person in the application that completes the task"},
	"ASSIGNTOPERFORMEROFACTIVITY":      {"assigning a task to an earlier performer", "enforce it in the application that completes the task"},
	"DONOTASSIGNTOPERFORMEROFACTIVITY": {"keeping a task from an earlier performer", "enforce it in the application that completes the task"},
	"CARNOTEXT":                        {"Stardust's CarnotExt", "state its data flows and event handlers in standard XPDL"},
}

// refuseUnsupported reports the constructs that the rest of the reader does not look at.
func (r *reader) refuseUnsupported() {
	process := r.element
	if process.flag("AdHoc") || process.flag("Adhoc") {
		r.unsupported(process, "an ad hoc process", "order its activities with transitions")
	}
	if process.attr("DefaultStartActivitySetId") != "" {
		r.unsupported(process, "starting in an activity set", "move the set's activities into the process")
	}
	for _, set := range process.all("ActivitySets", "ActivitySet") {
		if set.flag("TriggeredByEvent") {
			r.unsupported(set, "an event sub-process", "start a process of its own when the event occurs")
		}
	}
	r.refuseCommon(process)
	for _, t := range process.all("Transitions", "Transition") {
		r.refuseCommon(t)
		if loop := t.word("Loop"); loop != "" && loop != "NOLOOP" {
			r.unsupported(t, "a transition of a loop activity", "draw a cycle of transitions")
		}
	}
	for _, n := range r.nodes {
		r.refuseCommon(n.element)
		r.refuseActivity(n.element)
	}
}

// refuseCommon covers what processes, activities and transitions can all carry.
func (r *reader) refuseCommon(e *element) {
	for _, assignment := range e.all("Assignments", "Assignment") {
		r.unsupported(assignment, "an assignment", "set the variable in an application's result")
	}
	for _, name := range []string{"StartQuantity", "CompletionQuantity", "Quantity"} {
		if quantity := e.attr(name); quantity != "" && quantity != "1" {
			r.unsupported(e, name+" "+quote(quantity), "draw one transition for each token")
		}
	}
	for _, x := range e.extensions() {
		if refused, ok := refusedExtensions[x.word("Name")]; ok {
			r.unsupported(x, refused.what, refused.hint)
		}
	}
}

func (r *reader) refuseActivity(e *element) {
	for _, deadline := range e.all("Deadline") {
		r.unsupported(deadline, "a deadline", "have the application raise the exception when time runs out")
	}
	if block := e.find("BlockActivity"); block != nil {
		r.unsupported(block, "a block activity", "make the activity set a process, and call it as a sub-flow")
	}
	if loop := e.find("Loop"); loop != nil {
		kind := loop.word("LoopType", "Type")
		if kind != "NONE" && (kind != "" || loop.find("*") != nil) {
			r.unsupported(loop, "a loop or multi-instance activity", "draw a cycle of transitions")
		}
	}
	if field := e.find("DataFields", "DataField"); field != nil {
		r.unsupported(field, "a variable local to an activity", "declare it in the process")
	}
	if e.flag("IsForCompensation") || e.flag("IsATransaction") {
		r.unsupported(e, "compensation", "undo the work on an exception transition")
	}
	for _, event := range e.all("Event", "*") {
		trigger := cmp.Or(event.attr("Trigger", "Result"), event.find("*").name(), "None")
		if plain := strings.EqualFold(trigger, "None"); !plain || event.name() == "IntermediateEvent" {
			r.unsupported(event, event.name()+" "+quote(trigger), "use a plain start or end event, or a task that is completed from outside")
		}
	}
}

func (r *reader) unsupported(e *element, what, hint string) {
	r.errorf(e, hint, "%s is not supported", what)
}

func quote(text string) string { return strconv.Quote(text) }
