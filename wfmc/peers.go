package wfmc

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wfmc-go/engine/sql"
)

const (
	// handOverCost is about what it takes to pass a step through the queue.
	handOverCost = 2 * time.Millisecond
	// lead is by how many attempts a node may be busier than another before it shares.
	lead = 4
)

// peers are the other nodes that run an application, as of the last heartbeat.
type peers struct{ count, leastBusy int }

// announceSelf renews the lease, learns of the other nodes, and returns the database's time.
func (n *node) announceSelf(ctx context.Context) (time.Time, error) {
	if n.config.Passive {
		return n.store.Now(ctx)
	}
	self := sql.NodeRow{ID: n.id, Busy: int(n.attempts.Load())}
	if n.taking == nil || n.taking.Err() == nil {
		self.Applications = slices.Collect(maps.Keys(*n.handlers.Load()))
	}
	now, others, err := n.store.Heartbeat(ctx, self, n.config.Lease)
	known := map[string]peers{}
	for _, other := range others {
		for _, application := range other.Applications {
			p, seen := known[application]
			if p.count++; !seen || other.Busy < p.leastBusy {
				p.leastBusy = other.Busy
			}
			known[application] = p
		}
	}
	n.peers.Store(&known)
	return now, err
}

// shares reports whether a step is better left to another node. A node that is
// ahead keeps only its turn of the steps that are worth handing over; so load
// spreads wherever processes start, and costs nothing while it is even.
func (n *node) shares(h *handler, wanted int) bool {
	if h.quick.Load() {
		return false
	}
	p := (*n.peers.Load())[h.application]
	return p.count > 0 && int(n.attempts.Load())+wanted >= p.leastBusy+lead && h.turn.Add(1)%int64(p.count+1) != 0
}

func (h *handler) noteDuration(took time.Duration) {
	if quick := took < handOverCost; h.quick.Load() != quick {
		h.quick.Store(quick)
	}
}
