package wfmc

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// What a tree does beyond itself is a step like any other, run by a built-in
// handler. The step's idempotency key keeps a repeat from having an effect.
var builtIn = &HandlerOptions{Retry: activity.RetryPolicy{Attempts: 20, MaxDelay: time.Minute}}

var byEngine = process.By{Actor: audit.Engine}

// spawn starts an asynchronous sub-process. It has no requester: no one waits for it.
func (e *Engine) spawn(ctx context.Context, s process.Spawning) (struct{}, error) {
	work := activity.FromContext(ctx)
	def, err := e.node.library(ctx, e.store).BySerial(s.Serial)
	if err == nil {
		create := process.Create{Definition: def, Context: s.Context, Origin: work.ActivityID, Depth: s.Depth}
		_, err = e.createOnce(ctx, work.IdempotencyKey(), root{Create: create, by: byEngine})
	}
	return struct{}{}, err
}

func (e *Engine) send(ctx context.Context, s process.Sending) (struct{}, error) {
	work := activity.FromContext(ctx)
	sender, err := e.info(ctx, ids.Root(work.ProcessID))
	switch {
	case err != nil:
	case s.Kind == definition.OnSignal:
		_, err = e.signal(ctx, Signal{Name: s.Name, ID: work.IdempotencyKey(), Requester: sender.Requester}, s.Data, byEngine)
	default:
		m := Message{Name: s.Name, Key: s.Key, ID: work.IdempotencyKey(), sender: sender.ID}
		if m.Key == "" {
			// A start key is unique only among one requester's.
			m.Key, m.Requester = messageKey("", sender), sender.Requester
		}
		_, err = e.sendMessage(ctx, m, s.Data, byEngine)
	}
	if errors.Is(err, ErrInvalidData) {
		err = activity.Permanent(err)
	}
	return struct{}{}, err
}

// startEvents returns the rows by which a definition's start events are found.
func startEvents(p *definition.Process, now time.Time) (rows []sql.StartEventRow) {
	for i, start := range p.Starts {
		row := sql.StartEventRow{ID: ids.New(now), Place: i, Kind: start.Kind, Name: start.Name}
		if start.Kind == definition.OnTimer {
			// A date that has passed starts nothing.
			row.Due = nextStart(p, start.Timer, now, now)
		}
		rows = append(rows, row)
	}
	return rows
}

// nextStart returns a timer's next time after the last, or nil. Turns that were
// missed while no node ran are left out.
func nextStart(p *definition.Process, timer *definition.Timer, last, now time.Time) *time.Time {
	initial := data.Values{}
	for _, field := range p.Fields {
		if !field.Initial.IsZero() {
			initial[field.Name] = field.Initial
		}
	}
	for _, from := range []time.Time{last, now} {
		if due, err := timer.Due(from, initial); err == nil && due.After(now) {
			return &due
		}
	}
	return nil
}

// startByEvent starts a process at a start event, once for each cause. Of the
// event's data, it takes what the process has variables for.
func (e *Engine) startByEvent(ctx context.Context, event sql.StartEventRow, cause string, r root) (uuid.UUID, error) {
	def, err := e.node.library(ctx, e.store).BySerial(event.Serial)
	if err != nil {
		return uuid.Nil, err
	}
	r.Definition, r.entry, r.Context = def, def.Starts[event.Place].Activity, maps.Clone(r.Context)
	maps.DeleteFunc(r.Context, func(name string, _ data.Value) bool { return !def.OpenData && def.Field(name) == nil })
	return e.createOnce(ctx, cause, r)
}

func (n *node) startOnTime(ctx context.Context, id uuid.UUID) error {
	return n.store.Writing(ctx, func(store sql.Store) error {
		now := n.now()
		event, due, err := store.DueStart(ctx, id, now)
		if !due {
			return err
		}
		def, err := n.library(ctx, store).BySerial(event.Serial)
		if err == nil && event.Enabled {
			_, err = n.engine(store).startByEvent(ctx, event, id.String()+strconv.Itoa(event.Fired), root{by: byEngine})
		}
		if err != nil {
			return err
		}
		timer, last := def.Starts[event.Place].Timer, *event.Due
		if event.Fired, event.Due = event.Fired+1, nil; timer.Repeats < 0 || event.Fired <= timer.Repeats {
			event.Due = nextStart(def, timer, last, now)
		}
		return store.AdvanceStart(ctx, event)
	})
}
