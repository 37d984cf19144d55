package requester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/crew"
	"github.com/wfmc-go/engine/internal/lazy"
	"github.com/wfmc-go/engine/internal/poll"
)

const (
	// receiveTimeout ends a receiver's context, so that one call cannot hang for good.
	receiveTimeout = time.Minute
	// gathering is how long acknowledgements that nothing waits for are gathered.
	gathering = 10 * time.Millisecond
	// parting is how long a stop waits for a claim that is under way. Cut short, the
	// claim might hide notifications that no one gives back until its lease ends.
	parting = 3 * time.Second
)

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

	// A claimed notification is queued, then with the receiver, then a receipt.
	mu       sync.Mutex
	queued   []*parcel
	out      map[*parcel]bool
	receipts []*parcel
	// unsettled counts the receipts, with those that are being settled. It is bounded,
	// since no claim is renewed meanwhile.
	unsettled int
	// running is the context of Run, and roomy is when a claim last found half the places free.
	running context.Context
	roomy   time.Time
	wake    chan struct{}
	crew    crew.Crew
}

type parcel struct {
	Notification
	delivery *Delivery
	handed   bool
	err      error
}

// Run delivers until ctx ends, then waits for the receiver's calls to return.
func (d *Delivery) Run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	d.locked(func() { d.running, d.out, d.wake = ctx, map[*parcel]bool{}, make(chan struct{}, 1) })
	claiming, cutShort := context.WithCancel(context.WithoutCancel(ctx))
	defer cutShort()
	context.AfterFunc(ctx, func() { time.AfterFunc(parting, cutShort) })
	var keeper sync.WaitGroup
	keeper.Go(func() { d.keep(ctx) })
	for found, busy := true, time.Now(); d.Pace.Wait(ctx.Done(), found); {
		var held int
		if found, held = d.claim(claiming); found || held > 0 {
			busy = time.Now()
		} else if d.Linger > 0 && time.Since(busy) > d.Linger {
			break
		}
	}
	stop()
	keeper.Wait()
	d.crew.Retire()
}

func (d *Delivery) claim(ctx context.Context) (found bool, held int) {
	d.locked(func() { held = len(d.out) + len(d.queued) + d.unsettled })
	var claimed []Notification
	var err error
	if now := d.Now(); held < d.Width {
		if claimed, err = d.Outbox.Claim(ctx, d.Width-held, now, now.Add(d.Lease)); ctx.Err() == nil {
			d.warn(err)
		}
	}
	if err == nil && held <= d.Width/2 {
		d.locked(func() { d.roomy = time.Now() })
	}
	parcels := make([]*parcel, len(claimed))
	for i, n := range claimed {
		parcels[i] = &parcel{Notification: n}
	}
	d.take(parcels...)
	return len(claimed) > 0, held
}

// Eager reports whether the receiver has room beside any backlog. If so, a new
// notification may be stored as claimed for one Lease and given to Hand, which
// saves finding it again.
func (d *Delivery) Eager() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.roomy) < time.Second && len(d.queued) < d.Width && d.unsettled < 4*d.Width && d.running.Err() == nil
}

// Hand takes a process's only notification, which is stored as claimed until then.
func (d *Delivery) Hand(event *audit.Event, until time.Time) {
	if p := (&parcel{Notification: Notification{Event: *event}, handed: true}); until.Sub(d.Now()) > d.Lease/2 {
		d.take(p)
	} else {
		d.giveBack([]*parcel{p})
	}
}

func (d *Delivery) take(parcels ...*parcel) {
	d.locked(func() {
		if d.running.Err() == nil {
			d.queued, parcels = append(d.queued, parcels...), nil
			d.send()
		}
	})
	d.giveBack(parcels)
}

// send fills the receiver's free places. It needs d.mu.
func (d *Delivery) send() {
	for ; len(d.queued) > 0 && len(d.out) < d.Width && d.running.Err() == nil; d.queued = d.queued[1:] {
		p := d.queued[0]
		d.out[p], p.delivery = true, d
		d.crew.Add(p)
	}
}

var errNoReturn = errors.New("the receiver did not return")

// Run calls the receiver.
func (p *parcel) Run() crew.Job {
	d := p.delivery
	defer func() {
		if cause := recover(); cause != nil {
			p.err = fmt.Errorf("the receiver panicked: %v", cause)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.out, p)
		d.receipts = append(d.receipts, p)
		d.unsettled++
		d.send()
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}()
	if p.err = cmp.Or(p.Damage, errNoReturn); p.Damage == nil {
		ctx := &lazy.Context{Parent: d.running, Until: time.Now().Add(receiveTimeout)}
		defer ctx.Cancel()
		p.err = d.Receiver(ctx, p.Event)
	}
	return nil
}

// keep settles receipts and renews claims, until ctx has ended and none is left.
func (d *Delivery) keep(ctx context.Context) {
	renewal := time.NewTicker(d.Lease / 3)
	defer renewal.Stop()
	for ended := ctx.Done(); ; {
		var queued, out, receipts []*parcel
		select {
		case <-d.wake:
		case <-ended:
			ended = nil
			d.locked(func() { queued, d.queued = d.queued, nil })
		case <-renewal.C:
			// What is still queued may be stuck behind calls that hang.
			d.locked(func() { queued, d.queued, out = d.queued, nil, slices.Collect(maps.Keys(d.out)) })
		}
		d.postpone(out, d.Lease, "")
		d.giveBack(queued)
		var idle bool
		d.locked(func() { receipts, d.receipts, idle = d.receipts, nil, len(d.out) == 0 })
		d.settle(ctx, receipts)
		if ended == nil && idle {
			return
		}
	}
}

// settle records how the finished calls went. If that fails, the claims run out
// and the notifications come again.
func (d *Delivery) settle(ctx context.Context, receipts []*parcel) {
	var done, cutShort []*parcel
	for _, p := range receipts {
		switch {
		case p.err == nil:
			done = append(done, p)
		case ctx.Err() != nil:
			cutShort = append(cutShort, p)
		default:
			failure, wait := cmp.Or(data.CleanText(fmt.Sprintf("%.2000s", p.err)), "an error with no text"), backoff.Backoff(p.Failures+1)
			d.Logger.Warn("a notification was not received", "event", p.Event.ID, "retry_in", wait, "error", p.err)
			d.postpone([]*parcel{p}, wait, failure)
		}
	}
	if d.giveBack(cutShort); len(done) > 0 {
		// What a receiver has done is acknowledged even while stopping.
		_, err := d.Outbox.Acknowledge(context.Background(), eventsOf(done))
		d.warn(err)
	}
	d.locked(func() { d.unsettled -= len(receipts) })
	if slices.ContainsFunc(receipts, func(p *parcel) bool { return !p.handed }) {
		d.Pace.Nudge()
	} else {
		poll.Sleep(ctx.Done(), gathering)
	}
}

func (d *Delivery) giveBack(parcels []*parcel) { d.postpone(parcels, 0, "") }

func (d *Delivery) postpone(parcels []*parcel, wait time.Duration, failure string) {
	if len(parcels) > 0 {
		d.warn(d.Outbox.Postpone(context.Background(), eventsOf(parcels), d.Now().Add(wait), failure))
	}
}

func eventsOf(parcels []*parcel) []*audit.Event {
	events := make([]*audit.Event, len(parcels))
	for i, p := range parcels {
		events[i] = &p.Event
	}
	return events
}

func (d *Delivery) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *Delivery) warn(err error) {
	if err != nil {
		d.Logger.Warn("the outbox cannot be reached", "error", err)
	}
}
