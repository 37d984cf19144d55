package wfmc

import (
	"errors"
	"time"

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
	for pause := time.Millisecond; ; pause = min(2*pause, poll.Longest) {
		err := n.commitAlone(&in.round)
		if err == nil || errors.Is(err, errLost) || !sql.Transient(err) {
			return err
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
