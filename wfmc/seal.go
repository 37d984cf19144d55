package wfmc

import (
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// seal turns what commands have done into the rows that store it, at the tree's
// time. It returns nil if they did nothing.
func (t *tree) seal() (*sql.Commit, error) {
	change := t.Flush()
	defer change.Release()
	if change.Empty() {
		return nil, nil
	}
	c := sql.NewCommit(t.ID())
	c.Key, c.Revision, t.key, t.revision = t.key, t.revision, nil, uuid.Nil
	for _, history := range change.Histories {
		if err := t.addHistory(c, history); err != nil {
			return nil, err
		}
	}
	// Their lease no longer finds them, so their rows must.
	for _, p := range change.Rested {
		c.Updated = append(c.Updated, sql.ProcessRow{ID: p.ID(), Requester: p.Requester, State: p.State, Time: t.time, Head: *p.Head()})
	}
	if len(c.History) == 0 {
		if _, err := c.AddRow(t.version, t.time, sql.Chain{Process: c.Root}, nil); err != nil {
			return nil, err
		}
	}
	var err error
	last := &c.History[len(c.History)-1]
	if last.Patch, err = change.AppendPatch(last.Patch); err != nil {
		return nil, err
	}
	for i := range c.History {
		t.count(&c.History[i])
	}
	t.addQueues(c, change)
	t.sharedBy = ""
	return c, t.addSnapshot(c)
}

func (t *tree) addHistory(c *sql.Commit, history process.History) error {
	p, events, now := history.Process, history.Events, t.time
	chain := sql.Chain{Process: p.ID(), Head: *p.Head(), Definition: p.Definition().ID, Requester: t.Root().Requester}
	record, err := c.AddRow(t.version, now, chain, events)
	if err != nil {
		return err
	}
	*p.Head() = record.Head

	changed := !p.Busy()
	for i := range events {
		e := &events[i]
		switch {
		case e.Type == audit.ProcessRequesterChanged:
			c.HandedTo, changed = p.Requester, true
		case p.Requester != "" && e.Notifies():
			c.Notifications = append(c.Notifications, sql.NotificationRow{Root: c.Root, Seq: e.Seq, Version: record.Version, Requester: p.Requester, Time: now, Due: now})
			if t.quiet && e.NewState.Closed() {
				t.ending = new(*e)
			}
			t.quiet = false
		}
		if e.Type == audit.ProcessStateChanged {
			c.Moves, changed = append(c.Moves, sql.Move{Serial: p.Serial, From: e.OldState, To: e.NewState}), true
		}
	}
	row := sql.ProcessRow{ID: p.ID(), Serial: p.Serial, Requester: p.Requester, Key: events[0].Key, State: p.State, Time: now, Version: record.Version, Head: record.Head, Busy: p.Busy() && p.State == lifecycle.Running}
	if caller := p.Caller(); caller != nil {
		row.ParentID = caller.ID()
	} else if t.root.Requester = p.Requester; t.root.State != p.State {
		t.root.State, t.root.ChangedAt = p.State, now
	}
	switch {
	case events[0].Type == audit.ProcessCreated:
		c.Created = append(c.Created, row)
	case changed:
		c.Updated = append(c.Updated, row)
	}
	return nil
}

func (t *tree) addQueues(c *sql.Commit, change *process.Change) {
	for _, x := range change.Queued {
		wait, due := x.Wait(), t.time
		if wait.Due != 0 {
			due = time.UnixMicro(wait.Due)
		}
		if wait.Kind == process.ForMessage || wait.Kind == process.ForResume {
			wait.Name, wait.Key = "", address(wait.Name, messageKey(wait.Key, t.root))
		}
		if wait.Kind == process.ForWork {
			wait.Key = t.sharedBy
		}
		if wait.Kind == process.ForWorker {
			wait.Key = Attempt{Number: x.Attempt, Worker: x.Worker}.leaseKey()
		}
		c.Queued = append(c.Queued, sql.WaitRow{ID: x.ID(), Kind: wait.Kind, Name: wait.Name, Key: wait.Key, Due: due})
	}
	for _, x := range change.Dequeued {
		c.Dequeued = append(c.Dequeued, x.ID())
	}
	for _, node := range change.Leased {
		c.Leased = append(c.Leased, sql.LeaseRow{Root: c.Root, Node: node})
	}
	for _, node := range change.Released {
		c.Released = append(c.Released, sql.LeaseRow{Root: c.Root, Node: node})
	}
}

// addSnapshot writes one when the history since the last outweighs it. So
// snapshots at most double what is written, and a load reads at most twice the
// state, whatever its size.
func (t *tree) addSnapshot(c *sql.Commit) error {
	if t.root.State.Closed() {
		c.DropSnapshot = t.snapshotBytes > 0
		return nil
	}
	if t.tailRows < 64 || t.tailBytes < t.snapshotBytes {
		return nil
	}
	state, err := t.Snapshot()
	c.Snapshot = &sql.Snapshot{Version: t.version, Heads: map[uint32]audit.Head{}, State: state}
	for _, x := range t.Executions() {
		if x.IsProcess() {
			c.Snapshot.Heads[x.Number] = *x.Head()
		}
	}
	t.snapshotBytes, t.tailBytes, t.tailRows = len(state), 0, 0
	return err
}
