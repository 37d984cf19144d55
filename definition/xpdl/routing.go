package xpdl

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/wfmc-go/engine/definition"
)

// gate is the type of a split, a join or a gateway.
type gate string

const (
	exclusive   gate = "exclusive"
	inclusive   gate = "inclusive"
	parallel    gate = "parallel"
	complexGate gate = "complex"
	byEvent     gate = "event-based"
)

var gateNames = map[string]gate{
	"XOR": exclusive, "EXCLUSIVE": exclusive, "OR": inclusive, "INCLUSIVE": inclusive,
	"AND": parallel, "PARALLEL": parallel, "COMPLEX": complexGate, "XOREVENT": byEvent,
}

// probability matches the odds that a simulation gives a branch.
var probability = regexp.MustCompile(`^(0?[.,]\d+|\d+([.,]\d+)?\s*%)$`)

// transitions reads the edges, each activity's in the order of its
// TransitionRefs and then in that of the document.
func (r *reader) transitions(f *flow) {
	type edge struct{ from, id string }
	rank := map[edge]int{}
	position := map[string]int{}
	for i, n := range f.nodes {
		position[n.ID] = i
		refs := restriction(n.element, "Split").all("TransitionRefs", "TransitionRef")
		for j, ref := range slices.Backward(refs) {
			rank[edge{n.ID, ref.attr("Id")}] = j - len(refs) // below 0, the rank of an unlisted one
		}
	}
	for _, e := range f.element.all("Transitions", "Transition") {
		f.Transitions = append(f.Transitions, r.transition(e, f.byID[e.attr("From")]))
	}
	slices.SortStableFunc(f.Transitions, func(a, b *definition.Transition) int {
		return cmp.Or(position[a.From]-position[b.From], rank[edge{a.From, a.ID}]-rank[edge{b.From, b.ID}])
	})
}

// transition reads an edge. Its source is nil if the file has no such activity.
func (r *reader) transition(e *element, source *node) *definition.Transition {
	t := &definition.Transition{
		ID: e.attr("Id"), Name: e.attr("Name"), From: e.attr("From"), To: e.attr("To"), Line: e.line,
		Points: bends(e), Attributes: attributes(e),
	}
	start, end := r.assignments(e)
	t.Assignments = append(start, end...)
	r.refuseExtensions(e)
	if loop := e.word("Loop"); loop != "" && loop != "NOLOOP" {
		r.unsupported(e, "a transition of a loop activity", "draw a cycle of transitions")
	}
	condition := e.find("Condition")
	switch r.oneOf(condition, "Type", "CONDITION", "OTHERWISE", "EXCEPTION", "DEFAULTEXCEPTION") {
	case "OTHERWISE":
		t.Kind = definition.Otherwise
	case "EXCEPTION":
		t.Kind, t.Exception = definition.OnException, expressionText(condition)
	case "DEFAULTEXCEPTION":
		t.Kind = definition.DefaultException
	default:
		// The WfMC's own samples give a deadline's exception as a plain condition or a name.
		name := cmp.Or(expressionText(condition), t.Name)
		if source != nil && name != "" && !r.isVariable(name) && slices.ContainsFunc(source.Alarms, func(a definition.Alarm) bool { return a.Exception == name }) {
			t.Kind, t.Exception = definition.OnException, name
		} else if source != nil && probability.MatchString(expressionText(condition)) {
			source.odds = condition
		} else if expressionText(condition) != "" {
			t.Condition = r.expression(condition)
		}
	}
	quantity := max(r.whole(e, "Quantity", 1), 1)
	if source != nil && (t.Kind == definition.Normal || t.Kind == definition.Otherwise) {
		quantity *= max(r.whole(source.element, "CompletionQuantity", 1), 1)
	}
	if quantity > 1 {
		t.Quantity = quantity
	}
	return t
}

func restriction(activity *element, side string) *element {
	return activity.find("TransitionRestrictions", "TransitionRestriction", side)
}

// exits counts the transitions that an activity may take when it completes.
type exits struct{ plain, conditional, otherwise int }

func (x exits) total() int { return x.plain + x.conditional + x.otherwise }

func exitsOf(a *definition.Activity) (x exits) {
	for _, t := range a.Outgoing {
		switch {
		case t.Kind == definition.Otherwise:
			x.otherwise++
		case t.Kind != definition.Normal:
		case t.Condition != nil:
			x.conditional++
		default:
			x.plain++
		}
	}
	return x
}

