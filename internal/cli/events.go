package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// historyAfter returns all of a process's events that follow number seq.
func historyAfter(ctx context.Context, engine *wfmc.Engine, id uuid.UUID, seq int64) ([]audit.Event, error) {
	var events []audit.Event
	for page := (wfmc.Page{After: strconv.FormatInt(seq, 10), Limit: 1000}); page.After != ""; {
		list, err := engine.History(ctx, id, page)
		if err != nil {
			return nil, err
		}
		events, page.After = append(events, list.Items...), list.Next
	}
	return events, nil
}

// event prints a line of history.
func (p printer) event(e *audit.Event) {
	subject := "process " + e.Definition
	if e.Activity != "" {
		subject = "  " + e.Activity
	}
	p.linef("%3d  %s  %-10s %-26s %s", e.Seq, e.Time.Local().Format("15:04:05.000"), e.Actor, subject, describe(e))
}

// describe says in a few words what an event records.
func describe(e *audit.Event) string {
	var text string
	switch e.Type {
	case audit.ProcessCreated:
		text = fmt.Sprintf("created from version %d", e.Version)
	case audit.ProcessStateChanged, audit.ActivityStateChanged:
		text = describeMove(e)
	case audit.LoopStateChanged:
		text = "loop " + describeMove(e)
	case audit.Triggered:
		text = "triggered by its " + e.Message
	case audit.ActivityAssignmentChanged:
		text = "goes to " + cmp.Or(e.NewResource, "anyone")
	case audit.ProcessContextChanged:
		text = "set " + pairs(e.NewData)
	case audit.ActivityContextChanged:
		text = "given " + pairs(e.NewData)
	case audit.ActivityResultChanged:
		text = "returned " + pairs(e.NewData)
	case audit.ActivityAttemptFailed:
		text = strings.TrimSpace("failed "+e.Exception) + ": " + e.Message
	case audit.IncidentOpened:
		text = "incident: " + e.Message
	case audit.BranchEnded:
		text = "no condition is true, so the branch ends"
	default:
		if text = string(e.Type); e.ProcessID == audit.System {
			text = strings.Join(slices.DeleteFunc([]string{text, either(e.Origin == uuid.Nil, "", e.Origin.String()), pairs(e.NewData)},
				func(part string) bool { return part == "" }), " ")
		}
	}
	if e.Erased != (audit.Hash{}) {
		text = strings.TrimRight(text, ": ") + " (details erased)"
	}
	if e.Reason != "" {
		text += fmt.Sprintf(", because %q", e.Reason)
	}
	return text
}

func describeMove(e *audit.Event) string {
	switch {
	case e.OldState == lifecycle.Suspended && !e.NewState.Closed():
		return "resumed"
	case e.NewState == lifecycle.NotStarted:
		return "ready"
	case e.NewState == lifecycle.Running:
		return "started"
	case len(e.Result) > 0:
		return "completed with " + pairs(e.Result)
	case len(e.Transitions) > 0:
		return e.NewState.Short() + ", taking " + strings.Join(e.Transitions, ", ")
	}
	return e.NewState.Short()
}
