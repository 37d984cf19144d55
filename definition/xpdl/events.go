package xpdl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wfmc-go/engine/definition"
)

// cancelled is the exception by which a cancel end event leaves its transaction.
const cancelled = "wfmc:cancel"

// cause is one trigger or result of an event.
type cause struct {
	kind   string   // in upper case, such as TIMER
	detail *element // nil if the event gives only the kind
}

var causeKinds = strings.NewReplacer("Trigger", "", "Result", "", "Intermediate", "")

// causes lists what an event catches or throws. A plain event has none.
func (r *reader) causes(event *element) (causes []cause) {
	stated := event.word("Trigger", "Result")
	var gather func(*element)
	gather = func(parent *element) {
		for _, e := range parent.all("*") {
			switch kind := strings.ToUpper(causeKinds.Replace(e.name())); {
			case kind == strings.ToUpper(e.name()):
			case kind == "MULTIPLE":
				gather(e)
			case stated == "" || stated == "MULTIPLE" || stated == kind:
				causes = append(causes, cause{kind, e})
			}
		}
	}
	gather(event)
	if causes == nil && stated != "" && stated != "NONE" {
		return []cause{{kind: stated}}
	}
	return causes
}

// event returns the steps of a start, end or intermediate event. Links and
// boundary events have none, since they are edges.
func (r *reader) event(n *node, event *element) (steps []definition.Step) {
	switch {
	case event.name() == "StartEvent":
		n.Symbol = definition.StartSymbol
		for _, c := range r.causes(event) {
			n.starts = append(n.starts, r.trigger(n, event, c)...)
		}
		return nil
	case event.name() == "EndEvent":
		n.Symbol = definition.EndSymbol
	case event.attr("Target") != "":
		n.Symbol, n.attached = definition.BoundarySymbol, true
		return nil
	default:
		n.Symbol = definition.IntermediateSymbol
		if event.flag("IsAttached") {
			r.errorf(event, "set Target to the id of that activity", "event %q is attached, and does not say to what", n.ID)
		}
	}
	await := definition.Step{Kind: definition.Await}
	var last []definition.Step // nothing can follow an exception
	for _, c := range r.causes(event) {
		throws := n.Symbol == definition.EndSymbol || c.detail.word("CatchThrow") == "THROW" || event.find("*").word("CatchThrow") == "THROW"
		switch {
		case c.kind == "LINK":
		case c.kind == "TERMINATE":
			steps = append(steps, definition.Step{Kind: definition.Withdraw})
		case c.kind == "ERROR":
			last = []definition.Step{{Kind: definition.Raise, Name: cmp.Or(c.detail.attr("ErrorCode"), "error")}}
		case c.kind == "CANCEL" && throws:
			last = []definition.Step{{Kind: definition.Withdraw}, {Kind: definition.Compensate}, {Kind: definition.Raise, Name: cancelled}}
		case c.kind == "COMPENSATION":
			steps = append(steps, definition.Step{Kind: definition.Compensate, Targets: list(c.detail.attr("ActivityId"))})
		case throws && (c.kind == "MESSAGE" || c.kind == "SIGNAL"):
			steps = append(steps, definition.Step{Kind: definition.Send, Triggers: r.trigger(n, event, c), Parameters: r.payload(c, definition.In)})
		default:
			await.Triggers = append(await.Triggers, r.trigger(n, event, c)...)
			await.Parameters = append(await.Parameters, r.payload(c, definition.Out)...)
		}
	}
	if await.Triggers != nil {
		steps = append(steps, await)
	}
	return append(steps, last...)
}

// trigger reads a timer, a message or a signal. After a problem it returns none.
func (r *reader) trigger(n *node, event *element, c cause) []definition.Trigger {
	switch c.kind {
	case "MESSAGE":
		message := c.detail.find("Message")
		name := cmp.Or(message.attr("Name"), r.doc.messages[n.ID], message.attr("Id"), message.text(), n.Name, n.ID)
		trigger := definition.Trigger{Kind: definition.OnMessage, Name: name}
		if x := n.element.extension("wfmc:Key"); x != nil {
			trigger.Key = r.compile(x, x.value())
		}
		return []definition.Trigger{trigger}
	case "SIGNAL":
		return []definition.Trigger{{Kind: definition.OnSignal, Name: cmp.Or(c.detail.attr("Name"), n.Name, n.ID)}}
	case "TIMER":
		if timer := r.eventTimer(n, cmp.Or(c.detail, event)); timer != nil {
			return []definition.Trigger{{Kind: definition.OnTimer, Timer: timer}}
		}
	default:
		r.unsupported(event, event.name()+" "+quote(cmp.Or(event.attr("Trigger", "Result"), c.detail.name())),
			"use a timer, a message or a signal, and say which")
	}
	return nil
}

// payload reads the data that a message carries.
func (r *reader) payload(c cause, mode definition.Mode) []definition.Parameter {
	parameters := r.actuals(c.detail.find("Message"))
	nameAfterVariables(parameters, mode)
	for i := range parameters {
		parameters[i].Mode = mode
	}
	return parameters
}

