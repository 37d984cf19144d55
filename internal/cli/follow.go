package cli

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process/dryrun"
	"github.com/wfmc-go/engine/wfmc"
)

// follower reads the histories of a root process and its sub-processes as they grow.
type follower struct {
	engine *wfmc.Engine
	root   uuid.UUID
	// newest is the latest process of the tree that has been found.
	newest uuid.UUID
	open   []*followed
}

type followed struct {
	wfmc.Process
	seq   int64
	graph *definition.Process
}

func follow(engine *wfmc.Engine, root wfmc.Process) *follower {
	return &follower{engine: engine, root: root.ID, newest: root.ID, open: []*followed{{Process: root}}}
}

// next returns the events since the last call. Callers are read before their
// sub-processes, so that none is seen to end with its sub-process's events unread.
func (f *follower) next(ctx context.Context) ([]audit.Event, error) {
	events, err := f.read(ctx, f.open)
	if err != nil {
		return nil, err
	}
	found, err := f.newSubProcesses(ctx)
	if err != nil {
		return nil, err
	}
	more, err := f.read(ctx, found)
	f.open = slices.DeleteFunc(append(f.open, found...), func(p *followed) bool { return p.State.Closed() })
	return dryrun.InCausalOrder(append(events, more...)), err
}

func (f *follower) read(ctx context.Context, processes []*followed) ([]audit.Event, error) {
	var all []audit.Event
	for _, p := range processes {
		events, err := historyAfter(ctx, f.engine, p.ID, p.seq)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if p.seq = e.Seq; e.Type == audit.ProcessStateChanged {
				p.State = e.NewState
			}
		}
		all = append(all, events...)
	}
	return all, nil
}

// newSubProcesses relies on a list of processes having the newest first.
func (f *follower) newSubProcesses(ctx context.Context) ([]*followed, error) {
	var found []*followed
	for page, more := (wfmc.Page{Limit: 16}), true; more; {
		list, err := f.engine.Processes(ctx, wfmc.Filter{Root: f.root}, page)
		if err != nil {
			return nil, err
		}
		page.After, more = list.Next, list.Next != ""
		for _, p := range list.Items {
			if p.ID == f.newest {
				more = false
				break
			}
			found = append(found, &followed{Process: p})
		}
	}
	if len(found) > 0 {
		f.newest = found[0].ID
	}
	slices.Reverse(found)
	return found, nil
}

// graph returns the version of the definition that a process runs, or nil if
// the process began after the last call of next.
func (f *follower) graph(ctx context.Context, id uuid.UUID) (*definition.Process, error) {
	i := slices.IndexFunc(f.open, func(p *followed) bool { return p.ID == id })
	if i < 0 {
		return nil, nil
	}
	p := f.open[i]
	if p.graph == nil {
		manager, err := f.engine.Manager(ctx, p.Definition, p.Version)
		if err != nil {
			return nil, err
		}
		p.graph = manager.Graph
	}
	return p.graph, nil
}
