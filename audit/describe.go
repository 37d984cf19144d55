package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/lifecycle"
)

// Describe says in a few words what the event records.
func (e *Event) Describe() string {
	var text string
	switch e.Type {
	case ProcessCreated:
		text = fmt.Sprintf("created from version %d", e.Version)
	case ProcessStateChanged, ActivityStateChanged:
		text = describeMove(e)
	case LoopStateChanged:
		text = "loop " + describeMove(e)
	case Triggered:
		text = "triggered by its " + e.Message
	case ActivityAssignmentChanged:
		text = "goes to " + cmp.Or(e.NewResource, "anyone")
	case ProcessContextChanged:
		text = "set " + e.NewData.Brief()
	case ActivityContextChanged:
		text = "given " + e.NewData.Brief()
	case ActivityResultChanged:
		text = "returned " + e.NewData.Brief()
	case ActivityAttemptFailed:
		text = strings.TrimSpace("failed "+e.Exception) + ": " + e.Message
	case IncidentOpened:
		text = "incident: " + e.Message
	case BranchEnded:
		text = "no condition is true, so the branch ends"
	case IncidentClosed:
		text = "incident closed"
	case OperatorStateChanged:
		text = describeMove(e)
	case ActivityAttemptStarted:
		text = fmt.Sprintf("attempt %d started", e.Attempt)
	case ProcessRequesterChanged:
		text = "handed from " + e.OldResource + " to " + e.NewResource
	default:
		if text = string(e.Type); e.Origin != uuid.Nil {
			text += " " + e.Origin.String()
		}
		text = strings.TrimSpace(text + " " + cmp.Or(e.NewData.Brief(), e.OldData.Brief()))
	}
	if e.Erased != (Hash{}) {
		text += " (erased)"
	}
	if e.Reason != "" {
		text += fmt.Sprintf(", because %q", e.Reason)
	}
	return text
}

func describeMove(e *Event) string {
	switch {
	case e.OldState == lifecycle.Suspended && !e.NewState.Closed():
		return "resumed"
	case e.NewState == lifecycle.NotStarted:
		return "ready"
	case e.NewState == lifecycle.Running:
		return "started"
	case len(e.Result) > 0:
		return "completed with " + e.Result.Brief()
	case len(e.Transitions) > 0:
		return e.NewState.Short() + ", taking " + strings.Join(e.Transitions, ", ")
	}
	return e.NewState.Short()
}
