// Package crew runs many short jobs on few goroutines. A goroutine for each would
// cost a wake-up and a cold stack, which is more than such a job.
package crew

import (
	"runtime"
	"sync"
)

// Job does some work, and returns the job that is to follow, or nil. It may block
// for as long as it likes, and may end its goroutine.
type Job interface{ Run() Job }

// Crew starts jobs in the order of their arrival. The zero Crew is ready for use.
//
// While any job waits, a goroutine is on its way to take one. So a job that blocks
// holds up no other, and there are as many goroutines as the jobs keep busy.
type Crew struct {
	mu     sync.Mutex
	jobs   []Job
	taken  int
	called bool
	// idle goroutines are kept for their stacks, which have grown to size.
	idle    []chan bool
	retired bool
}

// Add queues jobs.
func (c *Crew) Add(jobs ...Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobs = append(c.jobs, jobs...)
	c.call()
}

// Retire ends the idle goroutines. Jobs are still run.
func (c *Crew) Retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, wake := range c.idle {
		wake <- false
	}
	c.idle, c.retired = nil, true
}

func (c *Crew) call() {
	if c.called || c.taken == len(c.jobs) {
		return
	}
	c.called = true
	if last := len(c.idle) - 1; last >= 0 {
		c.idle[last] <- true
		c.idle = c.idle[:last]
	} else {
		go c.work()
	}
}

func (c *Crew) work() {
	wake, keep := make(chan bool, 1), 2*runtime.GOMAXPROCS(0)+2
	for awake := true; awake; {
		c.mu.Lock()
		c.called = false
		for c.taken < len(c.jobs) {
			job := c.take()
			c.call()
			c.mu.Unlock()
			next := job.Run()
			c.mu.Lock()
			if next != nil {
				c.jobs = append(c.jobs, next)
			}
		}
		stays := !c.retired && len(c.idle) < keep
		if stays {
			c.idle = append(c.idle, wake)
		}
		c.mu.Unlock()
		awake = stays && <-wake
	}
}

func (c *Crew) take() Job {
	job := c.jobs[c.taken]
	if c.taken++; 2*c.taken >= len(c.jobs) {
		left := copy(c.jobs, c.jobs[c.taken:])
		clear(c.jobs[left:])
		c.jobs, c.taken = c.jobs[:left], 0
	}
	return job
}
