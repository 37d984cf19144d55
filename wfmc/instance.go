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

	// A handler's report has no action and no caller, and is tried until it is stored.
	attempt *attempt

	err error
}

// instance is a tree that this node is working on: it has requests or attempts.
// At most one goroutine serves it at a time. Requests that arrive while a commit
// is under way all go into the next.
type instance struct {
	id uuid.UUID

	// Guarded by node.mu.
	inbox  []*request
	served bool
	closed *Process

	// These belong to the goroutine that serves, and to node.mu while none does.
	// A nil tree is to be loaded.
	tree     *tree
	attempts map[uuid.UUID]*attempt
	// ready are the attempts whose claim is stored, and that are yet to be run.
	ready      []*attempt
	submission submission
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
	if in := n.enqueue(root, r); in != nil {
		go n.work(in, nil)
	}
}

// enqueue returns the instance if no one serves it. The caller then must.
func (n *node) enqueue(root uuid.UUID, r *request) *instance {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.alive.Err() != nil {
		r.answer(errClosed)
		return nil
	}
	in := n.instances[root]
	if in == nil {
		if in = n.resting.take(root); in == nil {
			in = &instance{id: root}
		}
		n.instances[root] = in
	}
	if in.inbox = append(in.inbox, r); in.served {
		return nil
	}
	in.served = true
	n.keepers.Add(1)
	return in
}

// work serves an instance and runs an attempt by turns, beginning with whichever
// it is given. So a sequence of steps stays on one goroutine, with no hand-over.
func (n *node) work(in *instance, a *attempt) {
	for in != nil || a != nil {
		if in != nil {
			in, a = nil, n.serve(in)
		} else {
			in, a = n.run(a), nil
		}
	}
}

func (r *request) apply(t *tree, env process.Env) error {
	if r.attempt != nil {
		return r.attempt.store(t, env)
	}
	return r.do(t, env)
}

func (r *request) abandoned() bool { return r.ctx != nil && r.ctx.Err() != nil }

// answer gives the first answer only.
func (r *request) answer(err error) {
	select {
	case r.reply <- err:
	default:
	}
}

// serve runs rounds until no request is left. It returns one attempt for its
// caller to run, having started the others.
func (n *node) serve(in *instance) (last *attempt) {
	defer n.keepers.Done()
	var kept []*request
	for {
		n.mu.Lock()
		requests, alive := in.inbox, n.alive.Err() == nil
		if in.inbox = nil; kept != nil {
			requests = append(kept, requests...)
		}
		if !alive || len(requests) == 0 && (in.tree != nil || len(in.attempts) == 0) {
			if in.served = false; len(in.attempts) == 0 {
				delete(n.instances, in.id)
				n.resting.put(in)
			}
			n.mu.Unlock()
			for _, r := range requests {
				r.answer(errClosed)
			}
			return last
		}
		n.mu.Unlock()

		if last != nil {
			go n.work(nil, last)
		}
		kept, last = n.round(in, requests), nil
		for _, a := range in.ready {
			if last != nil {
				go n.work(nil, last)
			}
			last = a
		}
		clear(in.ready)
		if in.ready = in.ready[:0]; len(kept) > 0 || in.tree == nil && len(in.attempts) > 0 {
			poll.Sleep(n.alive.Done(), poll.Longest)
		}
	}
}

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
				for _, a := range in.attempts {
					visit(in, a)
				}
			}
		}
	})
}
