package wfmc

import (
	"time"

	"github.com/wfmc-go/engine/internal/poll"
)

// fileHistory keeps the feed up to date for readers that cannot do so themselves.
func (n *node) fileHistory() {
	for poll.Tick(n.alive.Done(), time.Second) {
		n.warn(n.alive, "history could not be filed in the feed", n.store.File(n.alive))
	}
}

// vacuumQueues keeps the queues small while this node is busy.
func (n *node) vacuumQueues() {
	const commits = 20_000
	for poll.Tick(n.taking.Done(), time.Second) {
		if n.committed.Load() < commits {
			continue
		}
		n.committed.Store(0)
		began := time.Now()
		n.warn(n.taking, "the queues could not be vacuumed", n.store.VacuumQueues(n.taking))
		// An old snapshot makes each vacuum longer than the last, and useless.
		poll.Sleep(n.taking.Done(), 50*time.Since(began))
	}
}
