package xpdl

import (
	"cmp"
	"slices"

	"github.com/wfmc-go/engine/definition"
)

// flow is the graph of a process or an activity set while it is being read.
type flow struct {
	*definition.Flow
	element *element
	nodes   []*node
	byID    map[string]*node

	// iterations are Bonita's loop edges, which no join waits for.
	iterations map[*definition.Transition]bool
}

// node is an activity with the element that it was read from.
type node struct {
	*definition.Activity
	element *element

	starts []definition.Trigger // what starts the process here
	// attached says that something other than a transition or the start leads here.
	attached bool
	// odds is a probability that stands for the condition of one of its exits.
	odds *element
	// prelude is work that comes after the join and before the loop.
	prelude []definition.Step
}

// flow reads the activities of e. Each stage needs the transitions that those
// before it add.
func (r *reader) flow(e *element, into *definition.Flow) {
	f := &flow{Flow: into, element: e, byID: map[string]*node{}, iterations: map[*definition.Transition]bool{}}
	for _, child := range e.all("Activities", "Activity") {
		n := r.activity(child)
		f.Activities, f.nodes, f.byID[n.ID] = append(f.Activities, n.Activity), append(f.nodes, n), n
	}
	r.transitions(f)
	r.boundaries(f)
	r.links(f)
	r.bonitaEdges(f)
	f.link()
	r.gates(f)
	r.entries(f)
	r.bonitaJoins(f)
	r.adHoc(f)
	for _, n := range f.nodes {
		r.people(n)
	}
	r.place(f)
	r.nodes = append(r.nodes, f.nodes...)
}

func (f *flow) link() { (&definition.Process{Flow: *f.Flow}).Link() }

// connect adds a transition that the file implies and does not draw.
func (f *flow) connect(from, to string, e *element) *definition.Transition {
	t := &definition.Transition{ID: from + ">" + to, From: from, To: to, Line: e.line}
	f.Transitions = append(f.Transitions, t)
	return t
}

// block returns the step that runs an activity set, which is read after the
// flow that uses it. An empty set needs no step.
func (r *reader) block(n *node, e *element) []definition.Step {
	id := e.attr("ActivitySetId", "BlockId")
	set := r.declared[key{"ActivitySet", id}]
	if set == nil {
		r.errorf(e, "name an ActivitySet of the same process", "activity %q runs the unknown activity set %q", n.ID, id)
		return nil
	}
	if start := e.attr("StartActivityId"); start != "" && start != set.attr("DefaultStartActivityId") {
		r.unsupported(e, "starting a block at a chosen activity", "make it the set's DefaultStartActivityId")
	}
	if set.find("Activities", "Activity") == nil {
		return nil
	}
	if r.process.Blocks[id] == nil {
		r.process.Blocks[id], r.sets = &definition.Flow{}, append(r.sets, set)
	}
	n.Locals = append(n.Locals, r.locals(set)...)
	return []definition.Step{{Kind: definition.Block, Name: id}}
}

// entries decides where a flow starts.
func (r *reader) entries(f *flow) {
	var sources, marked, triggered []string
	for _, n := range f.nodes {
		entered := slices.ContainsFunc(n.Incoming, func(t *definition.Transition) bool { return t.From != t.To && !f.iterations[t] })
		switch {
		case n.starts != nil && f.element != r.element:
			r.unsupported(n.element, "a triggered start event in an activity set", "follow a plain start event with a catching event")
		case n.starts != nil:
			triggered = append(triggered, n.ID)
			for _, trigger := range n.starts {
				r.process.Starts = append(r.process.Starts, definition.StartEvent{Trigger: trigger, Activity: n.ID})
			}
			continue
		case n.Symbol == definition.StartSymbol || n.element.flag("StartActivity"):
			marked = append(marked, n.ID)
		}
		if !entered && !n.attached {
			sources = append(sources, n.ID)
		}
	}
	named := cmp.Or(f.element.attr("DefaultStartActivityId"), f.element.extension("defaultStartActivityId").value())
	switch {
	case named != "":
		f.Entries = []string{named}
	case isAdHoc(f.element) && sources != nil:
		f.Entries = sources
	case r.dialect.entry == firstListed && f.nodes != nil:
		f.Entries = []string{f.nodes[0].ID}
	case marked == nil && triggered != nil:
		f.Entries = triggered[:1]
	case marked != nil && (r.dialect.entry == markedStarts || sources == nil):
		f.Entries = r.amongStarts(f, marked)
	default:
		f.Entries = sources
	}
}

