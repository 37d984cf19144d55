package wfmc

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// tree is the kernel's tree with its place in the store.
type tree struct {
	*process.Tree
	root    sql.ProcessInfo
	version int64
	time    time.Time

	// quiet says that the root is known to have had no notification, and ending is
	// the event that closed it while that was so.
	quiet  bool
	ending *audit.Event
	// key is stored with the first commit, and revision checked by it.
	key      *sql.StartKey
	revision uuid.UUID
	// wanted is the work that this node is to claim in the next commit.
	wanted []uuid.UUID
	// sharedBy is this node, if it leaves some of that commit's work to others.
	sharedBy string

	snapshotBytes, tailBytes, tailRows int
}

func newTree(id uuid.UUID) *tree {
	return &tree{Tree: process.New(id), quiet: true}
}

func loadTree(lib *library, root uuid.UUID) (*tree, error) {
	stored, found, err := lib.store.LoadTree(lib.ctx, root)
	switch {
	case err != nil:
		return nil, err
	case !found:
		return nil, errNoProcess(root)
	case stored.Root.State.Closed():
		return &tree{Tree: process.Closed(root, stored.Root.State), root: stored.Root}, nil
	}
	t := &tree{root: stored.Root, version: stored.Snapshot.Version, snapshotBytes: len(stored.Snapshot.State)}
	restorer, heads, err := t.replay(stored)
	if err != nil {
		return nil, err
	}
	if t.Tree, err = restorer.Tree(root, lib); err != nil {
		return nil, err
	}
	for number, head := range heads {
		if p := t.Find(ids.Member(root, number)); p != nil && p.IsProcess() {
			*p.Head() = head
		}
	}
	return t, nil
}

// replay also returns the end of each process's chain, by its number.
func (t *tree) replay(stored sql.StoredTree) (*process.Restorer, map[uint32]audit.Head, error) {
	restorer, heads := process.NewRestorer(), stored.Snapshot.Heads
	if heads == nil {
		heads = map[uint32]audit.Head{}
	} else if err := restorer.Patch(stored.Snapshot.State); err != nil {
		return nil, nil, err
	}
	for _, row := range stored.Tail {
		events, err := row.Decode()
		if err != nil {
			return nil, nil, fmt.Errorf("%w: %w", process.ErrDamaged, err)
		}
		if len(events) > 0 {
			restorer.Events(row.ProcessID, events)
			heads[ids.Number(row.ProcessID)] = row.Head
		}
		if len(row.Patch) > 0 {
			if err := restorer.Patch(row.Patch); err != nil {
				return nil, nil, err
			}
		}
		t.count(&row)
	}
	return restorer, heads, nil
}

func (t *tree) count(row *sql.HistoryRow) {
	t.version, t.time = row.Version, row.Time
	t.tailRows++
	t.tailBytes += len(row.Events) + len(row.Patch)
}

// at keeps a tree's history in order of time even if nodes' clocks differ a little.
func (t *tree) at(now time.Time) time.Time {
	if now.Before(t.time) {
		return t.time.UTC()
	}
	return now
}
