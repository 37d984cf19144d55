package wfmc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// clock is the database's time: its last reading, plus the time since then on
// this machine's monotonic clock.
type clock struct{ last atomic.Pointer[reading] }

type reading struct {
	database, local time.Time
	// since is when the present run of heartbeats without a gap began.
	since time.Time
}

func (n *node) now() time.Time {
	if n.config.Now != nil {
		return n.config.Now().UTC().Truncate(time.Microsecond)
	}
	return n.databaseTime()
}

func (n *node) databaseTime() time.Time {
	r := n.clock.last.Load()
	return time.UnixMicro(r.database.UnixMicro() + time.Since(r.local).Microseconds()).UTC()
}

func (n *node) heartbeat(ctx context.Context) error {
	asked := time.Now()
	database, err := n.announceSelf(ctx)
	if err != nil {
		return err
	}
	r := &reading{database: database, local: time.Now()}
	if last := n.clock.last.Load(); last != nil {
		if r.since = last.since; r.local.Sub(last.local) > n.config.Lease/2 {
			r.since = r.local
		}
		// A late reply must not set the clock back: work that is due would be so no longer.
		if expected := last.database.Add(r.local.Sub(last.local)); expected.After(database) && expected.Sub(database) <= r.local.Sub(asked) {
			r.database = expected
		}
	}
	n.clock.last.Store(r)
	return nil
}

func (n *node) keepLease() {
	for poll.Tick(n.alive.Done(), n.config.Lease/10) {
		ctx, cancel := context.WithTimeout(n.alive, max(n.config.Lease/2, time.Second))
		n.warn(n.alive, "the node's lease could not be renewed", n.heartbeat(ctx))
		cancel()
	}
}

// inTouch reports whether this node has reached the database for long enough to
// judge others. After an outage, every node looks dead until its next heartbeat.
func (n *node) inTouch() bool {
	r := n.clock.last.Load()
	return time.Since(r.local) < n.config.Lease/2 && time.Since(r.since) > n.config.Lease/2
}

// recoverLostWork fails the attempts of nodes whose lease has run out. If such a
// node is only frozen, its reports are refused as stale when it thaws.
func (n *node) recoverLostWork() {
	const page = 1000
	for wait := time.Duration(0); poll.Tick(n.taking.Done(), wait); {
		if wait = n.config.Lease / 10; !n.inTouch() {
			continue
		}
		lost, err := n.store.LostLeases(n.taking, n.id, page)
		n.warn(n.taking, "lost work could not be listed", err)
		var recovered atomic.Int64
		var all sync.WaitGroup
		for _, lease := range lost {
			all.Go(func() {
				err := n.call(n.taking, lease.Root, &request{do: failLost(lease)})
				if n.warn(n.taking, "lost work could not be recovered", err); err == nil {
					recovered.Add(1)
				}
			})
		}
		// A caller's transaction may be holding one tree, which must not delay the next search.
		if waitBriefly(&all); recovered.Load() == page {
			wait = 0
		}
	}
}

func failLost(lease sql.LeaseRow) action {
	return func(t *tree, env process.Env) error {
		var lost []process.Command
		for _, x := range t.Open() {
			if x.Node == lease.Node {
				lost = append(lost, process.Fail{ID: x.ID(), Attempt: x.Attempt, Failure: activity.Failure{Message: "the engine node that ran it was lost"}})
			}
		}
		return applyEach(lost)(t, env)
	}
}
