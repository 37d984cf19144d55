package wfmc

import (
	"errors"
	"time"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/sql"
)

// patience is how long callers wait for a commit that keeps failing.
const patience = 15 * time.Second

type submission struct {
	commit *sql.Commit
	done   chan error
	// inDoubt says that a try may have been stored although it gave an error.
	inDoubt bool
}

// tried notes how a try went, and returns its error.
func (s *submission) tried(err error) error {
	s.inDoubt = s.inDoubt || sql.InDoubt(err)
	return err
}

// commit stores c with whatever else is waiting. It returns once c's fate is
// known, which in an outage may take long; meanwhile it calls slow.
func (n *node) commit(s *submission, c *sql.Commit, slow func(cause error)) error {
	if s.done == nil {
		s.done = make(chan error, 1)
	}
	s.commit, s.inDoubt = c, false
	defer func() { s.commit = nil }()
	n.commits <- s
	err := <-s.done
	if err == nil {
		return nil
	}
	// Alone, a bad or blocked commit holds up no other.
	n.retrying.Add(1)
	defer n.retrying.Add(-1)
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, poll.Longest) {
		if err = n.commitAlone(s, errors.Is(err, errLost)); err == nil || errors.Is(err, errLost) || !sql.Transient(err) {
			return err
		}
		if time.Since(began) > patience {
			slow(err)
		}
		if !poll.Sleep(n.alive.Done(), pause) {
			return errClosed
		}
	}
}

func (n *node) commitAlone(s *submission, lost bool) error {
	if lost && !s.inDoubt {
		return errLost
	}
	n.alone <- struct{}{}
	defer func() { <-n.alone }()
	if !lost {
		// An outdated commit has lost like any other.
		won, err := n.store.WriteWinners(n.alive, []*sql.Commit{s.commit})
		if !sql.Outdated(err) && (err != nil || len(won) > 0) {
			return s.tried(err)
		}
	}
	if !s.inDoubt {
		return errLost
	}
	// The winner may be an earlier try of this commit, whose reply was lost.
	if stored, err := n.store.Has(n.alive, s.commit); err != nil || stored {
		return err
	}
	return errLost
}
