package xpdl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

// Bonita keeps much of a process in extended attributes. Each Java class that
// one names becomes an application of that name.

// bonitaActivity applies an activity's attributes, and returns the steps that
// go around its own work.
func (r *reader) bonitaActivity(n *node) (before, after []definition.Step) {
	for _, x := range n.element.extensions() {
		switch x.word("Name") {
		case "PROPERTY":
			if field, local := r.properties[x.value()]; local {
				n.Locals = append(n.Locals, field)
			}
		case "MULTIINSTANTIATION":
			r.multiInstantiation(n, x)
		case "PERFORMERASSIGN":
			before = append(before, r.performerAssign(n, x)...)
		case "HOOK":
			switch event := x.find("HookEventName").text(); strings.ToLower(event) {
			case "automatic:onenter", "task:onready", "task:onstart":
				before = append(before, r.hook(x))
			case "automatic:onexit", "task:onfinish":
				after = append(after, r.hook(x))
			case "ondeadline":
				if n.element.find("Deadline") == nil {
					r.warnf(x, "add a Deadline, or remove the hook", "the hook never runs, since %q has no deadline", n.ID)
				}
			default:
				r.unsupported(x, "a hook on the event "+quote(event), "run it when the activity starts or finishes")
			}
		}
	}
	return before, after
}

func (r *reader) hook(x *element) definition.Step {
	step := definition.Step{Kind: definition.Application, Name: x.value()}
	for _, e := range x.all("Parameters", "*") {
		text := e.attr("Var")
		inner, computed := placeholder(text)
		p := definition.Parameter{Name: e.attr("Setter"), Mode: definition.In, Actual: expression.Constant(data.Text(text))}
		switch {
		case e.name() == "OutParameter":
			p.Name, _ = placeholder(e.attr("Getter"))
			p.Mode, p.Actual = definition.Out, expression.Variable(inner)
		case computed:
			p.Actual = r.compile(e, inner)
		case strings.Contains(text, "${"):
			r.unsupported(e, "a placeholder within text", "pass one variable, or a constant")
		}
		step.Parameters = append(step.Parameters, p)
	}
	return step
}

// placeholder returns what stands within ${ and }, or else the text itself.
func placeholder(text string) (string, bool) {
	if strings.LastIndex(text, "${") == 0 && strings.HasSuffix(text, "}") {
		return text[2 : len(text)-1], true
	}
	return text, false
}

// bonitaLocals takes the fields that belong to activities out of the process.
// One that an activity propagates outlives it, and stays.
func (r *reader) bonitaLocals() {
	local := map[string]bool{}
	for _, e := range r.element.all("DataFields", "DataField") {
		local[e.attr("Id")] = e.extension("PropertyActivity") != nil
	}
	for _, x := range r.element.all("Activities", "Activity", "ExtendedAttributes", "ExtendedAttribute") {
		if x.word("Name") == "PROPERTY" && slices.Contains([]string{"yes", "true"}, strings.ToLower(x.find("Propagated").text())) {
			local[x.value()] = false
		}
	}
	r.process.Fields = slices.DeleteFunc(r.process.Fields, func(f definition.Field) bool {
		if !local[f.Name] || f.Mode != "" {
			return false
		}
		r.properties[f.Name], r.local[f.Name] = f, true
		return true
	})
}

func (r *reader) performerAssign(n *node, x *element) []definition.Step {
	name := x.find("*").text()
	if strings.EqualFold(x.value(), "Variable") || strings.EqualFold(x.value(), "Property") {
		n.People.Performers = []*expression.Expression{expression.Variable(name)}
		return nil
	}
	// The class is given all the data, and sets this local.
	const chosen = "assignedPerformer"
	n.Locals = append(n.Locals, definition.Field{Name: chosen})
	n.People.Performers = []*expression.Expression{expression.Variable(chosen)}
	return []definition.Step{{Kind: definition.Application, Name: name}}
}

// multiInstantiation asks the instantiator for the values, and for how many
// instances must finish; zero means all.
func (r *reader) multiInstantiation(n *node, x *element) {
	r.instantiators++
	values, needed := fmt.Sprint("variableValues", r.instantiators), fmt.Sprint("joinNumber", r.instantiators)
	r.process.Fields = append(r.process.Fields, definition.Field{Name: values, Type: data.Type{Kind: data.Array}},
		definition.Field{Name: needed, Type: data.Type{Kind: data.Integer}, Initial: data.Int(0)})
	n.prelude = []definition.Step{{Kind: definition.Application, Name: x.find("MultiInstantiator").text(), Parameters: []definition.Parameter{
		{Name: "variableValues", Mode: definition.Out, Actual: expression.Variable(values)},
		{Name: "joinNumber", Mode: definition.Out, Actual: expression.Variable(needed)},
	}}}
	n.Loop = &definition.Loop{
		Over: expression.Variable(values), Parallel: true, Index: "instanceNumber", Item: x.find("Variable").text(), Cancelling: true,
		Until: r.compileAs(x, fmt.Sprintf("%s > 0 && instanceNumber >= %[1]s", needed), expression.Standard),
	}
}

