package requester_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/requester"
)

// distantOutbox has an endless backlog, and takes a while to record a failure.
type distantOutbox struct {
	claimed atomic.Int64
	// firstUntil is the end of the claim on the first notification.
	firstUntil atomic.Int64
}

func (o *distantOutbox) Claim(_ context.Context, limit int, _, until time.Time) (claimed []requester.Notification, _ error) {
	o.firstUntil.CompareAndSwap(0, until.UnixNano())
	for range limit {
		claimed = append(claimed, requester.Notification{Event: audit.Event{Seq: o.claimed.Add(1)}})
	}
	return claimed, nil
}

func (o *distantOutbox) Acknowledge(context.Context, []*audit.Event) (int64, error) { return 0, nil }

func (o *distantOutbox) Postpone(_ context.Context, events []*audit.Event, until time.Time, _ string) error {
	time.Sleep(50 * time.Millisecond)
	for _, event := range events {
		if event.Seq == 1 {
			o.firstUntil.Store(until.UnixNano())
		}
	}
	return nil
}

func TestASlowCallKeepsItsClaimWhileOthersFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		outbox := new(distantOutbox)
		d := &requester.Delivery{
			Outbox: outbox, Width: 16, Lease: 10 * time.Second, Pace: poll.New(), Now: time.Now, Logger: slog.New(slog.DiscardHandler),
			Receiver: func(_ context.Context, event audit.Event) error {
				if event.Seq == 1 {
					defer stop()
					time.Sleep(30 * time.Second)
					if late := time.Since(time.Unix(0, outbox.firstUntil.Load())); late > 0 {
						t.Errorf("the claim ran out %s ago", late)
					}
				}
				return errors.New("down")
			},
		}
		d.Run(ctx)
	})
}
