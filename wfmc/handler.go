package wfmc

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/executor"
)

// HandlerOptions says how a handler is run. Its zero value is the default.
type HandlerOptions struct {
	// Timeout bounds one attempt, which then counts as failed. The default is
	// 10 minutes; a negative value means none.
	Timeout time.Duration

	Retry activity.RetryPolicy

	// Concurrency is how many attempts this node runs at once. Further work waits
	// in the database, where any node may take it. Default 10,000.
	Concurrency int
}

// Handle binds a function to an application's name on this node.
//
// The application's IN parameters are decoded into In, and Out is encoded into
// its OUT parameters, both as encoding/json does; use json.Number or a decimal
// type for exact numbers. An Out that is no struct or map is a deciding node's
// answer. [activity.FromContext] gives the idempotency key. See
// [activity.Handler] for the rest of the contract. Options may be nil.
func Handle[In, Out any](e *Engine, application string, f func(context.Context, In) (Out, error), options *HandlerOptions) {
	e.Bind(application, activity.Typed(f), options)
}

// Bind is [Handle] for a handler that takes and returns untyped values. It
// replaces an earlier one. Work that waits for the application is taken up.
func (e *Engine) Bind(application string, run activity.Handler, options *HandlerOptions) {
	// No definition can name it, and it would fail the claims of every handler.
	if err := checkName("application", application); err != nil {
		e.node.config.Logger.Error("a handler was not bound", "error", err)
		return
	}
	h := &handler{application: application, run: run}
	if options != nil {
		h.HandlerOptions = *options
	}
	h.Timeout, h.Concurrency = cmp.Or(h.Timeout, 10*time.Minute), cmp.Or(max(h.Concurrency, 0), 10_000)
	n := e.node
	n.locked(func() {
		handlers := maps.Clone(*n.handlers.Load())
		handlers[application] = h
		n.handlers.Store(&handlers)
	})
	n.workPace.Nudge()
}

type handler struct {
	HandlerOptions
	application string
	run         activity.Handler

	busy atomic.Int64
	// backlog says that work waits in the queue, and new work must not jump it.
	backlog atomic.Bool
	// quick says that the last run took less than handing it to another node would.
	quick atomic.Bool
	turn  atomic.Int64
}

func (n *node) handler(application string) *handler { return (*n.handlers.Load())[application] }

func (h *handler) free() int { return h.Concurrency - int(h.busy.Load()) }

func (h *handler) acquire() bool {
	if h.busy.Add(1) > int64(h.Concurrency) {
		h.busy.Add(-1)
		return false
	}
	return true
}

func (n *node) releaseSlot(h *handler) {
	if h.busy.Add(-1); h.backlog.Load() {
		n.workPace.Nudge()
	}
}

// BindAll binds the Python, Node and HTTP applications of a file. Close the set
// after the engine.
func (e *Engine) BindAll(set *executor.Set) {
	for _, a := range set.Applications {
		e.Bind(a.Name, a.Handler, &HandlerOptions{Timeout: a.Timeout, Retry: a.Retry, Concurrency: a.Concurrency})
	}
}
