package wfmc

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

// Waiting is an open activity, and what it waits for.
type Waiting struct {
	activity.Work

	Name  string          `json:"name,omitempty"`
	State lifecycle.State `json:"state"`

	// Kind is empty while the activity is suspended, is being run, or waits for
	// a sub-process.
	Kind process.WaitKind `json:"kind,omitempty"`
	// Why says it in plain words.
	Why string    `json:"why"`
	Due time.Time `json:"due,omitzero"`

	// Incident says what went wrong.
	Incident string `json:"incident,omitempty"`

	// Outputs are the results that the step is expected to give.
	Outputs []definition.Field `json:"outputs,omitempty"`
	// Choices are the ways out, of which a result names one under "choice".
	Choices []string `json:"choices,omitempty"`
}

// Waiting returns the open activities of a process and of its synchronous
// sub-processes, oldest first. Given an activity, it starts from that one.
func (e *Engine) Waiting(ctx context.Context, id uuid.UUID) ([]Waiting, error) {
	var found []Waiting
	err := e.request(ctx, id, &request{do: func(t *tree, _ process.Env) error {
		found = []Waiting{}
		top := t.Find(id)
		if top == nil {
			return nil
		}
		for _, x := range top.Subtree() {
			if !x.IsProcess() {
				found = append(found, waitingOf(x))
			}
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func waitingOf(x *process.Execution) Waiting {
	wait := x.Wait()
	w := Waiting{Work: x.Work(), Name: x.Spec().Name, State: x.State, Kind: wait.Kind, Incident: x.Incident, Outputs: x.Outputs()}
	if wait.Due != 0 {
		w.Due = time.UnixMicro(wait.Due).UTC()
	}
	for _, tr := range x.Choices() {
		w.Choices = append(w.Choices, x.ChoiceLabel(tr))
	}
	switch {
	case x.Incident != "":
		w.Why = "an incident: " + x.Incident
	case x.State == lifecycle.Suspended:
		w.Why = "to be resumed"
	case x.Node != "":
		w.Why = fmt.Sprintf("application %q, which is running", w.Application)
	case wait.Kind == process.ForWork && x.Failures > 0:
		w.Why = fmt.Sprintf("application %q, to be tried again after %d failed attempts", w.Application, x.Failures)
	case wait.Kind == process.ForWork:
		w.Why = fmt.Sprintf("a handler or worker for application %q", w.Application)
	case wait.Kind == process.ForPerson:
		w.Why = "a person"
	default:
		w.Why = "its sub-process"
	}
	return w
}
