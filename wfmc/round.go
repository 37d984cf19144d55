package wfmc

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/crew"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/requester"
	"github.com/wfmc-go/engine/sql"
)

// errLost says that another commit took the version or the key, or changed the catalog.
var errLost = errors.New("lost a race")

// round is the requests that go into one commit, from their turn until their answer.
type round struct {
	requests []*request
	// starts counts its places in node.starts, and losses the races that it has lost.
	starts, losses int
	// ready is an attempt whose claim is stored, and that the crew has yet to get.
	ready crew.Job

	// These last for one try.
	claims, ended []*attempt
	delivery      *requester.Delivery
	commit        *sql.Commit
	err           error
	// inDoubt says that the commit may have been stored although it gave an error.
	inDoubt bool
}

// prepare runs the requests, and leaves in the round the commit that stores them, if any.
func (n *node) prepare(in *instance) (err error) {
	r, cached := &in.round, in.tree
	r.requests = slices.DeleteFunc(r.requests, (*request).abandoned)
	if in.tree, err = n.applyAll(n.own, in.id, cached, r.requests); err != nil {
		return err
	}
	t, fresh := in.tree, in.tree != cached
	if err := n.claimOffered(in); err != nil {
		return err
	}
	in.noteEnded(fresh)
	commit, err := t.seal()
	switch {
	case err != nil:
		return err
	case commit != nil:
		r.commit, r.delivery = commit, n.claimEnding(t, commit)
	case !fresh && !t.root.State.Closed():
		// Only a commit proves that the tree was current, and there is none.
		moved, err := n.store.Moved(n.alive, map[uuid.UUID]int64{in.id: t.version})
		if err == nil && len(moved) > 0 {
			return errLost
		}
		return err
	}
	return nil
}

// conclude acts on how a try went. It reports false if the round is to be tried again.
func (n *node) conclude(in *instance) (over bool) {
	r := &in.round
	if r.commit != nil && r.err != nil {
		r.err = n.insist(in)
	}
	n.act(in)
	for errors.Is(r.err, errLost) && r.starts == 0 {
		// A process that steps faster than it can be loaded would win every race.
		in.tree, r.losses = nil, r.losses+1
		if r.losses < 3 {
			return false
		}
		if r.err = n.reservedRound(in); sql.Blocked(r.err) {
			r.err = errLost
		}
		n.act(in)
	}
	n.endRound(in)
	if in.hasWork() { // what is left has just failed
		poll.Sleep(n.alive.Done(), poll.Longest)
	}
	return true
}

// act does what follows from the round's commit if that is stored, and ends the try.
func (n *node) act(in *instance) {
	r := &in.round
	if r.err == nil && r.commit != nil {
		if r.delivery != nil {
			r.delivery.Hand(in.tree.ending, r.commit.Notifications[0].Due)
			r.commit.Notifications = r.commit.Notifications[:0]
		}
		n.announce(in, r.commit)
		r.commit.Release()
	}
	if r.err == nil {
		for _, a := range r.ended {
			n.end(in, a)
		}
	}
	n.dispatch(in)
	clear(r.claims)
	clear(r.ended)
	r.claims, r.ended, r.delivery, r.commit, r.inDoubt = r.claims[:0], r.ended[:0], nil, nil, false
}

// endRound answers the requests, and keeps the reports that must be tried again.
func (n *node) endRound(in *instance) {
	r, err := &in.round, in.round.err
	if err != nil {
		in.tree = nil
	}
	r.requests = slices.DeleteFunc(r.requests, func(q *request) bool {
		switch {
		case q.attempt != nil:
			return !n.reportFailed(in, q, err)
		case err == nil:
			q.answer(q.err)
		case errors.Is(err, errLost):
			q.answer(err)
		default:
			q.answer(unavailable(err))
		}
		return true
	})
	if errors.Is(err, ErrNotFound) || errors.Is(err, process.ErrDamaged) {
		n.endAll(in)
	}
	for range r.starts {
		<-n.starts
	}
	r.starts, r.losses = 0, 0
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
