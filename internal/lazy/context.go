// Package lazy has a context for calls of users' code, most of which never look at it.
package lazy

import (
	"context"
	"sync"
	"time"
)

// Context makes the real context, with its timer and its channel, only when it is
// first asked. Set the fields before that.
type Context struct {
	Parent context.Context
	// Until is the deadline, unless it is zero.
	Until time.Time

	mu       sync.Mutex
	canceled bool
	real     context.Context
	stop     context.CancelFunc
}

// Deadline implements context.Context.
func (c *Context) Deadline() (time.Time, bool) { return c.get().Deadline() }

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.get().Done() }

// Err implements context.Context.
func (c *Context) Err() error { return c.get().Err() }

// Value implements context.Context.
func (c *Context) Value(key any) any { return c.get().Value(key) }

func (c *Context) get() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.real != nil {
		return c.real
	}
	if c.Until.IsZero() {
		c.real, c.stop = context.WithCancel(c.Parent)
	} else {
		c.real, c.stop = context.WithDeadline(c.Parent, c.Until)
	}
	if c.canceled {
		c.stop()
	}
	return c.real
}

// Cancel ends the context.
func (c *Context) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.canceled = true; c.stop != nil {
		c.stop()
	}
}
