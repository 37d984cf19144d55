package wfmc

import (
	"context"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/crew"
	"github.com/wfmc-go/engine/internal/ordered"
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
// While it has requests it is served: it is one job, with the crew or the committer.
// Requests that arrive while a commit is under way all go into the next.
type instance struct {
	node *node
	id   uuid.UUID

	// Guarded by node.mu.
	inbox  []*request
	served bool
	closed *Process

	// These belong to the job, and to node.mu while the instance is not served.
	// A nil tree is to be loaded.
	tree     *tree
	attempts ordered.Map[attempt]
	round    round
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
	if job := n.enqueue(root, r); job != nil {
		n.crew.Add(job)
	}
}

// enqueue returns the instance if no one serves it. The caller then must have it run.
func (n *node) enqueue(root uuid.UUID, r *request) crew.Job {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.alive.Err() != nil {
		r.answer(errClosed)
		return nil
	}
	in := n.instances[root]
	if in == nil {
		if in = n.resting.take(root); in == nil {
			in = &instance{node: n, id: root}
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

// Run goes on with the instance's rounds, until one waits for its commit or no
// request is left. A round that has a commit has come back from the committer.
func (in *instance) Run() crew.Job {
	n, r := in.node, &in.round
	over := r.commit == nil || n.conclude(in)
	for {
		ready := r.ready
		r.ready = nil
		if over && !n.beginRound(in) {
			return ready
		}
		if ready != nil {
			n.crew.Add(ready)
		}
		if r.err = n.prepare(in); r.commit != nil {
			return n.commit(in)
		}
		over = n.conclude(in)
	}
}

// hasWork counts attempts without a tree, which alone says whether they are still wanted.
func (in *instance) hasWork() bool {
	return len(in.round.requests) > 0 || in.tree == nil && in.attempts.Len() > 0
}

// beginRound takes the requests that wait. If there is nothing to do, it reports
// false, and the instance is no longer served.
func (n *node) beginRound(in *instance) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := &in.round
	r.requests = append(r.requests, in.inbox...)
	clear(in.inbox)
	in.inbox = in.inbox[:0]
	if n.alive.Err() == nil && in.hasWork() {
		for _, q := range r.requests {
			if q.creates {
				r.starts++
			}
		}
		return true
	}
	for _, q := range r.requests {
		q.answer(errClosed)
	}
	if in.served = false; in.attempts.Len() == 0 {
		delete(n.instances, in.id)
		n.resting.put(in)
	}
	n.keepers.Done()
	return false
}