// messageTask reads a send or a receive task.
func (r *reader) messageTask(n *node, task *element) []definition.Step {
	c := cause{"MESSAGE", task}
	triggers := r.trigger(n, task, c)
	switch {
	case task.name() == "TaskSend":
		return []definition.Step{{Kind: definition.Send, Triggers: triggers, Parameters: r.payload(c, definition.In)}}
	case task.flag("Instantiate"):
		n.starts = triggers
		return nil
	}
	return []definition.Step{{Kind: definition.Await, Triggers: triggers, Parameters: r.payload(c, definition.Out)}}
}

// boundaries leads from each host to the events that are attached to it.
func (r *reader) boundaries(f *flow) {
	undoing := map[string]*node{} // hosts, by their compensation event
	var catchAll []*node
	for _, n := range f.nodes {
		if n.Symbol != definition.BoundarySymbol {
			continue
		}
		event := n.element.find("Event", "*")
		host, causes := f.byID[event.attr("Target")], r.causes(event)
		if host == nil || causes == nil {
			r.errorf(event, "give it a trigger, and the id of an activity beside it as Target",
				"boundary event %q has no trigger, or is attached to an unknown activity", n.ID)
			continue
		}
		effect := definition.Interrupts
		if event.word("Interrupting") == "FALSE" || event.word("Interrupting") == "0" {
			effect = definition.Branches
		}
		catch := func(kind definition.TransitionKind, exception string) {
			t := f.connect(host.ID, n.ID, event)
			t.Kind, t.Exception = kind, exception
			if len(causes) > 1 {
				t.ID += ":" + exception
			}
		}
		alarms := len(host.Alarms)
		for _, c := range causes {
			switch code := c.detail.attr("ErrorCode"); {
			case c.kind == "COMPENSATION":
				undoing[n.ID] = host
			case c.kind == "CANCEL":
				catch(definition.OnException, cancelled)
			case c.kind == "ERROR" && code == "":
				catchAll = append(catchAll, n)
			case c.kind == "ERROR":
				catch(definition.OnException, code)
			default:
				for _, trigger := range r.trigger(n, event, c) {
					host.Alarms = append(host.Alarms, definition.Alarm{Trigger: trigger, Effect: effect, Exception: "boundary:" + n.ID, Line: event.line})
				}
			}
		}
		if len(host.Alarms) > alarms {
			catch(definition.OnAlarm, "boundary:"+n.ID)
		}
	}
	// The first match is taken, so those that catch any error come last.
	for _, n := range catchAll {
		f.connect(n.element.find("Event", "*").attr("Target"), n.ID, n.element).Kind = definition.OnException
	}
	r.compensations(f, undoing)
}

// compensations gives each host the handler that its compensation event points
// to. The event itself never holds a token, so it leaves the graph.
func (r *reader) compensations(f *flow, hosts map[string]*node) {
	drawn := map[string]string{}
	f.Transitions = slices.DeleteFunc(f.Transitions, func(t *definition.Transition) bool {
		if hosts[t.From] != nil {
			drawn[t.From] = t.To
		}
		return hosts[t.From] != nil
	})
	for _, n := range f.nodes {
		if hosts[n.ID] == nil {
			continue
		}
		ends := append(slices.Clip(r.doc.associated[n.ID]), drawn[n.ID], n.element.find("Event", "*", "*").attr("ActivityId"))
		i := slices.IndexFunc(ends, func(id string) bool { return f.byID[id] != nil && f.byID[id] != hosts[n.ID] })
		if i < 0 {
			r.errorf(n.element, "draw an association from it to the activity that undoes the work", "compensation event %q has no handler", n.ID)
			continue
		}
		hosts[n.ID].Compensation, f.byID[ends[i]].attached = ends[i], true
	}
	f.Activities = slices.DeleteFunc(f.Activities, func(a *definition.Activity) bool { return hosts[a.ID] != nil })
}

// links joins each throwing link event to the catching one of its name.
func (r *reader) links(f *flow) {
	leaves := map[string]bool{}
	for _, t := range f.Transitions {
		leaves[t.From] = true
	}
	var throwers []*node
	names, catchers := map[*node]string{}, map[string]*node{}
	for _, n := range f.nodes {
		for _, c := range r.causes(n.element.find("Event", "*")) {
			if c.kind != "LINK" || n.Symbol == definition.StartSymbol {
				continue
			}
			names[n] = cmp.Or(c.detail.attr("Name", "LinkId"), n.Name)
			switch {
			case c.detail.word("CatchThrow") == "THROW" || !leaves[n.ID] && c.detail.word("CatchThrow") != "CATCH":
				throwers = append(throwers, n)
			case catchers[names[n]] != nil && names[n] != "":
				r.errorf(n.element, "give each catching link its own name", "more than one event catches link %q", names[n])
			default:
				catchers[names[n]], n.attached = n, true
			}
		}
	}
	for _, n := range throwers {
		// TIBCO names the catching event by its id.
		if target := cmp.Or(catchers[names[n]], f.byID[names[n]]); target != nil {
			f.connect(n.ID, target.ID, n.element)
		} else {
			r.errorf(n.element, "add a catching link event of that name to the same flow", "nothing catches link %q", names[n])
		}
	}
}
