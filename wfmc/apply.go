package wfmc

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// reservedRound is a round that cannot lose. The work that it offers goes to the
// queue, so that none is stranded if the reply to its commit is lost.
func (n *node) reservedRound(in *instance) error {
	n.alone <- struct{}{}
	defer func() { <-n.alone }()
	r := &in.round
	r.requests = slices.DeleteFunc(r.requests, (*request).abandoned)
	err := n.store.Writing(n.alive, func(store sql.Store) (err error) {
		in.tree, r.commit, err = n.joinedRound(n.alive, store, in.id, r.requests, true)
		return err
	})
	if err == nil {
		in.noteEnded(true)
	}
	return err
}

// joinedRound runs requests inside the store's transaction.
func (n *node) joinedRound(ctx context.Context, store sql.Store, root uuid.UUID, requests []*request, reserve bool) (*tree, *sql.Commit, error) {
	for reserve {
		reserved, err := store.Reserve(ctx, root)
		if err != nil {
			return nil, nil, err
		}
		reserve = !reserved
	}
	t, err := n.applyAll(n.library(ctx, store), root, nil, requests)
	if err != nil {
		return nil, nil, err
	}
	commit, err := t.seal()
	if commit == nil || err != nil {
		return t, nil, err
	}
	won, err := store.WriteWinners(ctx, []*sql.Commit{commit})
	if err == nil && len(won) == 0 {
		err = errLost
	}
	return t, commit, err
}

// applyAll runs the requests on t, which it loads if it is nil, and sets t.time
// to the time of their commit. A request that breaks the tree is left out.
func (n *node) applyAll(lib *library, root uuid.UUID, t *tree, requests []*request) (_ *tree, err error) {
	creates := len(requests) > 0 && requests[0].creates
	if creates {
		t = newTree(root)
	} else if t == nil {
		if t, err = loadTree(lib, root); err != nil {
			return nil, err
		}
	}
	t.time = t.at(n.now())
	env := process.Env{Now: t.time, Library: lib}
	for i, r := range requests {
		env.By = r.by
		r.err = r.apply(t, env)
		switch {
		case r.err != nil && creates:
			return nil, r.err
		case errors.Is(r.err, process.ErrBroken):
			return n.applyAll(lib, root, nil, slices.Delete(slices.Clone(requests), i, i+1))
		}
	}
	return t, nil
}
