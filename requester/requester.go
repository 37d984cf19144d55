// Package requester owns the promise that a WfRequester always hears: each of
// its performers' notifications is delivered at least once, in order per
// process, for as long as it takes.
//
// Notifications are written to an outbox in the transaction that causes them.
// Any number of nodes may run a [Delivery] for the same requester.
package requester

import (
	"cmp"
	"context"
	"fmt"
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

// NotificationOf finds the event with that number in a record. A damaged record is
// that notification's fault, so that it does not hold up the others.
func NotificationOf(record audit.Record, seq int64, subject audit.Subject) Notification {
	events, err := record.DecodeAbout(subject)
	if i := int64(len(events)) - 1 - (record.Head.Seq - seq); i >= 0 && i < int64(len(events)) {
		return Notification{Event: events[i]}
	}
	missing := fmt.Errorf("history of process %s is damaged: event %d is missing", record.ProcessID, seq)
	return Notification{Event: audit.Event{ProcessID: record.ProcessID, Seq: seq}, Damage: cmp.Or(err, missing)}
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