// gates sets each activity's split and join.
func (r *reader) gates(f *flow) {
	for _, n := range f.nodes {
		x, route := exitsOf(n.Activity), n.element.find("Route")
		// XPDL 1.0 has no gateways: there a route is one only if it decides between exits.
		n.Gateway = route != nil && (x.total() > 1 || x.total() == 1 && r.doc.bpmn)

		switch g := r.gate(n, "Split", x.total(), r.dialect.split); {
		case g == exclusive && x.plain > 1 && x.plain == x.total():
			n.Split = definition.SplitChoice
		case g == exclusive:
			n.Split = definition.SplitFirst
		case g == parallel && x.conditional > 0 && route != nil && r.doc.bpmn:
			r.warnf(route, "use an inclusive gateway to choose several branches",
				"parallel gateway %q has conditions; only the branches whose condition holds are taken", n.ID)
		case g == byEvent && (route.flag("ParallelEventBased") || route.word("GatewayType") == "PARALLEL"):
		case g == byEvent:
			n.Split = definition.SplitRace
		case g == complexGate && x.total() > 1 && cmp.Or(route.attr("OutgoingCondition"), restriction(n.element, "Split").attr("OutgoingCondition")) != "":
			r.unsupported(n.element, "the OutgoingCondition of "+quote(n.ID), "put a condition on each transition")
		}
		if n.odds != nil && n.Split == definition.SplitChoice {
			r.warnf(n.odds, "write conditions to decide by data", "the branches of %q have probabilities, which are no tests; a person chooses", n.ID)
		} else if n.odds != nil {
			r.errorf(n.odds, "write a condition, or remove it", "%q is a probability, and no test", expressionText(n.odds))
		}
		r.join(n)
	}
	if r.dialect.andAdapts && !r.doc.bpmn {
		adaptJoins(f)
	}
}

func (r *reader) join(n *node) {
	e := n.element
	g := r.gate(n, "Join", len(n.Incoming), r.dialect.join)
	n.Quorum, n.Cancelling = r.whole(e.extension("wfmc:Quorum"), "Value", 1), r.switchedOn(e.extension("wfmc:Cancelling"))
	if g == complexGate && n.Quorum == 0 && len(n.Incoming) > 1 {
		names := []string{"IncomingCondition", "IncomingCondtion"}
		text := cmp.Or(e.find("Route").attr(names...), restriction(e, "Join").attr(names...))
		if quorum, err := strconv.Atoi(text); err == nil && quorum > 0 {
			n.Quorum = quorum
		} else {
			r.unsupported(e, "the complex join of "+quote(n.ID)+", whose IncomingCondition is no whole number,", "give the number of inputs that it waits for")
		}
	}
	switch {
	case n.Quorum > 0 || n.Cancelling:
		n.Join = definition.JoinSome
	case len(n.Incoming) < 2:
	case g == parallel:
		n.Join = definition.JoinAll
	case g == inclusive:
		n.Join = definition.JoinPossible
	}
	if tokens := r.whole(e, "StartQuantity", 1); tokens > 1 && n.Join == definition.JoinEach {
		n.Quorum = tokens
	} else if tokens > 1 {
		r.unsupported(e, "StartQuantity on a join that waits for several inputs", "put it on an activity after the join")
	}
}

// gate returns the type of one side of an activity, which has that many branches.
func (r *reader) gate(n *node, side string, branches int, fallback gate) gate {
	route := n.element.find("Route")
	own, gateway := r.statedGate(restriction(n.element, side), "Type"), r.statedGate(route, "GatewayType")
	switch {
	case gateway == byEvent:
		return byEvent
	case own != "" && gateway != "" && own != gateway && branches > 1:
		r.errorf(route, "make the two agree", "gateway %q is %s, but its %s is %s", n.ID, gateway, side, own)
	case own == "" && route != nil && r.doc.bpmn:
		fallback = exclusive
	case own == "" && gateway == "" && branches > 1 && r.dialect.andAdapts && !r.doc.bpmn:
		r.warnf(n.element, "state its Type, or choose the dialect of the engine that the file was written for",
			"activity %q has no %s, for which XPDL 1.0 has no default; it is taken as %s", n.ID, side, fallback)
	}
	return cmp.Or(own, gateway, fallback)
}

func (r *reader) statedGate(e *element, attribute string) gate {
	g, known := gateNames[e.word(attribute)]
	if !known && e.word(attribute) != "" {
		r.errorf(e, "use XOR, OR or AND, or Exclusive, Inclusive or Parallel",
			"%s has an unknown %s %q", e.name(), attribute, e.attr(attribute))
	}
	if e.word("ExclusiveType") == "EVENT" || e.word("XORType") == "EVENT" || e.flag("ParallelEventBased") {
		return byEvent
	}
	return g
}

// adaptJoins applies XPDL 1.0's rule that an AND join awaits only the branches
// that a conditional AND split has started.
func adaptJoins(f *flow) {
	var choices []*definition.Activity
	for _, n := range f.nodes {
		if x := exitsOf(n.Activity); n.Split == definition.SplitAll && x.conditional > 0 && x.total() > 1 {
			choices = append(choices, n.Activity)
		}
	}
	for a := range definition.Downstream(choices...) {
		if a.Join == definition.JoinAll {
			a.Join = definition.JoinPossible
		}
	}
}
