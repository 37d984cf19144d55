package wfmc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// EraseOptions says how far an erasure goes.
type EraseOptions struct {
	// FreeKeys also deletes the hashes by which a repeat of the process's start, or of
	// a message to it, is known. Such a repeat then counts as new. Without it, whoever
	// has the database can test a guess at the key or at a message's id.
	FreeKeys bool
	By       By
}

// Erase removes the personal data of a closed root process and its synchronous
// sub-processes: all values, reasons and messages, and the key. Who did what and
// when stays, and still verifies. It is refused with [ErrUpdateNotAllowed] while
// the process is open or held, or its requester has not heard how it ended.
func (e *Engine) Erase(ctx context.Context, id uuid.UUID, options EraseOptions) error {
	err := e.administer(ctx, options.By, func(a *admin) error {
		info, err := a.root(id)
		if err != nil {
			return err
		}
		keys, err := a.listenedFor(id)
		if err != nil {
			return err
		}
		o, err := a.store.Obstacles(ctx, id, keys)
		switch {
		case err != nil:
			return err
		case !info.State.Closed():
			return ErrUpdateNotAllowed.Errorf("process %s is %s; only a closed one can be erased", id, info.State)
		case o.Held:
			return ErrUpdateNotAllowed.Errorf("process %s is under a legal hold", id)
		case o.Undelivered > 0:
			return ErrUpdateNotAllowed.Errorf("process %s has %d notifications or messages that are yet to be delivered: a notification until its requester acknowledges it, a message until it is consumed or expires", id, o.Undelivered)
		case o.MailUntil != nil:
			return ErrUpdateNotAllowed.Errorf("process %s cannot be erased whole while a message to its key waits, until %s", id, o.MailUntil.UTC().Format(time.RFC3339))
		}
		if err := a.erase(info, o.Version, keys); err != nil || !options.FreeKeys {
			return err
		}
		return a.freeKeys(id)
	})
	e.node.locked(func() { e.node.resting.take(id) })
	return err
}

func (a *admin) root(id uuid.UUID) (sql.ProcessInfo, error) {
	info, err := a.info(a.ctx, id)
	if err == nil && id != ids.Root(id) {
		err = ErrUpdateNotAllowed.Errorf("process %s goes with its root, %s", id, ids.Root(id))
	}
	return info, err
}

// listenedFor returns the correlation keys that a tree's definitions have worked out.
func (a *admin) listenedFor(root uuid.UUID) (all []string, err error) {
	patches, err := a.store.KeyedPatches(a.ctx, root)
	for _, patch := range patches {
		keys, err := process.KeysIn(patch)
		if err != nil {
			return nil, err
		}
		all = append(all, keys...)
	}
	return all, err
}

func (a *admin) erase(root sql.ProcessInfo, version int64, keys []string) error {
	rows, err := a.store.Trees(a.ctx, sql.Range{}, []uuid.UUID{root.ID})
	if err != nil {
		return err
	}
	var blanked []*sql.HistoryRow
	var replay audit.Replay
	c, now := sql.NewCommit(root.ID), a.node.now()
	for i := range rows {
		row := &rows[i]
		events, err := row.Decode()
		if err != nil || len(events) == 0 || events[0].Type == audit.ProcessErased {
			return err
		}
		for i := range events {
			replay.Apply(&events[i])
		}
		if row.Events, err = audit.Blank(events); err != nil {
			return err
		}
		if blanked = append(blanked, &row.HistoryRow); i+1 < len(rows) && rows[i+1].ProcessID == row.ProcessID {
			continue
		}
		chain := sql.Chain{Process: row.ProcessID, Head: row.Head, Definition: row.Subject.Definition, Requester: root.Requester}
		record, err := c.AddRow(version, now, chain, []audit.Event{a.event(audit.ProcessErased)})
		if err != nil {
			return err
		}
		c.Updated = append(c.Updated, sql.ProcessRow{ID: row.ProcessID, State: replay.State, Requester: replay.Requester, Time: now, Head: record.Head})
		replay = audit.Replay{}
	}
	return a.store.Erase(a.ctx, blanked, c, keys)
}

func (a *admin) freeKeys(root uuid.UUID) error {
	if freed, err := a.store.FreeKeys(a.ctx, root); !freed {
		return err
	}
	event := a.event(audit.KeysFreed)
	event.Origin = root
	return a.record("", event)
}

// SetHold places or lifts a legal hold, which keeps a root process from being
// erased or purged.
func (e *Engine) SetHold(ctx context.Context, id uuid.UUID, held bool, by By) error {
	return e.administer(ctx, by, func(a *admin) error {
		if _, err := a.root(id); err != nil {
			return err
		}
		if changed, err := a.store.SetHold(ctx, id, held); !changed {
			return err
		}
		event := a.event(audit.HoldChanged)
		event.Origin, event.OldData, event.NewData = id, data.Values{"held": data.Bool(!held)}, data.Values{"held": data.Bool(held)}
		return a.record("", event)
	})
}

