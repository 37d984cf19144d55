package wfmc

import (
	"context"
	"sync"
	"time"
)

// attemptContext is a handler's context. The real one, with its timer and its
// channel, is made only if the handler asks: most quick handlers never do.
type attemptContext struct {
	deadline time.Time

	mu       sync.Mutex
	real     context.Context
	stop     context.CancelFunc
	canceled bool
}

func (c *attemptContext) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }
func (c *attemptContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *attemptContext) Err() error                  { return c.get().Err() }
func (c *attemptContext) Value(key any) any           { return c.get().Value(key) }

func (c *attemptContext) get() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.real != nil {
		return c.real
	}
	if c.deadline.IsZero() {
		c.real, c.stop = context.WithCancel(context.Background())
	} else {
		c.real, c.stop = context.WithDeadline(context.Background(), c.deadline)
	}
	if c.canceled {
		c.stop()
	}
	return c.real
}

func (c *attemptContext) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.canceled = true; c.stop != nil {
		c.stop()
	}
}
