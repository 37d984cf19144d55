package xpdl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

func performers(e *element) []*element {
	return slices.DeleteFunc(append(e.all("Performer"), e.all("Performers", "Performer")...), func(p *element) bool { return p.text() == "" })
}

func (r *reader) isSystem(performer *element) bool {
	return r.lookup(performer, "Participant", performer.text()).find("ParticipantType").word("Type") == "SYSTEM"
}

// people reads who may do an activity that waits for a person, and what they may touch.
func (r *reader) people(n *node) {
	if n.Split != definition.SplitChoice && !slices.ContainsFunc(n.Steps, func(s definition.Step) bool { return s.Kind == definition.Person }) {
		return
	}
	people := &n.People
	if people.Performers == nil {
		named := performers(n.element)
		if len(named) == 0 {
			named = performers(r.doc.lanes[graphics(n.element).attr("LaneId")])
		}
		for _, e := range slices.DeleteFunc(named, r.isSystem) {
			people.Performers = append(people.Performers, r.performer(e))
		}
	}
	for _, x := range n.element.extensions() {
		switch x.word("Name") {
		case "ASSIGNTOPERFORMEROFACTIVITY":
			people.SameAs = x.value()
		case "DONOTASSIGNTOPERFORMEROFACTIVITY":
			people.NotSameAs = append(people.NotSameAs, list(x.value())...)
		case "VARIABLETOPROCESS_VIEW":
			people.View = append(people.View, list(x.value())...)
		case "VARIABLETOPROCESS_UPDATE", "VARIABLETOPROCESS":
			people.Update = append(people.Update, list(x.value())...)
		}
	}
}

// performer is a participant's id, else a formula, else the name of a
// participant whose package is not at hand.
func (r *reader) performer(e *element) *expression.Expression {
	id := e.text()
	if declared := r.lookup(e, "Participant", id); declared != nil {
		r.participant(declared)
	} else if formula := r.formula(e, id); formula != nil && (formula.Names() != nil || strings.ContainsAny(id, `"'`)) {
		return formula
	} else {
		r.warnf(e, "declare it, or give the package that does", "participant %q is not declared, and is taken as the name of a user or role", id)
	}
	return expression.Constant(data.Text(id))
}

// participant copies a declaration into the process, once.
func (r *reader) participant(e *element) {
	if id := e.attr("Id"); !r.participants[id] {
		r.participants[id] = true
		r.process.Participants = append(r.process.Participants,
			definition.Participant{ID: id, Name: e.attr("Name"), Type: cmp.Or(e.find("ParticipantType").word("Type"), "ROLE")})
	}
}
