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

// tendTables keeps the queues small, and their plans sound, while this node is busy.
func (n *node) tendTables() {
	const commits = 20_000
	for vacuumed, seen := int64(0), int64(0); poll.Tick(n.taking.Done(), time.Second); {
		committed, began := n.committed.Load(), time.Now()
		if committed > seen {
			seen = committed
			n.warn(n.taking, "tables that have grown could not be analysed", n.store.AnalyzeGrown(n.taking))
		}
		if committed >= vacuumed+commits {
			vacuumed = committed
			n.warn(n.taking, "the queues could not be vacuumed", n.store.VacuumQueues(n.taking))
		}
		// An old snapshot makes each vacuum longer than the last, and useless.
		poll.Sleep(n.taking.Done(), 50*time.Since(began))
	}
}
