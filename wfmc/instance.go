package wfmc

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
)

// action works on a tree. It runs again, on a fresh tree, if its commit loses a
// race, so it must have no other effect than to set its own results.
type action func(t *tree, env process.Env) error

// request is an action that waits for its turn and its commit.
type request struct {
	do action
	by process.By
	// creates says that the action makes the tree.
	creates bool

	// A caller's request is answered on reply, and dropped once ctx has ended.
	ctx   context.Context
	reply chan error

	// A handler's report has no caller, and is tried until it is stored.
	attempt *attempt

	err error
}

// instance is a tree that this node is working on. One goroutine serves it, for
// as long as it has requests or attempts. Requests that arrive while a commit is
// under way all go into the next.
type instance struct {
	id   uuid.UUID
	wake chan struct{}

	// Guarded by node.mu.
	inbox  []*request
	closed *Process
	// idleAt is the version at which the goroutine waits for attempts, else zero.
	idleAt int64

	// The goroutine's own. A nil tree is to be loaded.
	tree     *tree
	attempts map[uuid.UUID]*attempt
}

// call submits a request and waits for its answer.
func (n *node) call(ctx context.Context, root uuid.UUID, r *request) error {
	r.ctx, r.reply = ctx, make(chan error, 1)
	n.submit(root, r)
	select {
	case err := <-r.reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *node) submit(root uuid.UUID, r *request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.alive.Err() != nil {
		r.answer(errClosed)
		return
	}
	in := n.instances[root]
	if in == nil {
		if in = n.resting.take(root); in == nil {
			in = &instance{id: root, wake: make(chan struct{}, 1)}
		}
		n.instances[root] = in
		n.keepers.Go(func() { n.serve(in) })
	}
	in.inbox = append(in.inbox, r)
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (r *request) abandoned() bool { return r.ctx != nil && r.ctx.Err() != nil }

// answer gives the first answer only.
func (r *request) answer(err error) {
	select {
	case r.reply <- err:
	default:
	}
}

func (n *node) serve(in *instance) {
	var kept []*request
	for {
		n.mu.Lock()
		requests := append(kept, in.inbox...)
		in.inbox, in.idleAt = nil, 0
		if len(requests)+len(in.attempts) == 0 {
			delete(n.instances, in.id)
			n.resting.put(in)
			n.mu.Unlock()
			return
		}
		if n.alive.Err() != nil {
			n.mu.Unlock()
			for _, r := range requests {
				r.answer(errClosed)
			}
			for _, a := range in.attempts {
				n.end(in, a)
			}
			return
		}
		if len(requests) == 0 && in.tree != nil {
			in.idleAt = in.tree.version
		}
		n.mu.Unlock()

		if len(requests) == 0 && in.tree != nil {
			select {
			case <-in.wake:
			case <-n.alive.Done():
			}
		} else if kept = n.round(in, requests); len(kept) > 0 || in.tree == nil && len(in.attempts) > 0 {
			poll.Sleep(n.alive.Done(), poll.Longest)
		}
	}
}

// watchAttempts reloads the trees that others have changed while a handler runs
// here, which ends the context of a handler that is no longer wanted.
func (n *node) watchAttempts() {
	var before map[uuid.UUID]int64
	for poll.Sleep(n.alive.Done(), 250*time.Millisecond) {
		idle, long := map[uuid.UUID]int64{}, map[uuid.UUID]int64{}
		n.locked(func() {
			for id, in := range n.instances {
				if idle[id] = in.idleAt; in.idleAt != 0 && before[id] == in.idleAt {
					long[id] = in.idleAt
				}
			}
		})
		if before = idle; len(long) == 0 {
			continue
		}
		moved, err := n.store.Moved(n.alive, long)
		n.warn(n.alive, "running steps could not be checked", err)
		for _, root := range moved {
			n.submit(root, &request{do: func(*tree, process.Env) error { return nil }})
		}
	}
}
