package wfmc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/lifecycle"
)

var errWaitInTx = errors.New("a process cannot move while a transaction waits for it: commit, then wait on the engine")

// Wait returns a process once it has closed, on whichever node, without its
// activities. Unless it completed, the error is [ErrResultNotAvailable]. An
// incident does not end the wait, so give ctx a deadline.
func (e *Engine) Wait(ctx context.Context, id uuid.UUID) (Process, error) {
	if e.store.Joined() {
		return Process{}, errWaitInTx
	}
	closed, err := e.node.await(ctx, id)
	var p Process
	switch {
	case err != nil:
		return p, err
	case closed != nil:
		p = *closed
		p.Context, p.Result = maps.Clone(p.Context), maps.Clone(p.Result)
	default:
		if p, err = e.Process(ctx, id); err != nil {
			return p, err
		}
		if !p.State.Closed() {
			return e.Wait(ctx, id) // it was unknown, and its start has since been committed
		}
	}
	if p.Activities = nil; p.State != lifecycle.Completed {
		return p, ErrResultNotAvailable.Errorf("process %s is %s", id, p.State)
	}
	return p, nil
}

// await returns when the process is not open. It returns the process too if it
// is a root that closed on this node.
func (n *node) await(ctx context.Context, id uuid.UUID) (*Process, error) {
	n.mu.Lock()
	in, live := n.instances[id]
	// A process is remembered only for a moment, since another node may erase it.
	if !live {
		in = n.resting.peek(id)
	}
	if in != nil && in.closed != nil && n.now().Sub(in.closed.ChangedAt) < time.Second {
		defer n.mu.Unlock()
		return in.closed, nil
	}
	signal := make(chan *Process, 1)
	n.waiters[id] = append(n.waiters[id], signal)
	n.mu.Unlock()
	if !live {
		n.waitPace.Nudge()
	}

	err := errClosed
	select {
	case p := <-signal:
		return p, nil
	case <-n.alive.Done():
	case <-ctx.Done():
		err = ctx.Err()
	}
	n.locked(func() {
		if n.waiters[id] = slices.DeleteFunc(n.waiters[id], func(c chan *Process) bool { return c == signal }); len(n.waiters[id]) == 0 {
			delete(n.waiters, id)
		}
	})
	return nil, err
}

// release ends the waits for a process of the instance's tree that has closed.
func (n *node) release(in *instance, id uuid.UUID) {
	var closed *Process
	if id == in.id {
		p := in.tree.process()
		closed = &p
	}
	n.locked(func() {
		if closed != nil {
			in.closed = closed
		}
		n.signal(id, closed)
	})
}

// signal needs node.mu.
func (n *node) signal(id uuid.UUID, closed *Process) {
	for _, waiter := range n.waiters[id] {
		waiter <- closed
	}
	delete(n.waiters, id)
}

// watchWaiters finds the awaited processes that closed elsewhere. One that this
// node is working on is passed over: it will close here, or come to rest.
func (n *node) watchWaiters() {
	for found := false; n.waitPace.Wait(n.alive.Done(), found); {
		var awaited []uuid.UUID
		n.locked(func() {
			for id := range n.waiters {
				if n.instances[id] == nil {
					awaited = append(awaited, id)
				}
			}
		})
		if found = false; len(awaited) == 0 {
			continue
		}
		closed, err := n.store.NotOpen(n.alive, awaited)
		n.warn(n.alive, "awaited processes could not be checked", err)
		n.locked(func() {
			for _, id := range closed {
				n.signal(id, nil)
			}
		})
		found = len(closed) > 0
	}
}
