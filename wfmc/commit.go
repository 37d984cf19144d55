package wfmc

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/sql"
)

const (
	// Three groups at a time keep the database, its disk and the node busy together.
	committers = 3
	// fullGroup is the size from which a larger group gains little.
	fullGroup = 128
	// maxGroupBytes keeps a group of large commits within a statement's limits.
	maxGroupBytes = 8 << 20
	// slowCommit is how long a group that is not full holds the next back.
	slowCommit = 5 * time.Millisecond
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

// loseIfGuessed answers a commit that rests on an unchecked view of the catalog.
func (s *submission) loseIfGuessed() bool {
	guessed := s.commit.Revision != uuid.Nil
	if guessed {
		s.done <- errLost
	}
	return guessed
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
		if won, err := n.store.WriteWinners(n.alive, []*sql.Commit{s.commit}); err != nil && !sql.Outdated(err) || len(won) > 0 && err == nil {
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

// commitGroups writes all that is waiting: a lone commit goes at once, and under
// load groups grow by themselves. A small group costs nearly as much as a large
// one, so the next is left to grow until it is written, or proves slow.
func (n *node) commitGroups() {
	var carefulUntil time.Time
	for {
		n.gathering.Lock()
		group := n.nextGroup()
		if group == nil {
			n.gathering.Unlock()
			return
		}
		if len(group) >= fullGroup {
			n.gathering.Unlock()
			n.writeGroup(group, &carefulUntil)
			continue
		}
		slow := time.AfterFunc(slowCommit, n.gathering.Unlock)
		if n.writeGroup(group, &carefulUntil); slow.Stop() {
			n.gathering.Unlock()
		}
	}
}

func (n *node) writeGroup(group []*submission, carefulUntil *time.Time) {
	commits := make([]*sql.Commit, len(group))
	for i, s := range group {
		commits[i] = s.commit
	}
	began := time.Now()
	if began.After(*carefulUntil) {
		err := n.store.Write(n.alive, commits)
		n.config.Observer.committed(len(commits), began, err)
		for _, s := range group {
			if s.tried(err) == nil {
				s.done <- nil
			}
		}
		if err == nil {
			return
		}
		if sql.Outdated(err) {
			n.writeGroup(slices.DeleteFunc(group, (*submission).loseIfGuessed), carefulUntil)
			return
		}
	}
	won, err := n.store.WriteWinners(n.alive, commits)
	if n.config.Observer.committed(len(won), began, err); len(won) < len(commits) {
		// Where one race was lost, more will be; spare the first try for a while.
		*carefulUntil = time.Now().Add(time.Second)
	}
	for _, s := range group {
		if err == nil && !slices.Contains(won, s.commit) {
			s.done <- errLost
		} else {
			s.done <- s.tried(err)
		}
	}
}

// nextGroup returns nil once the node is closed.
func (n *node) nextGroup() (group []*submission) {
	s := <-n.commits
	// A long queue says that commits take long, and then their size is what counts.
	most := max(fullGroup, len(n.commits)/2)
	for size, began := 0, time.Now(); s != nil; {
		group = append(slices.Grow(group, min(len(n.commits), most-len(group))), s)
		if size += s.commit.Size(); len(group) == most || size > maxGroupBytes {
			return group
		}
		// Those whom the last group let go may be about to come back. In a program that
		// keeps its cores busy, a yield takes long, and one is enough.
		if len(n.commits) == 0 && time.Since(began) < time.Millisecond {
			runtime.Gosched()
		}
		select {
		case s = <-n.commits:
		default:
			return group
		}
	}
	return group
}