// bonitaEdges adds iterations, and a side branch for the hook of each deadline.
func (r *reader) bonitaEdges(f *flow) {
	if !r.dialect.hooks {
		return
	}
	for _, n := range f.nodes {
		var hooks []definition.Step
		for i, x := range n.element.extensions() {
			if x.word("Name") == "HOOK" && strings.EqualFold(x.find("HookEventName").text(), "onDeadline") {
				hooks = append(hooks, r.hook(x))
			}
			if x.word("Name") == "ITERATION" {
				t := f.connect(n.ID, x.find("To").text(), x)
				t.ID, t.Points, f.iterations[t] = fmt.Sprint(n.ID, ":iteration", i+1), bends(x), true
				t.Condition = r.compile(x, cmp.Or(x.value(), "true"))
			}
		}
		for i := range n.Alarms {
			alarm := &n.Alarms[i]
			if alarm.Effect != definition.Branches {
				continue
			}
			side := &definition.Activity{ID: fmt.Sprint(n.ID, ":deadline", i+1), Line: alarm.Line, Steps: slices.Clone(hooks)}
			if class := alarm.Exception; class != "" && !slices.ContainsFunc(hooks, func(s definition.Step) bool { return s.Name == class }) {
				side.Steps = append(side.Steps, definition.Step{Kind: definition.Application, Name: class})
			}
			t := f.connect(n.ID, side.ID, n.element)
			t.Kind, t.Exception, alarm.Exception = definition.OnAlarm, side.ID, side.ID
			f.Activities = append(f.Activities, side)
		}
	}
}

// bonitaJoins makes an XOR join cancel the branches that lose. A token that
// comes round a loop is no rival of the others and waits for none, so where a
// loop re-enters a join, the join moves to an activity in front.
func (r *reader) bonitaJoins(f *flow) {
	if !r.dialect.hooks {
		return
	}
	back := backEdges(f)
	for _, n := range f.nodes {
		rivals := n.Join == definition.JoinEach && n.Quorum == 0
		forward := slices.DeleteFunc(slices.Clone(n.Incoming), func(t *definition.Transition) bool { return f.iterations[t] || rivals && back[t] })
		if rivals && len(forward) > 1 {
			n.Join, n.Cancelling = definition.JoinSome, true
		}
		head := n.Activity
		if n.prelude != nil {
			head = f.precede(n, head, ":instantiate", n.Incoming)
			head.Steps = n.prelude
			if i := slices.Index(f.Entries, n.ID); i >= 0 {
				f.Entries[i] = head.ID
			}
		}
		if len(forward) < 2 && len(forward) < len(n.Incoming) {
			head.Join = definition.JoinEach
		} else if len(forward) < len(n.Incoming) {
			f.precede(n, head, ":join", forward)
		}
	}
}

// precede puts a new activity before a, which takes over its join and some inputs.
func (f *flow) precede(n *node, a *definition.Activity, suffix string, inputs []*definition.Transition) *definition.Activity {
	front := &definition.Activity{ID: n.ID + suffix, Line: a.Line, Join: a.Join, Quorum: a.Quorum, Cancelling: a.Cancelling}
	a.Join, a.Quorum, a.Cancelling = definition.JoinEach, 0, false
	for _, t := range inputs {
		t.To = front.ID
	}
	f.Activities = append(f.Activities, front)
	f.connect(front.ID, a.ID, n.element)
	return front
}

// backEdges returns the transitions that close a cycle, as seen from the entries.
func backEdges(f *flow) map[*definition.Transition]bool {
	back, onPath := map[*definition.Transition]bool{}, map[*definition.Activity]bool{}
	var visit func(*definition.Activity)
	visit = func(a *definition.Activity) {
		onPath[a] = true
		for _, t := range a.Outgoing {
			open, seen := onPath[t.Target]
			if back[t] = open; !seen {
				visit(t.Target)
			}
		}
		onPath[a] = false
	}
	for _, id := range f.Entries {
		if n := f.byID[id]; n != nil {
			visit(n.Activity)
		}
	}
	return back
}
