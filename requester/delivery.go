package requester

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/poll"
)

// receiveTimeout ends a receiver's context, so that one call cannot hang for good.
const receiveTimeout = time.Minute

var backoff = activity.RetryPolicy{Delay: time.Second, MaxDelay: time.Minute}

// Delivery carries one requester's notifications from its outbox to a receiver.
type Delivery struct {
	Outbox   Outbox
	Receiver Receiver
	// Width is how many notifications may be with the receiver at once.
	Width int
	// Lease is how long a claim lasts unless it is renewed, and so how long the
	// notifications that a dead node had in hand are delayed.
	Lease  time.Duration
	Pace   *poll.Pace
	Now    func() time.Time
	Logger *slog.Logger
	// Linger, unless it is zero, ends the run when nothing has been due for that long.
	Linger time.Duration

	inFlight map[*audit.Event]bool
	received chan receipt
	renewed  time.Time
}

type receipt struct {
	*Notification
	err error
}

// Run delivers until ctx ends, then waits for the receiver's calls to return.
func (d *Delivery) Run(ctx context.Context) {
	d.inFlight, d.received = map[*audit.Event]bool{}, make(chan receipt, d.Width)
	// What a receiver has done is acknowledged even while stopping.
	keep := context.WithoutCancel(ctx)
	for found, busy := true, time.Now(); d.Pace.Wait(ctx.Done(), found); {
		found = d.settle(keep, ctx.Err() != nil)
		d.renew(keep)
		if found = d.claim(ctx) || found; found || len(d.inFlight) > 0 {
			busy = time.Now()
		} else if d.Linger > 0 && time.Since(busy) > d.Linger {
			break
		}
	}
	for d.settle(keep, true); len(d.inFlight) > 0; d.settle(keep, true) {
		d.Pace.Wait(nil, false)
	}
}

func (d *Delivery) claim(ctx context.Context) bool {
	if len(d.inFlight) == 0 {
		d.renewed = time.Now()
	}
	if len(d.inFlight) == d.Width {
		return false
	}
	now := d.Now()
	claimed, err := d.Outbox.Claim(ctx, d.Width-len(d.inFlight), now, now.Add(d.Lease))
	if ctx.Err() == nil {
		d.warn(err)
	}
	for i := range claimed {
		n := &claimed[i]
		d.inFlight[&n.Event] = true
		go func() {
			r := receipt{Notification: n, err: fmt.Errorf("the receiver did not return")}
			defer func() {
				if cause := recover(); cause != nil {
					r.err = fmt.Errorf("the receiver panicked: %v", cause)
				}
				d.received <- r
				d.Pace.Nudge()
			}()
			r.err = d.deliver(ctx, n)
		}()
	}
	return len(claimed) > 0
}

func (d *Delivery) deliver(ctx context.Context, n *Notification) error {
	if n.Damage != nil {
		return n.Damage
	}
	ctx, cancel := context.WithTimeout(ctx, receiveTimeout)
	defer cancel()
	return d.Receiver(ctx, n.Event)
}

// settle records how the finished calls went. If that fails, the claims run out
// and the notifications come again.
func (d *Delivery) settle(ctx context.Context, stopping bool) bool {
	var done []*audit.Event
	finished := len(d.received)
	for range finished {
		r := <-d.received
		delete(d.inFlight, &r.Event)
		switch {
		case r.err == nil:
			done = append(done, &r.Event)
		case stopping:
			d.warn(d.Outbox.Postpone(ctx, []*audit.Event{&r.Event}, d.Now(), ""))
		default:
			failure, wait := cmp.Or(data.CleanText(fmt.Sprintf("%.2000s", r.err)), "an error with no text"), backoff.Backoff(r.Failures+1)
			d.Logger.Warn("a notification was not received", "event", r.Event.ID, "retry_in", wait, "error", r.err)
			d.warn(d.Outbox.Postpone(ctx, []*audit.Event{&r.Event}, d.Now().Add(wait), failure))
		}
	}
	if len(done) > 0 {
		_, err := d.Outbox.Acknowledge(ctx, done)
		d.warn(err)
	}
	return finished > 0
}

func (d *Delivery) renew(ctx context.Context) {
	if len(d.inFlight) > 0 && time.Since(d.renewed) > d.Lease/3 {
		d.renewed = time.Now()
		d.warn(d.Outbox.Postpone(ctx, slices.Collect(maps.Keys(d.inFlight)), d.Now().Add(d.Lease), ""))
	}
}

func (d *Delivery) warn(err error) {
	if err != nil {
		d.Logger.Warn("the outbox cannot be reached", "error", err)
	}
}
