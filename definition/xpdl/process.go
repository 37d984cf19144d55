package xpdl

import (
	"cmp"
	"fmt"

	"github.com/wfmc-go/engine/definition"
)

// reader translates one process. It carries on after a problem, so that all
// are found at once.
type reader struct {
	set      *fileSet
	doc      *document
	dialect  *dialect
	element  *element
	declared map[key]*element

	process  *definition.Process
	nodes    []node
	problems []definition.Problem
	reported map[definition.Problem]bool
}

// node is an activity with the element that it was read from.
type node struct {
	*definition.Activity
	element *element
}

func (set *fileSet) reader(e *element) *reader {
	return &reader{
		set: set, doc: e.doc, dialect: e.doc.dialect, element: e, declared: declarations(e),
		reported: map[definition.Problem]bool{},
		process: &definition.Process{
			ID:          e.attr("Id"),
			Name:        e.attr("Name"),
			Description: e.find("ProcessHeader", "Description").text(),
			Package:     e.doc.ID,
			Line:        e.line,
			OpenData:    e.doc.dialect.services,
		},
	}
}

func (r *reader) read() {
	e, p := r.element, r.process
	if first := r.doc.declared[key{"WorkflowProcess", p.ID}]; first != e {
		r.errorf(e, "give each process its own id", "process %q is already defined on line %d", p.ID, first.line)
	}
	activities := e.all("Activities", "Activity")
	if len(activities) == 0 {
		// Editors add empty processes of their own; nothing in one can go wrong.
		p.Fields = r.set.signature(e).Fields
		p.Link()
		return
	}
	p.Private = r.oneOf(e, "AccessLevel", "PUBLIC", "PRIVATE") == "PRIVATE"
	r.fields()
	p.Link()
	for _, child := range activities {
		a := r.activity(child)
		p.Activities, r.nodes = append(p.Activities, a), append(r.nodes, node{a, child})
	}
	r.transitions()
	p.Link()
	r.entries()
	r.gates()
	r.refuseUnsupported()
	r.header()
	r.problems = append(r.problems, definition.Check(p)...)
	r.checkCalls()
}

// header warns of what the process states and the engine does not enforce.
func (r *reader) header() {
	header := r.element.find("ProcessHeader")
	for _, name := range []string{"ValidFrom", "ValidTo"} {
		if e := header.find(name); e.text() != "" {
			r.warnf(e, "disable the definition while it should not start", "%s %q is not enforced", name, e.text())
		}
	}
	for _, e := range append(header.all("Limit"), r.element.all("Activities", "Activity", "Limit")...) {
		if e.text() != "" {
			r.warnf(e, "a limit never changes the path that a process takes",
				"the time limits of process %q are not watched", r.process.ID)
			break
		}
	}
}

func (r *reader) entries() {
	p := r.process
	var sources, marked []string
	for _, n := range r.nodes {
		if n.element.find("Event", "StartEvent") != nil || n.element.flag("StartActivity") {
			marked = append(marked, n.ID)
		}
		entered := n.element.find("Event", "IntermediateEvent").attr("Target") != "" || n.element.flag("IsForCompensation")
		for _, t := range n.Incoming {
			entered = entered || t.From != t.To
		}
		if !entered {
			sources = append(sources, n.ID)
		}
	}
	named := cmp.Or(r.element.attr("DefaultStartActivityId"), r.element.extension("defaultStartActivityId").value())
	switch {
	case named != "":
		p.Entries = []string{named}
	case r.dialect.entry == firstListed:
		p.Entries = []string{r.nodes[0].ID}
	case len(marked) > 0 && (r.dialect.entry == markedStarts || len(sources) == 0):
		p.Entries = marked
		if len(marked) > 1 {
			r.warnf(r.element, "set DefaultStartActivityId to start at one of them",
				"process %q has %d start points, and starts at all of them", p.ID, len(marked))
		}
	default:
		p.Entries = sources
	}
}

// oneOf returns an enumerated attribute in upper case. The first of the
// allowed values is the default.
func (r *reader) oneOf(e *element, attribute string, allowed ...string) string {
	word := cmp.Or(e.word(attribute), allowed[0])
	for _, value := range allowed {
		if word == value {
			return word
		}
	}
	r.errorf(e, fmt.Sprint("use one of ", allowed), "%s has an unknown %s %q", e.name(), attribute, e.attr(attribute))
	return allowed[0]
}

func (r *reader) errorf(e *element, hint, format string, args ...any) {
	r.report(definition.Error, e, hint, fmt.Sprintf(format, args...))
}

func (r *reader) warnf(e *element, hint, format string, args ...any) {
	r.report(definition.Warning, e, hint, fmt.Sprintf(format, args...))
}

// report notes a problem once, however many activities use the faulty declaration.
func (r *reader) report(severity definition.Severity, e *element, hint, message string) {
	problem := definition.Problem{Severity: severity, File: e.doc.File, Line: e.line, Message: message, Hint: hint}
	if !r.reported[problem] {
		r.reported[problem] = true
		r.problems = append(r.problems, problem)
	}
}
