package wfmc

import (
	"runtime"
	"slices"
	"time"

	"github.com/google/uuid"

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
)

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
	n.committed.Add(int64(len(group)))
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
			if group = slices.DeleteFunc(group, (*submission).loseIfGuessed); len(group) > 0 {
				n.writeGroup(group, carefulUntil)
			}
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

// loseIfGuessed answers a commit that rests on an unchecked view of the catalog.
func (s *submission) loseIfGuessed() bool {
	guessed := s.commit.Revision != uuid.Nil
	if guessed {
		s.done <- errLost
	}
	return guessed
}
