package cli

import (
	"context"
	"strconv"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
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
	p.linef("%3d  %s  %-10s %-26s %s", e.Seq, e.Time.Local().Format("15:04:05.000"), e.Actor, subject, e.Describe())
}
