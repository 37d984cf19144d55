package wfmc

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// errLost says that another commit took the version or the key, or changed the catalog.
var errLost = errors.New("lost a race")

// round runs the requests as one commit and answers them. It returns the
// reports that must be tried again.
func (n *node) round(in *instance, requests []*request) (kept []*request) {
	for _, r := range requests {
		if r.creates {
			defer func() { <-n.starts }()
		}
	}
	requests = slices.DeleteFunc(requests, (*request).abandoned)
	err := n.tryRound(in, requests)
	// A process that steps faster than it can be loaded would win every race.
	for losses := 1; errors.Is(err, errLost) && (len(requests) == 0 || !requests[0].creates); losses++ {
		requests = slices.DeleteFunc(requests, (*request).abandoned)
		if in.tree = nil; losses < 3 {
			err = n.tryRound(in, requests)
		} else if err = n.reservedRound(in, requests); sql.Blocked(err) {
			err = errLost
		}
	}
	if err != nil {
		in.tree = nil
	}
	for _, r := range requests {
		switch {
		case r.attempt == nil && err == nil:
			r.answer(r.err)
		case r.attempt == nil && errors.Is(err, errLost):
			r.answer(err)
		case r.attempt == nil:
			r.answer(unavailable(err))
		case n.reportFailed(in, r, err):
			kept = append(kept, r)
		}
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, process.ErrDamaged) {
		for _, a := range in.attempts {
			n.end(in, a)
		}
	}
	return kept
}

func (n *node) tryRound(in *instance, requests []*request) (err error) {
	cached := in.tree
	if in.tree, err = n.applyAll(n.own, in.id, cached, requests); err != nil {
		return err
	}
	t, fresh := in.tree, in.tree != cached
	now := t.time
	claims, err := n.claimOffered(t, now, make([]*attempt, 0, 4))
	defer func() { n.dispatch(in, claims, err) }()
	if err != nil {
		return err
	}
	ended := endedIn(in, fresh, make([]*attempt, 0, 4))
	commit, err := t.seal(now)
	switch {
	case err != nil:
		return err
	case commit != nil:
		delivery := n.claimEnding(t, commit)
		if err := n.commit(&in.submission, commit, func(cause error) { n.giveUp(in, requests, cause) }); err != nil {
			return err
		}
		if delivery != nil {
			delivery.Hand(t.ending, commit.Notifications[0].Due)
			commit.Notifications = commit.Notifications[:0]
		}
		n.announce(in, commit)
		commit.Release()
	case !fresh && !t.root.State.Closed():
		// Only a commit proves that the tree was current, and there is none.
		moved, err := n.store.Moved(n.alive, map[uuid.UUID]int64{in.id: t.version})
		if err != nil {
			return err
		}
		if len(moved) > 0 {
			return errLost
		}
	}
	for _, a := range ended {
		n.end(in, a)
	}
	return nil
}

// reservedRound is a round that cannot lose. The work that it offers goes to the
// queue, so that none is stranded if the reply to its commit is lost.
func (n *node) reservedRound(in *instance, requests []*request) error {
	n.alone <- struct{}{}
	defer func() { <-n.alone }()
	var commit *sql.Commit
	err := n.store.Writing(n.alive, func(store sql.Store) (err error) {
		in.tree, commit, err = n.joinedRound(n.alive, store, in.id, requests, true)
		return err
	})
	if err != nil {
		return err
	}
	if commit != nil {
		n.announce(in, commit)
	}
	for _, a := range endedIn(in, true, nil) {
		n.end(in, a)
	}
	return nil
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
	commit, err := t.seal(t.time)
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

// giveUp lets callers go while the database does not answer. The commit itself
// is tried until its fate is known, since work may have been claimed in it.
func (n *node) giveUp(in *instance, requests []*request, cause error) {
	for _, r := range requests {
		r.answer(ErrUnavailable.Errorf("the command may yet be applied: %w", cause))
	}
	n.locked(func() {
		in.inbox = slices.DeleteFunc(in.inbox, func(r *request) bool {
			r.answer(ErrUnavailable.Errorf("%w", cause))
			return r.attempt == nil && !r.creates
		})
	})
}

// announce wakes those on this node who wait for what a commit has stored.
func (n *node) announce(in *instance, c *sql.Commit) {
	for _, wait := range c.Queued {
		if wait.Kind == process.ForWork && n.handler(wait.Name) != nil {
			n.workPace.Nudge()
		} else if wait.Kind == process.ForWork {
			n.listeners.nudge(topic{application: wait.Name})
		} else if wait.Kind == process.ForMessage || wait.Kind == process.ForTimer && wait.Due.Sub(in.tree.time) < time.Second {
			n.duePace.Nudge()
		}
	}
	if len(c.Notifications) > 0 || c.HandedTo != "" {
		n.nudgeRequester(in.tree.root.Requester)
	}
	n.config.Observer.processesCreated(len(c.Created))
	for _, rows := range [][]sql.ProcessRow{c.Created, c.Updated} {
		for _, row := range rows {
			if row.State.Closed() {
				n.config.Observer.processClosed(row.State)
				n.release(in, row.ID)
			}
		}
	}
}
