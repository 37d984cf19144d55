package wfmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// VerifyOptions adjusts [Engine.Verify]. Its zero value is the default.
type VerifyOptions struct {
	// Checkpoint also finds what the database's owner has rewritten with fresh hashes.
	Checkpoint *audit.Checkpoint
	// Progress, unless it is nil, is told how many events are checked so far.
	Progress func(events int)
}

// Verify holds all history against its hashes, the current state against history,
// and the feed against both. It may run under load. An error means that it could
// not finish; what it found is in the report.
func (e *Engine) Verify(ctx context.Context, options VerifyOptions) (audit.Report, error) {
	v := &verifier{node: e.node, Report: audit.Report{Findings: []audit.Finding{}}}
	if c := options.Checkpoint; c != nil && c.Format != audit.CheckpointFormat {
		return v.Report, ErrInvalidData.Errorf("this is not a checkpoint of format %d", audit.CheckpointFormat)
	}
	err := e.eachRange(ctx, func(r sql.Range) error {
		if options.Progress != nil {
			defer func() { options.Progress(v.Events) }()
		}
		return unavailable(e.store.Consistently(ctx, func(store sql.Store) error { return v.verifyRange(ctx, store, r) }))
	})
	if err == nil && !v.sawSystem && v.system.Seq > 0 {
		v.Add(audit.System, "the engine's own history is gone")
	}
	if err == nil {
		err = e.verifyPurges(ctx, &v.Report)
	}
	if err == nil {
		err = e.verifyFeed(ctx, &v.Report, options.Checkpoint)
	}
	return v.Report, err
}

type verifier struct {
	audit.Report
	node *node
	// sawSystem says that the engine's own history was there to be checked.
	sawSystem bool

	// Of the range that is being read.
	current map[uuid.UUID]sql.CurrentProcess
	system  audit.Head
	open    []*told
}

// told is a tree as its history tells it.
type told struct {
	root      uuid.UUID
	version   int64
	processes map[uuid.UUID]*toldProcess
	// restorer is nil for a tree that is closed.
	restorer *process.Restorer
	damage   error
}

type toldProcess struct {
	audit.Chain
	audit.Replay
	created audit.Event
	// passed says that the chain has had the head that the process's row has.
	passed bool
	// timed says that the row of history that the process's row points to has its time.
	timed bool
	// shown has each activity's recorded inputs and locals, in an open tree.
	shown map[uuid.UUID][]data.Values
}

// showed reports whether history has the inputs that x would be given.
func (p *toldProcess) showed(x *process.Execution) bool {
	for name, v := range x.Inputs {
		if len(v.String()) <= process.SmallValue && !slices.ContainsFunc(p.shown[x.ID()], func(shown data.Values) bool { return shown[name] == v }) {
			return false
		}
	}
	return true
}

