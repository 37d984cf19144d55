package wfmc

import (
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
)

// watchAttempts reports the attempts that have run past their time. It also
// reloads the trees that others have changed while a handler runs here, which
// ends the context of a handler that is no longer wanted.
func (n *node) watchAttempts() {
	const interval = 100 * time.Millisecond
	for poll.Tick(n.alive.Done(), interval) {
		var late []*attempt
		long, now := map[uuid.UUID]int64{}, time.Now()
		n.eachAttempt(func(in *instance, a *attempt) {
			if a.expired(now.Sub(a.began)) {
				late = append(late, a)
			}
			if in.tree != nil && now.Sub(a.began) > 2*interval && !a.reported.Load() {
				long[in.id] = in.tree.version
			}
		})
		for _, a := range late {
			n.submitReport(a, nil, a.timedOut())
		}
		if len(long) == 0 {
			continue
		}
		moved, err := n.store.Moved(n.alive, long)
		n.warn(n.alive, "running steps could not be checked", err)
		for _, root := range moved {
			n.submit(root, &request{do: func(*tree, process.Env) error { return nil }})
		}
		// Thousands of slow handlers must not keep the database busy.
		poll.Sleep(n.alive.Done(), min(10*time.Since(now), time.Second))
	}
}

// eachAttempt visits the attempts of the instances that no one is serving.
func (n *node) eachAttempt(visit func(*instance, *attempt)) {
	n.locked(func() {
		for _, in := range n.instances {
			if !in.served {
				for a := range in.attempts.All() {
					visit(in, a)
				}
			}
		}
	})
}
