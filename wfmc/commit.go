package wfmc

import (
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/sql"
)

// patience is how long callers wait for a commit that keeps failing.
const patience = 15 * time.Second

// tried notes how a try at the round's commit went.
func (r *round) tried(err error) {
	r.err, r.inDoubt = err, r.inDoubt || sql.InDoubt(err)
}

// insist follows a commit that failed in its group. It returns once the commit's
// fate is known, which in an outage may take long.
func (n *node) insist(in *instance) error {
	// Alone, a bad or blocked commit holds up no other.
	n.retrying.Add(1)
	defer n.retrying.Add(-1)
	began := time.Now()
	looked := began
	for pause := time.Millisecond; ; pause = min(2*pause, poll.Longest) {
		err := n.commitAlone(&in.round)
		if err == nil || errors.Is(err, errLost) || !sql.Transient(err) {
			return err
		}
		if sql.Blocked(err) && time.Since(looked) > n.config.Lease {
			looked = time.Now()
			n.warn(n.alive, "stalled commits could not be ended", n.store.EndStalled(n.alive, n.config.Lease))
		}
		if time.Since(began) > patience {
			n.giveUp(in, err)
		}
		if !poll.Sleep(n.alive.Done(), pause) {
			return errClosed
		}
	}
}

func (n *node) commitAlone(r *round) error {
	lost := errors.Is(r.err, errLost)
	if lost && !r.inDoubt {
		return errLost
	}
	n.alone <- struct{}{}
	defer func() { <-n.alone }()
	if !lost {
		// An outdated commit has lost like any other.
		won, err := n.store.WriteWinners(n.alive, []*sql.Commit{r.commit})
		if !sql.Outdated(err) && (err != nil || len(won) > 0) {
			r.tried(err)
			return err
		}
	}
	if !r.inDoubt {
		return errLost
	}
	// The winner may be an earlier try of this commit, whose reply was lost.
	if stored, err := n.store.Has(n.alive, r.commit); err != nil || stored {
		return err
	}
	return errLost
}

// writeGroup tells each member's round how it went, and reports whether any lost.
func (n *node) writeGroup(group []*instance, careful bool) (lost bool) {
	commits := make([]*sql.Commit, len(group))
	for i, in := range group {
		commits[i] = in.round.commit
	}
	began := time.Now()
	if !careful {
		err := n.store.Write(n.alive, commits)
		n.config.Observer.committed(len(commits), began, err)
		for _, in := range group {
			in.round.tried(err)
		}
		if err == nil {
			return false
		}
		if sql.Outdated(err) {
			group = slices.DeleteFunc(slices.Clone(group), loseIfGuessed)
			return len(group) > 0 && n.writeGroup(group, false)
		}
	}
	won, err := n.store.WriteWinners(n.alive, commits)
	n.config.Observer.committed(len(won), began, err)
	for _, in := range group {
		if in.round.tried(err); err == nil && !slices.Contains(won, in.round.commit) {
			in.round.err = errLost
		}
	}
	return len(won) < len(commits)
}

// loseIfGuessed answers a commit that rests on an unchecked view of the catalog.
func loseIfGuessed(in *instance) bool {
	guessed := in.round.commit.Revision != uuid.Nil
	if guessed {
		in.round.err = errLost
	}
	return guessed
}

// giveUp lets callers go while the database does not answer. The commit itself
// is tried until its fate is known, since work may have been claimed in it.
func (n *node) giveUp(in *instance, cause error) {
	for _, r := range in.round.requests {
		r.answer(ErrUnavailable.Errorf("the command may yet be applied: %w", cause))
	}
	n.locked(func() {
		in.inbox = slices.DeleteFunc(in.inbox, func(r *request) bool {
			r.answer(ErrUnavailable.Errorf("%w", cause))
			return r.attempt == nil && !r.creates
		})
	})
}