func (v *verifier) verifyRange(ctx context.Context, store sql.Store, r sql.Range) error {
	current, err := store.Current(ctx, r)
	if err != nil {
		return err
	}
	v.current, v.open = map[uuid.UUID]sql.CurrentProcess{}, nil
	if r.After == uuid.Nil {
		v.system = current.System // its id is the lowest, so it is in the first range
	}
	for _, p := range current.Processes {
		v.current[p.ID] = p
	}
	var tree *told
	err = store.ScanHistory(ctx, r, func(row *sql.HistoryRow) {
		if tree == nil || tree.root != row.Root {
			v.closeTree(tree)
			tree = &told{root: row.Root, processes: map[uuid.UUID]*toldProcess{}}
			if root, ok := v.current[row.Root]; ok && !root.State.Closed() {
				tree.restorer = process.NewRestorer()
			}
		}
		v.follow(tree, row)
	})
	if err != nil {
		return err
	}
	v.closeTree(tree)
	for id := range v.current {
		v.Add(id, "it has no history")
	}
	waits := map[uuid.UUID]bool{}
	for _, id := range current.Waits {
		waits[id] = true
	}
	for _, tree := range v.open {
		if err := v.verifyOpen(ctx, store, tree, slices.Contains(current.Snapshots, tree.root), waits); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) follow(tree *told, row *sql.HistoryRow) {
	p := tree.processes[row.ProcessID]
	if p == nil {
		p = &toldProcess{}
		tree.processes[row.ProcessID] = p
	}
	events, err := row.Decode()
	switch tree.version++; {
	case row.Version != tree.version:
		p.Fail(&v.Report, row.ProcessID, "commit %d of its tree is missing: events were removed or reordered", tree.version)
	case err != nil || len(events) == 0 && row.Head.Seq != 0 || ids.Root(row.ProcessID) != row.Root:
		p.Fail(&v.Report, row.ProcessID, "the events of commit %d were altered, added to or removed", row.Version)
	}
	tree.version = row.Version
	for i := range events {
		if p.Follow(&events[i], &v.Report); events[i].Seq == 1 {
			p.created = events[i]
		}
		if tree.restorer != nil || events[i].ActivityID == uuid.Nil {
			p.Apply(&events[i])
		}
		if e := &events[i]; tree.restorer != nil && e.Type == audit.ActivityContextChanged {
			if p.shown == nil {
				p.shown = map[uuid.UUID][]data.Values{}
			}
			p.shown[e.ActivityID] = append(p.shown[e.ActivityID], e.NewData)
		}
	}
	current := v.current[row.ProcessID]
	p.passed = p.passed || p.Head == current.Head
	p.timed = p.timed || row.Version == current.ChangedIn && row.Time.Equal(current.ChangedAt)
	if tree.restorer != nil {
		if tree.restorer.Events(row.ProcessID, events); len(row.Patch) > 0 {
			tree.damage = errors.Join(tree.damage, tree.restorer.Patch(row.Patch))
		}
	}
}

func (v *verifier) closeTree(tree *told) {
	if tree == nil {
		return
	}
	v.sawSystem = v.sawSystem || tree.root == audit.System
	sound := true
	for id, p := range tree.processes {
		row, stored := v.current[id]
		delete(v.current, id)
		p.Close(&v.Report, id)
		fail := func(format string, args ...any) { p.Fail(&v.Report, id, format, args...) }
		switch {
		case id == audit.System && p.Head != v.system:
			fail("the engine's own history is cut off after event %d", p.Head.Seq)
		case id == audit.System:
		case !stored:
			fail("it has history, and is missing from the processes")
		case !p.passed || p.State.Closed() && p.Head != row.Head:
			fail("its history ends at event %d, and does not lead to the event %d that the process has: it was cut off or rewritten", p.Head.Seq, row.Head.Seq)
		case row.State != p.State:
			fail("its state is %s, and its history says %s", row.State, p.State)
		case row.Requester != p.Requester || row.Subject != p.Subject || (row.ParentID == uuid.Nil) != (id == tree.root):
			fail("its requester, key, parent or definition is not the one in its history")
		case !row.CreatedAt.Equal(p.created.Time) || !row.ChangedAt.Equal(p.ChangedAt) || !p.timed:
			fail("its times are not those in its history")
		}
		sound = sound && !p.Broken
	}
	if sound && tree.restorer != nil {
		v.open = append(v.open, tree)
	}
}

// leadsTo checks that a tree from a snapshot would go on where its history ends.
func (told *told) leadsTo(t *tree) error {
	same := t.version == told.version
	for id, p := range told.processes {
		x := t.Find(id)
		same = same && (p.State.Closed() || x != nil && x.IsProcess() && *x.Head() == p.Head)
	}
	if !same {
		return fmt.Errorf("%w: its snapshot does not lead to the end of its history", process.ErrDamaged)
	}
	return nil
}

// verifyOpen holds the state from which the engine would go on against the events.
func (v *verifier) verifyOpen(ctx context.Context, store sql.Store, told *told, snapshot bool, waits map[uuid.UUID]bool) error {
	lib := v.node.library(ctx, store)
	live, err := told.restorer.Tree(told.root, lib)
	if snapshot && err == nil {
		var t *tree
		if t, err = loadTree(lib, told.root); err == nil {
			live, err = t.Tree, told.leadsTo(t)
		}
	}
	if err = errors.Join(err, told.damage); errors.Is(err, process.ErrDamaged) {
		v.Add(told.root, "%v", err)
		return nil
	} else if err != nil {
		return err
	}
	open := map[uuid.UUID]audit.Activity{}
	for id, p := range told.processes {
		for _, a := range append(p.Activities, audit.Activity{ID: id, State: p.State}) {
			if !a.State.Closed() {
				open[a.ID] = a
			}
		}
	}
	for _, x := range live.Executions() {
		id, owner := x.ID(), told.processes[x.Process().ID()]
		said := open[id]
		delete(open, id)
		switch {
		case waits[id] != (x.Wait().Kind != ""):
			v.Add(x.Process().ID(), "the queues disagree with the state of %s", x)
		case !x.Listed() && !x.IsProcess():
			continue
		case said.State != x.State || x.Listed() && said.Activity != x.Spec().Shown() || owner == nil:
			v.Add(x.Process().ID(), "%s is %s, which its history does not say", x, x.State)
		case said.Assignee != cmp.Or(x.Assignee, strings.Join(x.Offered, ", ")):
			v.Add(x.Process().ID(), "%s is with others than its history says", x)
		case !owner.showed(x):
			v.Add(x.Process().ID(), "the inputs of %s are not those in its history", x)
		case x.IsProcess() && !maps.Equal(x.Context(), owner.Context):
			v.Add(id, "its data is not that in its history")
		case x.IsProcess() && (x.Requester != owner.Requester || x.Definition().ID != owner.Subject.Definition || x.Definition().Version != owner.Subject.Version):
			v.Add(id, "it would go on with another requester or definition than that in its history")
		default:
			continue
		}
		return nil
	}
	for id := range open {
		v.Add(told.root, "history has %s open, and the current state does not", id)
		break
	}
	return nil
}
