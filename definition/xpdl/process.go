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
	nodes    []*node
	sets     []*element // the activity sets that blocks run
	problems []definition.Problem
	reported map[definition.Problem]bool

	local        map[string]bool // the names of locals so far
	participants map[string]bool // those copied to the process

	properties    map[string]definition.Field // Bonita's fields of activities
	instantiators int
	symbols       map[string]*definition.Box // Stardust's, by activity
}

func (set *fileSet) reader(e *element) *reader {
	return &reader{
		set: set, doc: e.doc, dialect: e.doc.dialect, element: e, declared: declarations(e),
		reported: map[definition.Problem]bool{}, local: map[string]bool{}, participants: map[string]bool{},
		properties: map[string]definition.Field{}, symbols: map[string]*definition.Box{},
		process: &definition.Process{
			ID:          e.attr("Id"),
			Name:        e.attr("Name"),
			Description: e.find("ProcessHeader", "Description").text(),
			Package:     e.doc.ID,
			Line:        e.line,
			Attributes:  attributes(e),
			Blocks:      map[string]*definition.Flow{},
			OpenData:    e.doc.dialect.services,
		},
	}
}

func (r *reader) read() {
	e, p := r.element, r.process
	if first := r.doc.declared[key{"WorkflowProcess", p.ID}]; first != e {
		r.errorf(e, "give each process its own id", "process %q is already defined on line %d", p.ID, first.line)
	}
	if e.find("Activities", "Activity") == nil {
		// Editors add empty processes of their own; nothing in one can go wrong.
		p.Fields = r.set.signature(e).Fields
		p.Link()
		return
	}
	p.Private = r.oneOf(e, "AccessLevel", "PUBLIC", "PRIVATE") == "PRIVATE"
	r.fields()
	p.Link()
	for _, participant := range e.all("Participants", "Participant") {
		r.participant(participant)
	}
	r.stardustSymbols(e, definition.Point{})
	r.flow(e, &p.Flow)
	for i := 0; i < len(r.sets); i++ {
		r.flow(r.sets[i], p.Blocks[r.sets[i].attr("Id")])
	}
	r.surround()
	r.refuseProcess()
	r.header()
	r.problems = append(r.problems, definition.Check(p)...)
	r.checkCalls()
}

// header reads the limit, and warns of the dates that the engine does not enforce.
func (r *reader) header() {
	header := r.element.find("ProcessHeader")
	for _, name := range []string{"ValidFrom", "ValidTo"} {
		if e := header.find(name); e.text() != "" {
			r.warnf(e, "disable the definition while it should not start", "%s %q is not enforced", name, e.text())
		}
	}
	r.process.Alarms = r.limit(header)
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
