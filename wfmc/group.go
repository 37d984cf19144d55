package wfmc

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/wfmc-go/engine/internal/crew"
)

const (
	// Three groups at a time, for each committer, keep the database, its disk and the node busy together.
	mostGroups = 3
	// fullGroup is the size from which a larger group gains little.
	fullGroup = 128
	// maxGroupBytes keeps a group of large commits within a statement's limits.
	maxGroupBytes = 8 << 20
	// slowCommit is how long a group that is not full holds the next back.
	slowCommit = 5 * time.Millisecond
)

// committer is the job that writes all commits that are waiting: a lone one goes at
// once, and under load groups grow by themselves. A small group costs nearly as much
// as a large one, so the next is left to grow until it is written, or proves slow.
type committer struct {
	node *node

	mu      sync.Mutex
	waiting []*instance
	// writing counts the groups under way. Held says that one holds the next back,
	// and due that the job is with the crew.
	writing   int
	held, due bool
	// Where one race was lost, more will be: until then, groups expect to lose.
	carefulUntil time.Time
}

// commit has the round's commit written, and then gives the instance back to the crew.
// Plain steps have a committer of their own: their groups need only two statements,
// and so are written while those with starts and endings still run theirs.
func (n *node) commit(in *instance) crew.Job {
	c := &n.otherCommits
	if in.round.commit.Plain() {
		c = &n.plainCommits
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, in)
	return c.claim()
}

// claim returns the committer if a group may go, and the caller must then have it
// run. It needs c.mu.
func (c *committer) claim() crew.Job {
	if c.due || len(c.waiting) == 0 || c.writing == mostGroups || c.held && len(c.waiting) < fullGroup {
		return nil
	}
	c.due = true
	return c
}

// change applies f, and has the next group written if that lets it go.
func (c *committer) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	if job := c.claim(); job != nil {
		c.node.crew.Add(job)
	}
}

func (c *committer) Run() crew.Job {
	// The callers whom the last group let go may be about to come back.
	runtime.Gosched()
	var group []*instance
	var careful bool
	var slow *time.Timer
	c.change(func() {
		group, careful = c.take(), time.Now().Before(c.carefulUntil)
		c.writing, c.due = c.writing+1, false
		if len(group) < fullGroup && !c.held {
			c.held, slow = true, time.AfterFunc(slowCommit, func() { c.change(func() { c.held = false }) })
		}
	})
	c.node.committed.Add(int64(len(group)))
	lost := c.node.writeGroup(group, careful)
	jobs := make([]crew.Job, len(group))
	for i, in := range group {
		jobs[i] = in
	}
	c.node.crew.Add(jobs[1:]...)
	c.change(func() {
		c.writing--
		if slow != nil && slow.Stop() {
			c.held = false
		}
		if lost {
			c.carefulUntil = time.Now().Add(time.Second)
		}
	})
	return jobs[0]
}

// take needs c.mu.
func (c *committer) take() []*instance {
	// A long queue says that commits take long, and then their size is what counts.
	count, most := 0, min(len(c.waiting), max(fullGroup, len(c.waiting)/2))
	for size := 0; count < most && size <= maxGroupBytes; count++ {
		size += c.waiting[count].round.commit.Size()
	}
	group := slices.Clone(c.waiting[:count])
	c.waiting = slices.Delete(c.waiting, 0, count)
	return group
}
