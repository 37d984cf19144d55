package process

import (
	"maps"
	"slices"
)

// Executions returns all that the tree holds, hidden or not, oldest first.
func (t *Tree) Executions() []*Execution { return t.open.Values() }

// Clone returns a copy of an open, flushed tree that can take another course.
func (t *Tree) Clone() *Tree {
	c := New(t.id)
	c.next, c.leases = t.next, slices.Clone(t.leases)
	for _, x := range t.open.Values() {
		y := *x
		y.scope, y.processState = nil, nil
		y.Locals, y.Passes, y.Armed = maps.Clone(x.Locals), copyOf(x.Passes), copyOf(x.Armed)
		if y.Armed != nil {
			y.Armed.Later = slices.Clone(y.Armed.Later)
		}
		y.Performed = maps.Clone(x.Performed)
		for id, users := range y.Performed {
			y.Performed[id] = slices.Clone(users)
		}
		c.link(&y, c.open.Get(x.Parent))
		if x.IsProcess() {
			y.context, y.size, y.running = maps.Clone(x.context), x.size, x.running
		}
	}
	return c
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
