package wfmc

import (
	"errors"
	"slices"
	"time"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/sql"
)

const (
	// committers is two, so that one group is built while the other is flushed.
	committers = 2
	maxGroup   = 512
	// maxGroupBytes keeps a group of large commits within a statement's limits.
	maxGroupBytes = 8 << 20
	// patience is how long callers wait for a commit that keeps failing.
	patience = 15 * time.Second
)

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
		if won, err := n.store.WriteWinners(n.alive, []*sql.Commit{s.commit}); err != nil || len(won) > 0 {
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

// commitGroups writes all that is waiting, with no timer: a lone commit goes at
// once, and under load groups grow by themselves.
func (n *node) commitGroups() {
	var carefulUntil time.Time
	for {
		group := n.nextGroup()
		if group == nil {
			return
		}
		commits := make([]*sql.Commit, len(group))
		for i, s := range group {
			commits[i] = s.commit
		}
		began := time.Now()
		if began.After(carefulUntil) {
			err := n.store.Write(n.alive, commits)
			n.config.Observer.committed(len(commits), began, err)
			for _, s := range group {
				if s.tried(err) == nil {
					s.done <- nil
				}
			}
			if err == nil {
				continue
			}
		}
		won, err := n.store.WriteWinners(n.alive, commits)
		if n.config.Observer.committed(len(won), began, err); len(won) < len(commits) {
			// Where one race was lost, more will be; spare the first try for a while.
			carefulUntil = time.Now().Add(time.Second)
		}
		for _, s := range group {
			if err == nil && !slices.Contains(won, s.commit) {
				s.done <- errLost
			} else {
				s.done <- s.tried(err)
			}
		}
	}
}

func (n *node) nextGroup() (group []*submission) {
	s := <-n.commits
	for size := 0; s != nil; {
		group = append(group, s)
		for _, row := range s.commit.History {
			size += len(row.Events) + len(row.Patch)
		}
		if len(group) == maxGroup || size > maxGroupBytes {
			return group
		}
		select {
		case s = <-n.commits:
		default:
			return group
		}
	}
	return group
}
