package wfmc

import (
	"context"
	"time"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Observer has optional hooks for metrics. They are called from many goroutines,
// and must be quick. What is done in a caller's transaction is not reported.
type Observer struct {
	// Committed is called for each group of commits that is written or fails.
	Committed        func(size int, took time.Duration, err error)
	ProcessesCreated func(n int)
	ProcessClosed    func(state lifecycle.State)
	// AttemptEnded is called for each run of a handler on this node.
	AttemptEnded  func(application string, took time.Duration, err error)
	TimerFired    func(late time.Duration)
	WebhookPosted func(requester string, err error)
}

func (o *Observer) committed(size int, began time.Time, err error) {
	if o.Committed != nil {
		o.Committed(size, time.Since(began), err)
	}
}

func (o *Observer) processesCreated(n int) {
	if o.ProcessesCreated != nil && n > 0 {
		o.ProcessesCreated(n)
	}
}

func (o *Observer) processClosed(state lifecycle.State) {
	if o.ProcessClosed != nil {
		o.ProcessClosed(state)
	}
}

func (o *Observer) attemptEnded(a *attempt, err error) {
	if o.AttemptEnded != nil {
		o.AttemptEnded(a.work.Application, time.Since(a.began), err)
	}
}

func (o *Observer) timerFired(late time.Duration) {
	if o.TimerFired != nil {
		o.TimerFired(late)
	}
}

func (o *Observer) webhookPosted(requester string, err error) {
	if o.WebhookPosted != nil {
		o.WebhookPosted(requester, err)
	}
}

// Status is how the whole engine is doing, on all its nodes.
type Status struct {
	Nodes int `json:"nodes"`

	// Backlogs has the work that is due and unclaimed, by application; the timers
	// that are due and have not fired; and the open incidents.
	Backlogs []Backlog `json:"backlogs"`

	// SnapshotAge is that of the oldest open transaction in the database that the
	// engine's role may see. While it lasts, the queues cannot be vacuumed.
	SnapshotAge time.Duration `json:"snapshot_age_ns"`
}

// Backlog is what waits in one queue.
type Backlog struct {
	Kind process.WaitKind `json:"kind"`
	Name string           `json:"name,omitempty"`
	// Count stops at 100,000.
	Count int `json:"count"`
	// Age is how long the oldest has been due.
	Age time.Duration `json:"age_ns"`
}

// Status returns the figures to watch and alert on.
func (e *Engine) Status(ctx context.Context) (Status, error) {
	queues, err := e.store.Queues(ctx, process.ForWork)
	if err != nil {
		return Status{}, unavailable(err)
	}
	now := e.node.now()
	stored, err := e.store.Status(ctx, append(queues, sql.Queue{Kind: process.ForTimer}, sql.Queue{Kind: process.ForIncident}), now, 100_000)
	status := Status{Nodes: stored.Nodes, SnapshotAge: stored.SnapshotAge, Backlogs: []Backlog{}}
	for _, b := range stored.Backlogs {
		status.Backlogs = append(status.Backlogs, Backlog{Kind: process.WaitKind(b.Kind), Name: b.Name, Count: b.Count, Age: now.Sub(b.Oldest)})
	}
	return status, unavailable(err)
}

// Ready returns nil if this node takes work and reaches the database.
func (e *Engine) Ready(ctx context.Context) error {
	if e.node.taking.Err() != nil {
		return errClosed
	}
	_, err := e.view(ctx)
	return err
}
