package wfmc

import (
	"math"
	"sync"
	"time"

	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

const (
	// maxClaim is how many rows of one name are taken from the queue at once.
	maxClaim = 512
	// claimTime is how long a claimed row stays hidden if its command never comes.
	claimTime = 3 * time.Second
)

// takeWork runs the queued work that this node has handlers for: retries, and
// work that was offered in a caller's transaction or on a node that could not run it.
func (n *node) takeWork() {
	for found := true; n.workPace.Wait(n.taking.Done(), found); {
		found = n.takeWorkOnce()
	}
}

func (n *node) takeWorkOnce() bool {
	handlers, limits := *n.handlers.Load(), map[sql.Queue]int{}
	for name, h := range handlers {
		if free := min(h.free(), maxClaim); free > 0 {
			limits[sql.Queue{Kind: process.ForWork, Name: name}] = free
		} else {
			h.backlog.Store(true)
		}
	}
	if len(limits) == 0 {
		return false
	}
	now := n.now()
	rows, err := n.store.ClaimWaits(n.taking, n.id, limits, math.MaxInt32, now, now.Add(claimTime))
	n.warn(n.taking, "work could not be claimed", err)
	for _, row := range rows {
		limits[sql.Queue{Kind: row.Kind, Name: row.Name}]--
	}
	for queue, left := range limits {
		handlers[queue.Name].backlog.Store(left == 0)
	}

	// The next claim waits for these, so that it knows how many slots are free;
	// but not for long, since a caller's transaction may be holding one tree.
	var all sync.WaitGroup
	for _, row := range rows {
		all.Go(func() {
			err := n.call(n.taking, ids.Root(row.ID), &request{do: func(t *tree, _ process.Env) error {
				t.wanted = append(t.wanted, row.ID)
				return nil
			}})
			n.warn(n.taking, "work could not be taken", err)
		})
	}
	if len(rows) > 0 {
		waitBriefly(&all)
	}
	return len(rows) > 0
}

func waitBriefly(all *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { all.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(500 * time.Millisecond):
	}
}
