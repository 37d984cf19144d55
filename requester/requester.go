// Package requester owns the promise that a WfRequester always hears: each of
// its performers' notifications is delivered at least once, in order per
// process, for as long as it takes.
//
// Notifications are written to an outbox in the transaction that causes them.
// Any number of nodes may run a [Delivery] for the same requester.
package requester

import (
	"context"
	"time"

	"github.com/wfmc-go/engine/audit"
)

// Receiver is told of an event. If it returns an error or panics, the event
// comes again later, and the process's later events wait behind it. It is called
// for several processes at once, and may see an event twice.
type Receiver func(ctx context.Context, event audit.Event) error

// Notification is an event that a requester has yet to acknowledge.
type Notification struct {
	Event     audit.Event
	Failures  int
	LastError string
	// Damage is set if the event could not be read from history.
	Damage error
}

// Outbox holds one requester's notifications.
type Outbox interface {
	// Claim takes due notifications, only the oldest of each process, and hides
	// them from other claims until the given time.
	Claim(ctx context.Context, limit int, now, until time.Time) ([]Notification, error)
	// Acknowledge removes notifications, and returns how many were still there.
	Acknowledge(ctx context.Context, events []*audit.Event) (int64, error)
	// Postpone hides notifications until the given time. A failure that is not
	// empty is counted and kept.
	Postpone(ctx context.Context, events []*audit.Event, until time.Time, failure string) error
}
