package wfmc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/sql"
)

// catalog caches definitions and requesters. A graph never changes. What can
// change is kept in a view, which is checked against the database at each use,
// so that a deploy or a disable on one node holds on all at once.
type catalog struct {
	graphs  sync.Map // serial → *definition.Process
	callees sync.Map // *definition.Step → *definition.Process of the same file

	view atomic.Pointer[view]

	mu      sync.Mutex
	next    *check
	reading bool
}

// view is the catalog as of one revision or later.
type view struct {
	revision uuid.UUID
	// replaced is when it took the place of another.
	replaced    time.Time
	definitions sync.Map // versionName → sql.DefinitionRow
	requesters  sync.Map // name → true
	tokens      sync.Map // hash → Token
}

type versionName struct {
	id      string
	version int
}

// check is one reading of the revision, shared by all who asked before it began.
type check struct {
	done chan struct{}
	view *view
	err  error
}

// view returns a view that has every change committed before the call.
func (e *Engine) view(ctx context.Context) (*view, error) {
	if e.store.Joined() {
		// A transaction may see what others must not, so its view is its own.
		return &view{}, nil
	}
	c := &e.node.catalog
	c.mu.Lock()
	if c.next == nil {
		c.next = &check{done: make(chan struct{})}
	}
	mine := c.next
	if !c.reading {
		c.reading = true
		go e.node.readRevisions()
	}
	c.mu.Unlock()
	select {
	case <-mine.done:
		return mine.view, unavailable(mine.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// likelyView returns the last view, unless the catalog is changing, or commits
// are failing and a start had better fail before it joins them. Whatever rests on
// the view must have its revision checked by the commit.
func (e *Engine) likelyView() *view {
	if v := e.node.catalog.view.Load(); v != nil && !e.store.Joined() && e.node.retrying.Load() == 0 && time.Since(v.replaced) > time.Second {
		return v
	}
	return nil
}

func (n *node) readRevisions() {
	c := &n.catalog
	for {
		c.mu.Lock()
		this := c.next
		c.next, c.reading = nil, this != nil
		c.mu.Unlock()
		if this == nil {
			return
		}
		revision, err := n.store.Revision(n.alive)
		if n.alive.Err() != nil {
			err = errClosed
		}
		if last := c.view.Load(); err == nil && last == nil {
			c.view.Store(&view{revision: revision})
		} else if err == nil && last.revision != revision {
			c.view.Store(&view{revision: revision, replaced: time.Now()})
		}
		this.view, this.err = c.view.Load(), err
		close(this.done)
	}
}

func (v *view) definition(ctx context.Context, store sql.Store, id string, version int) (sql.DefinitionRow, error) {
	name := versionName{id, version}
	if row, ok := v.definitions.Load(name); ok {
		return row.(sql.DefinitionRow), nil
	}
	if err := checkName("definition", id); err != nil {
		return sql.DefinitionRow{}, err
	}
	row, found, err := store.Definition(ctx, id, version)
	switch {
	case err != nil:
		return row, unavailable(err)
	case !found && version != 0:
		return row, ErrNotFound.Errorf("definition %q has no version %d", id, version)
	case !found:
		return row, ErrNotFound.Errorf("definition %q is not deployed", id)
	}
	v.definitions.Store(name, row)
	return row, nil
}

func (v *view) requester(ctx context.Context, store sql.Store, name string) error {
	if _, ok := v.requesters.Load(name); ok {
		return nil
	}
	if name == "" {
		return ErrRequesterRequired.Errorf("name the requester that is to hear how the process ends")
	}
	if err := checkName("requester", name); err != nil {
		return err
	}
	found, err := store.HasRequester(ctx, name)
	switch {
	case err != nil:
		return unavailable(err)
	case !found:
		return ErrInvalidRequester.Errorf("requester %q is not registered", name)
	}
	v.requesters.Store(name, true)
	return nil
}
