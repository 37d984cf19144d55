package wfmc

import (
	"container/list"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/ordered"
)

// Bounds on the trees that are kept at rest. The bytes are those of their
// stored form; in memory they take a few times as much.
const (
	maxResting      = 4096
	maxRestingBytes = 8 << 20
)

// restingTrees keeps the instances that were last worked on, so that the next
// command need not load them. They may be out of date: a commit finds that out.
type restingTrees struct {
	byID  map[uuid.UUID]*list.Element
	order list.List
	bytes int
}

type restingTree struct {
	*instance
	bytes int
}

func (r *restingTrees) put(in *instance) {
	entry := restingTree{instance: in}
	in.attempts, in.inbox, in.round = ordered.Map[attempt]{}, nil, round{}
	switch {
	case in.closed != nil:
		in.tree, entry.bytes = nil, in.closed.Context.Size()
	case in.tree != nil:
		entry.bytes = in.tree.snapshotBytes + in.tree.tailBytes
	default:
		return
	}
	if r.byID == nil {
		r.byID = map[uuid.UUID]*list.Element{}
	}
	r.byID[in.id] = r.order.PushBack(entry)
	r.bytes += entry.bytes
	// The last few stay whatever their size: the largest gain the most.
	for r.order.Len() > maxResting || r.bytes > maxRestingBytes && r.order.Len() > 2 {
		r.take(r.order.Front().Value.(restingTree).id)
	}
}

func (r *restingTrees) peek(id uuid.UUID) *instance {
	if element := r.byID[id]; element != nil {
		return element.Value.(restingTree).instance
	}
	return nil
}

func (r *restingTrees) take(id uuid.UUID) *instance {
	element := r.byID[id]
	if element == nil {
		return nil
	}
	entry := r.order.Remove(element).(restingTree)
	delete(r.byID, id)
	r.bytes -= entry.bytes
	return entry.instance
}
