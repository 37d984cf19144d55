package wfmc

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// ForJoin is the Kind of a [Waiting] that stands for tokens at a join. It has no
// ActivityID, since the activity does not exist until the join fires.
const ForJoin process.WaitKind = "join"

// Waiting is an open activity, and what it waits for.
type Waiting struct {
	activity.Work

	Name  string          `json:"name,omitempty"`
	State lifecycle.State `json:"state"`

	// Definition, Key and Requester say which process this is in; the last two are its root's.
	Definition string `json:"definition"`
	Key        string `json:"key,omitempty"`
	Requester  string `json:"requester,omitempty"`

	// Kind is empty while the activity is suspended, is run by an engine node, or
	// waits for what is within it.
	Kind process.WaitKind `json:"kind,omitempty"`
	// Why says it in plain words.
	Why string `json:"why"`
	// Due is when its retry or its timer falls due.
	Due time.Time `json:"due,omitzero"`

	// Incident says what went wrong.
	Incident string `json:"incident,omitempty"`

	// Exits are the transitions that a skip of an incident may name, if there are several.
	Exits []string `json:"exits,omitempty"`

	// A task is Offered to users and roles, or to anyone, until it has an Assignee.
	Offered  []string `json:"offered,omitempty"`
	Assignee string   `json:"assignee,omitempty"`

	// Outputs are the results that the step is expected to give.
	Outputs []definition.Field `json:"outputs,omitempty"`
	// Choices are the ways out, of which a result names one under "choice".
	Choices []string `json:"choices,omitempty"`

	// Alarms are the timers, messages and signals that it awaits or that can interrupt it.
	Alarms []Alarm `json:"alarms,omitempty"`
}

// Alarm is an armed timer, or a message or signal that is listened for.
type Alarm struct {
	ID   uuid.UUID              `json:"id"`
	Kind definition.TriggerKind `json:"kind"`
	Name string                 `json:"name,omitempty"`
	Key  string                 `json:"key,omitempty"`
	// Due is zero for a timer that counts from when the activity is accepted.
	Due time.Time `json:"due,omitzero"`
	// Effect is empty for what the activity itself awaits.
	Effect definition.Effect `json:"effect,omitempty"`
}

func (a Alarm) String() string {
	switch {
	case a.Kind == definition.OnTimer && a.Due.IsZero():
		return "a timer that starts when the activity is accepted"
	case a.Kind == definition.OnTimer:
		return "a timer due at " + a.Due.Format(time.RFC3339)
	case a.Kind == definition.OnMessage:
		return fmt.Sprintf("message %q with key %q", a.Name, a.Key)
	}
	return fmt.Sprintf("signal %q", a.Name)
}

// Waiting answers "why is this process waiting?": it returns the open activities
// of a process and of its synchronous sub-processes, oldest first, and then the
// joins that lack an input. Given an activity, it starts from that one.
func (e *Engine) Waiting(ctx context.Context, id uuid.UUID) ([]Waiting, error) {
	var found []Waiting
	err := e.request(ctx, id, &request{do: func(t *tree, _ process.Env) error {
		found = []Waiting{}
		top := t.Find(id)
		if top == nil {
			return nil
		}
		open := top.Subtree()
		for _, x := range open {
			if !x.IsProcess() && (!x.Spec().Operator || x.Incident != "" || x.Alarms() != nil) {
				found = append(found, t.waitingOf(x))
			}
		}
		for _, x := range open {
			for _, joining := range x.Joins() {
				found = append(found, t.waitingAt(x, joining))
			}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (t *tree) waitingIn(x *process.Execution, a *definition.Activity) Waiting {
	return Waiting{Name: a.Name, Definition: x.Definition().ID, Key: t.root.Key, Requester: t.root.Requester}
}

func (t *tree) waitingAt(scope *process.Execution, joining process.Joining) Waiting {
	w := t.waitingIn(scope, joining.Join)
	w.ProcessID, w.Activity, w.State, w.Kind = scope.Process().ID(), joining.Join.ID, lifecycle.NotStarted, ForJoin
	from := each(joining.Missing[:min(len(joining.Missing), 20)], func(tr *definition.Transition) string { return fmt.Sprintf("%q", tr.From) })
	w.Why = "its join's input from " + strings.Join(from, ", ")
	return w
}

func (t *tree) waitingOf(x *process.Execution) Waiting {
	w, wait := t.waitingIn(x, x.Spec()), x.Wait()
	w.Work, w.State, w.Kind, w.Incident, w.Outputs = x.Work(), x.State, wait.Kind, x.Incident, x.Outputs()
	w.Offered, w.Assignee, w.Choices = append(w.Offered, x.Offered...), x.Assignee, each(x.Choices(), x.ChoiceLabel)
	if exits := x.Exits(); x.Incident != "" && len(exits) > 1 {
		w.Exits = each(exits, x.ChoiceLabel)
	}
	if wait.Kind == process.ForWork {
		w.Due = timeOf(wait.Due)
	}
	var awaited []string
	for _, armed := range x.Alarms() {
		declared := armed.Alarm()
		alarm := Alarm{ID: armed.ID(), Kind: declared.Kind, Name: declared.Name, Due: timeOf(armed.Due), Effect: declared.Effect}
		if alarm.Kind == definition.OnMessage {
			alarm.Key = messageKey(armed.Armed.Key, t.root)
		}
		if w.Alarms = append(w.Alarms, alarm); alarm.Effect == "" {
			if awaited = append(awaited, alarm.String()); w.Kind == "" && x.State != lifecycle.Suspended {
				w.Kind, w.Due = process.WaitKind(alarm.Kind), alarm.Due
			}
		}
	}
	w.Why = why(x, w.Application, awaited)
	return w
}

func timeOf(micro int64) time.Time {
	if micro == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micro).UTC()
}

func why(x *process.Execution, application string, awaited []string) string {
	switch kind := x.Wait().Kind; {
	case x.Incident != "":
		return "an incident: " + x.Incident
	case x.State == lifecycle.Suspended:
		return "to be resumed"
	case x.Node != "":
		return fmt.Sprintf("application %q, which is running", application)
	case x.Worker != "":
		return fmt.Sprintf("application %q, which worker %q is running", application, x.Worker)
	case kind == process.ForWork && x.Failures > 0:
		return fmt.Sprintf("application %q, to be tried again after %d failed attempts", application, x.Failures)
	case kind == process.ForWork:
		return fmt.Sprintf("a handler or worker for application %q", application)
	case kind == process.ForAssignee:
		return "a person: " + x.Assignee + ", who has the task"
	case kind == process.ForPerson && x.Offered != nil:
		return "a person: " + strings.Join(x.Offered, " or ")
	case kind == process.ForPerson:
		return "a person"
	case awaited != nil:
		return strings.Join(awaited, " or ")
	case x.Phase == process.Entering:
		return fmt.Sprintf("its turn at %q", x.Spec().Mutex)
	case x.Role == process.Loop:
		return "its passes"
	case len(x.Spec().Calls()) > 0:
		return "its sub-process"
	}
	return "the activities within it"
}