// Holds lists the processes under a legal hold.
func (e *Engine) Holds(ctx context.Context) ([]uuid.UUID, error) {
	held, err := e.store.Holds(ctx)
	return append([]uuid.UUID{}, held...), unavailable(err)
}

// PurgeOptions says which closed processes to delete.
type PurgeOptions struct {
	// Before is required: only processes that closed before it go.
	Before time.Time
	// Definition is any by default.
	Definition string
	// DryRun counts, and changes nothing.
	DryRun bool
	By     By
	// Progress, unless it is nil, is told the counts so far.
	Progress func(Purged)
}

// Purged counts the root processes that a purge deleted, and those that it kept.
type Purged struct {
	Processes   int `json:"processes"`
	Held        int `json:"held"`
	Undelivered int `json:"undelivered"`
}

// Purge deletes old closed root processes with all that is theirs, a batch to a
// transaction, and frees their keys. Those under a hold, or with a notification
// or message that is yet to be delivered, stay. Each batch is an event, and each row's hash is
// kept, so [Engine.Verify] can tell a purge from tampering.
func (e *Engine) Purge(ctx context.Context, options PurgeOptions) (done Purged, err error) {
	const batch = 2000
	if options.Before.IsZero() {
		return done, ErrInvalidData.Errorf("say before when processes must have closed")
	}
	if err := checkText("definition", options.Definition, maxName); err != nil {
		return done, err
	}
	var after uuid.UUID
	for more := true; more; {
		counts := done
		purge := func(a *admin) error {
			aged, err := a.store.Aged(ctx, options.Before, options.Definition, after, batch)
			var roots []uuid.UUID
			for _, p := range aged {
				if after = p.Root; p.Held {
					counts.Held++
				} else if p.Undelivered {
					counts.Undelivered++
				} else {
					roots = append(roots, p.Root)
				}
			}
			counts.Processes, more = counts.Processes+len(roots), len(aged) == batch
			if len(roots) == 0 || options.DryRun {
				return err
			}
			return a.purge(roots, options.Before)
		}
		if options.DryRun {
			err = purge(&admin{Engine: e, ctx: ctx})
		} else {
			err = e.administer(ctx, options.By, purge)
		}
		if err != nil {
			return done, unavailable(err)
		}
		if done = counts; options.Progress != nil {
			options.Progress(done)
		}
	}
	if !options.DryRun && options.Definition == "" {
		err = e.store.PurgeMessages(ctx, options.Before)
	}
	if done.Processes > 0 && !options.DryRun && !e.store.Joined() {
		err = cmp.Or(err, e.store.File(ctx), e.store.SweepFeed(ctx, options.Before))
	}
	return done, unavailable(err)
}

func (a *admin) purge(roots []uuid.UUID, before time.Time) error {
	event := a.event(audit.ProcessesPurged)
	event.NewData = data.Values{
		"closed_before": data.Text(before.UTC().Format(time.RFC3339Nano)), "processes": data.Int(int64(len(roots))), "digest": purgeDigest(roots),
	}
	seq, err := a.store.Record(a.ctx, a.node.now(), "", event)
	if err != nil {
		return err
	}
	return a.store.Purge(a.ctx, roots, seq)
}

func purgeDigest(roots []uuid.UUID) data.Value {
	sum := sha256.New()
	for _, root := range roots {
		sum.Write(root[:])
	}
	return data.Text(audit.Hash(sum.Sum(nil)).String())
}

// verifyPurges checks that the trees which are marked as purged are the very ones
// that a purge's event names.
func (e *Engine) verifyPurges(ctx context.Context, report *audit.Report) error {
	for after := int64(0); ; {
		batches, err := e.store.PurgeBatches(ctx, after)
		if len(batches) == 0 {
			return unavailable(err)
		}
		for _, batch := range batches {
			trail, err := e.store.History(ctx, audit.System, batch.Seq-1, 1)
			if err != nil {
				return unavailable(err)
			}
			var events []audit.Event
			if len(trail.Rows) > 0 {
				events, _ = trail.Rows[0].Decode() // damage has been reported
			}
			if after = batch.Seq; len(events) == 1 && events[0].Type == audit.ProcessesPurged && events[0].NewData["digest"] == purgeDigest(batch.Roots) {
				report.Purged += len(batch.Roots)
				continue
			}
			for _, root := range batch.Roots {
				report.Add(root, "it is marked as purged by event %d, which does not record that purge", batch.Seq)
			}
		}
	}
}
