package xpdl

import (
	"cmp"
	"slices"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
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

// transitions reads the edges, each activity's in the order of its
// TransitionRefs and then in that of the document.
func (r *reader) transitions() {
	type edge struct{ from, id string }
	rank := map[edge]int{}
	position := map[string]int{}
	for i, n := range r.nodes {
		position[n.ID] = i
		refs := restriction(n.element, "Split").all("TransitionRefs", "TransitionRef")
		for j, ref := range slices.Backward(refs) {
			rank[edge{n.ID, ref.attr("Id")}] = j - len(refs) // below 0, the rank of an unlisted one
		}
	}
	p := r.process
	for _, e := range r.element.all("Transitions", "Transition") {
		p.Transitions = append(p.Transitions, r.transition(e))
	}
	slices.SortStableFunc(p.Transitions, func(a, b *definition.Transition) int {
		return cmp.Or(position[a.From]-position[b.From], rank[edge{a.From, a.ID}]-rank[edge{b.From, b.ID}])
	})
}

func (r *reader) transition(e *element) *definition.Transition {
	t := &definition.Transition{ID: e.attr("Id"), Name: e.attr("Name"), From: e.attr("From"), To: e.attr("To"), Line: e.line}
	condition := e.find("Condition")
	switch r.oneOf(condition, "Type", "CONDITION", "OTHERWISE", "EXCEPTION", "DEFAULTEXCEPTION") {
	case "OTHERWISE":
		t.Kind = definition.Otherwise
	case "EXCEPTION":
		t.Kind, t.Exception = definition.OnException, expressionText(condition)
	case "DEFAULTEXCEPTION":
		t.Kind = definition.DefaultException
	default:
		if expressionText(condition) != "" {
			// A faulty condition still makes the transition conditional, so that
			// no second problem is reported about the split.
			t.Condition = cmp.Or(r.expression(condition), expression.Constant(data.Bool(false)))
		}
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
func (r *reader) gates() {
	for _, n := range r.nodes {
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
		case g == byEvent || g == complexGate && x.total() > 1:
			r.unsupported(n.element, "the "+string(g)+" split of "+quote(n.ID), "use an exclusive or a parallel split")
		}

		switch g := r.gate(n, "Join", len(n.Incoming), r.dialect.join); {
		case len(n.Incoming) < 2:
		case g == parallel:
			n.Join = definition.JoinAll
		case g == inclusive || g == complexGate:
			r.unsupported(n.element, "the "+string(g)+" join of "+quote(n.ID), "use an exclusive or a parallel join")
		}
	}
	r.refuseJoins()
}

// gate returns the type of one side of an activity, which has that many branches.
func (r *reader) gate(n node, side string, branches int, fallback gate) gate {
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

// refuseJoins finds the joins that mean more to their producer than "each
// token" or "all tokens". That shows only where branches can run side by side.
func (r *reader) refuseJoins() {
	var sure, possible []*definition.Activity
	for _, n := range r.nodes {
		switch x := exitsOf(n.Activity); {
		case n.Split != definition.SplitAll || x.plain+x.conditional < 2:
		case x.conditional == 0:
			sure = append(sure, n.Activity)
		case x.plain > 0:
			sure, possible = append(sure, n.Activity), append(possible, n.Activity)
		default:
			possible = append(possible, n.Activity)
		}
	}
	afterFork, afterChoice := definition.Downstream(sure...), definition.Downstream(possible...)
	for _, n := range r.nodes {
		switch {
		case len(n.Incoming) < 2:
		case n.Join == definition.JoinAll:
			if r.dialect.andAdapts && !r.doc.bpmn && afterChoice[n.Activity] {
				r.unsupported(n.element, "the AND join of "+quote(n.ID)+", inclusive because it follows a conditional AND split,",
					"start every branch, and test each condition inside its branch")
			}
		case !r.dialect.xorCancels:
		case afterFork[n.Activity] || len(r.process.Entries) > 1:
			r.unsupported(n.element, "the XOR join of "+quote(n.ID)+", which cancels the other branches,", "use an AND join, or an XOR split before it")
		case afterChoice[n.Activity]:
			r.warnf(n.element, "make sure that the conditions before it exclude each other",
				"the XOR join of %q runs once for each branch that arrives, and cancels none", n.ID)
		}
	}
}