// amongStarts picks from several plain start events. Those whose paths merge
// without waiting for each other are alternatives: starting them all would do
// the shared work twice.
func (r *reader) amongStarts(f *flow, starts []string) []string {
	if len(starts) == 1 {
		return starts
	}
	var others []*definition.Activity
	for _, id := range starts[1:] {
		others = append(others, f.byID[id].Activity)
	}
	first := f.byID[starts[0]].Activity
	after, afterOthers := definition.Downstream(first), definition.Downstream(others...)
	var merge, wait bool
	for a := range after {
		outside := slices.ContainsFunc(a.Incoming, func(t *definition.Transition) bool { return t.Source != first && !after[t.Source] })
		if outside && afterOthers[a] {
			merge = merge || a.Join == definition.JoinEach && a.Symbol != definition.EndSymbol
			wait = wait || a.Join != definition.JoinEach || a.Quorum > 1
		}
	}
	const hint = "set DefaultStartActivityId to choose one"
	if merge && !wait {
		r.warnf(f.element, hint, "%q has %d start points whose paths merge, and starts at the first, %q", f.element.attr("Id"), len(starts), first.ID)
		return starts[:1]
	}
	r.warnf(f.element, hint, "%q has %d start points, and starts at all of them", f.element.attr("Id"), len(starts))
	return starts
}

func isAdHoc(e *element) bool { return e.flag("AdHoc") || e.flag("Adhoc") }

// adHoc makes the activities of a sequential ad hoc flow take turns, and ends
// the flow when its completion condition holds after one of them.
func (r *reader) adHoc(f *flow) {
	e := f.element
	if !isAdHoc(e) {
		return
	}
	id := e.attr("Id") + ":adhoc"
	sequential := r.oneOf(e, "AdHocOrdering", "PARALLEL", "SEQUENTIAL") == "SEQUENTIAL"
	done := r.stated(e, "AdHocCompletionCondition")
	if done != nil {
		f.Activities = append(f.Activities, &definition.Activity{ID: id, Line: e.line, Steps: []definition.Step{{Kind: definition.Withdraw}}})
	}
	for _, n := range f.nodes {
		if sequential && n.Mutex != "" {
			r.unsupported(n.element, "wfmc:Mutex in a sequential ad hoc flow", "remove it; the activities already take turns")
		} else if sequential && n.Steps != nil {
			n.Mutex = id
		}
		switch x := exitsOf(n.Activity); {
		case done == nil || n.Steps == nil || n.attached && n.Incoming == nil:
		case x.total() > 1 && n.Split != definition.SplitAll || x.otherwise > 0:
			r.unsupported(n.element, "a decision on a task of an ad hoc flow with a completion condition", "decide in a gateway after it")
		default:
			n.Split, f.connect(n.ID, id, e).Condition = definition.SplitAll, done
		}
	}
}

// surround applies a process's own assignments, by making its flow a block that
// runs between them.
func (r *reader) surround() {
	p := r.process
	before, after := r.assignSteps(r.element)
	if before == nil && after == nil {
		return
	}
	if p.Starts != nil {
		r.unsupported(r.element.find("Assignments"), "an assignment on a process with triggered start events", "move it to the start or end events")
		return
	}
	id := p.ID + ":body"
	p.Blocks[id] = new(p.Flow)
	p.Flow = definition.Flow{Entries: []string{id}, Activities: []*definition.Activity{{
		ID: id, Name: p.Name, Line: p.Line, Steps: slices.Concat(before, []definition.Step{{Kind: definition.Block, Name: id}}, after),
	}}}
}
