package wfmc

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/outbound"
	"github.com/wfmc-go/engine/requester"
	"github.com/wfmc-go/engine/sql"
)

// RequesterStatus is a requester, and how far behind it is.
type RequesterStatus struct {
	Name string `json:"name"`
	// WebhookURL is without its user and query, which may be secret.
	WebhookURL string    `json:"webhook_url,omitempty"`
	CreatedAt  time.Time `json:"created_at"`

	// Backlog counts the events that it has not acknowledged, of which Failing
	// have been tried in vain. Both stop at 100,000.
	Backlog   int       `json:"backlog"`
	Failing   int       `json:"failing"`
	Oldest    time.Time `json:"oldest,omitzero"`
	LastError string    `json:"last_error,omitempty"`
}

func requesterStatusOf(row sql.RequesterRow) RequesterStatus {
	return RequesterStatus{
		Name: row.Name, WebhookURL: outbound.Redacted(row.WebhookURL), CreatedAt: row.CreatedAt.UTC(),
		Backlog: row.Backlog, Failing: row.Failing, Oldest: orZero(row.Oldest), LastError: row.LastError,
	}
}

func orZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}

// Requesters lists the requesters by name.
func (e *Engine) Requesters(ctx context.Context, page Page) (List[RequesterStatus], error) {
	if checkText("cursor", page.After, maxName) != nil {
		return List[RequesterStatus]{}, page.badCursor()
	}
	rows, err := e.store.Requesters(ctx, "", page.After, page.limit()+1)
	return listOf(each(rows, requesterStatusOf), page, func(r RequesterStatus) string { return r.Name }), unavailable(err)
}

// Status returns the requester's webhook and backlog.
func (r *Requester) Status(ctx context.Context) (RequesterStatus, error) {
	rows, err := r.engine.store.Requesters(ctx, r.name, "", 1)
	if len(rows) == 0 {
		return RequesterStatus{}, unavailable(err)
	}
	return requesterStatusOf(rows[0]), nil
}

// Notification is an event that a requester has not acknowledged.
type Notification struct {
	audit.Event
	Failures  int    `json:"failures,omitempty"`
	LastError string `json:"last_error,omitempty"`
}

// Pull returns up to limit of the requester's notifications, in order per
// process, waiting for one if there is none. Each comes again until it is given
// to [Requester.Acknowledge], so one puller at a time should act on them.
func (r *Requester) Pull(ctx context.Context, limit int, wait time.Duration) ([]Notification, error) {
	return longPoll(ctx, r.engine.node, wait, []topic{{requester: r.name}}, func() ([]Notification, error) {
		pending, err := r.engine.store.Outbox(r.name).Pending(ctx, Page{Limit: limit}.limit())
		return each(pending, func(n requester.Notification) Notification {
			if n.Damage != nil {
				n.Event.ID, n.LastError = audit.EventID(n.Event.ProcessID, n.Event.Seq), n.Damage.Error()
			}
			return Notification{Event: n.Event, Failures: n.Failures, LastError: n.LastError}
		}), unavailable(err)
	})
}

// Acknowledge takes events off the requester's backlog, by their ids. To do so
// twice is harmless. An event of another's process is [ErrInvalidPerformer], and
// then none is acknowledged.
func (r *Requester) Acknowledge(ctx context.Context, eventIDs ...string) error {
	events, processes := make([]*audit.Event, len(eventIDs)), make([]uuid.UUID, len(eventIDs))
	for i, id := range eventIDs {
		process, seq, ok := audit.ParseEventID(id)
		if !ok {
			return ErrInvalidData.Errorf("%.100q is not the id of an event", id)
		}
		events[i], processes[i] = &audit.Event{ProcessID: process, Seq: seq}, process
	}
	strangers, err := r.engine.store.NotPerformers(ctx, r.name, processes)
	if len(strangers) > 0 {
		return r.errStranger(strangers[0])
	}
	if err == nil {
		_, err = r.engine.store.Outbox(r.name).Acknowledge(ctx, events)
	}
	return unavailable(err)
}

func (r *Requester) errStranger(process uuid.UUID) error {
	return ErrInvalidPerformer.Errorf("process %s is not a performer of requester %q", process, r.name)
}

// RetryNow ends the back-off of the notifications that have failed, and returns
// how many are due again.
func (r *Requester) RetryNow(ctx context.Context) (int, error) {
	n := r.engine.node
	hastened, err := r.engine.store.Outbox(r.name).Hasten(ctx, n.now())
	n.nudgeRequester(r.name)
	return int(hastened), unavailable(err)
}

// Resend queues all of a performer's notifications again, those that were
// acknowledged too, with the same ids. It returns how many.
func (r *Requester) Resend(ctx context.Context, process uuid.UUID) (int, error) {
	e := r.engine
	info, events, err := e.history(ctx, process, 0)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	} else if info.Requester != r.name {
		return 0, r.errStranger(process)
	}
	var seqs []int64
	for event, err := range events {
		if err != nil {
			return 0, err
		}
		if event.Notifies() {
			seqs = append(seqs, event.Seq)
		}
	}
	err = e.store.Repeat(ctx, process, seqs, e.node.now())
	e.node.nudgeRequester(r.name)
	return len(seqs), unavailable(err)
}

// Undelivered returns how many of a root process's notifications its requester
// has yet to acknowledge, and why the oldest last failed.
func (e *Engine) Undelivered(ctx context.Context, process uuid.UUID) (n int, lastError string, err error) {
	n, lastError, err = e.store.Undelivered(ctx, process)
	return n, lastError, unavailable(err)
}

func (n *node) nudgeRequester(name string) {
	if !n.listeners.nudge(topic{requester: name}) {
		n.webhookPace.Nudge()
	}
}
