package sql

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
)

// Commit is all that one change to one tree writes.
type Commit struct {
	Root uuid.UUID
	// Key is set when a root is created with one.
	Key *StartKey
	// Revision, unless it is zero, must still be the catalog's: see [Outdated].
	Revision uuid.UUID
	// History is never empty. Its first row is the version check.
	History []HistoryRow

	Created, Updated []ProcessRow
	Moves            []Move
	Queued           []WaitRow
	Dequeued         []uuid.UUID
	Leased, Released []LeaseRow
	Notifications    []NotificationRow

	// HandedTo is the new requester, which gets what the old has not acknowledged.
	HandedTo string

	// Snapshot replaces the tree's snapshot, and DropSnapshot deletes it.
	Snapshot     *Snapshot
	DropSnapshot bool
}

var spareCommits = sync.Pool{New: func() any { return new(Commit) }}

// NewCommit returns an empty commit for a tree.
func NewCommit(root uuid.UUID) *Commit {
	c := spareCommits.Get().(*Commit)
	c.Root = root
	return c
}

// Release lets a later [NewCommit] use the commit's memory. It need not be called.
func (c *Commit) Release() {
	const small = 4 << 10
	if c.Size() < small {
		*c = Commit{
			History: c.History[:0], Created: c.Created[:0], Updated: c.Updated[:0], Moves: c.Moves[:0],
			Leased: c.Leased[:0], Released: c.Released[:0], Notifications: c.Notifications[:0],
		}
		spareCommits.Put(c)
	}
}

// Size returns about how many bytes the commit stores.
func (c *Commit) Size() (size int) {
	for i := range c.History {
		size += len(c.History[i].Events) + len(c.History[i].Patch)
	}
	return size
}

// Plain reports whether the commit only appends to history, as most steps do.
func (c *Commit) Plain() bool {
	others := len(c.Created) + len(c.Updated) + len(c.Queued) + len(c.Dequeued) + len(c.Leased) + len(c.Released) + len(c.Notifications)
	return others == 0 && c.Snapshot == nil
}

// Chain is where a process's next events go, and what a query finds them by.
type Chain struct {
	Process               uuid.UUID
	Head                  audit.Head
	Definition, Requester string
}

// AddRow seals events as a row of history. Its version is the next after the
// tree's stored one and the commit's other rows.
func (c *Commit) AddRow(stored int64, now time.Time, chain Chain, events []audit.Event) (*HistoryRow, error) {
	c.History = slices.Grow(c.History, 1)[:len(c.History)+1]
	row := &c.History[len(c.History)-1]
	row.Version, row.Patch, row.Tags = stored+int64(len(c.History)), row.Patch[:0], audit.TagsOf(chain.Definition, chain.Requester, events)
	return row, row.Seal(chain.Process, now, chain.Head, events)
}

const (
	// lockWait bounds the wait for a tree that a caller's open transaction has changed,
	// and idleWait the time for which a node that freezes between statements holds others up.
	lockWait, idleWait = "100ms", "5s"

	brief     = `set_config('lock_timeout', '` + lockWait + `', true)`
	impatient = `set_config('idle_in_transaction_session_timeout', '` + idleWait + `', true)`
	named     = `set_config('application_name', 'wfmc commit', true)`
	writing   = durable + `, ` + byIndex + `, ` + brief + `, ` + impatient + `, ` + named
)

// EndStalled ends the sessions of this role that have waited that long for the rest
// of a commit, from a node that froze or was cut off. No time-out covers that wait.
func (s Store) EndStalled(ctx context.Context, age time.Duration) error {
	_, err := s.exec(ctx, "", `
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = 'wfmc commit' AND usename = session_user AND datname = current_database()
			AND wait_event = 'ClientRead' AND state_change < now() - $1::interval`, age)
	return err
}

// Writing is Transact for a transaction that writes commits.
func (s Store) Writing(ctx context.Context, f func(Store) error) error {
	if s.Joined() {
		return f(s)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.transact(ctx, writing, func(s Store, _ pgx.Tx) error { return f(s) })
}

// Write stores the commits in one transaction, with one round trip. If one has
// lost a race, it fails and stores none; [Store.WriteWinners] then sorts it out.
func (s Store) Write(ctx context.Context, commits []*Commit) error {
	// In order of key, rows find their pages of each index at hand.
	slices.SortFunc(commits, func(a, b *Commit) int { return bytes.Compare(a.Root[:], b.Root[:]) })
	history := gather(commits, func(c *Commit) []HistoryRow { return c.History })
	b := s.batch(writing)
	b.insertKeys(commits, nil)
	if !s.direct {
		b.insertHistory(history, nil)
		b.writeRest(commits)
		return b.send(ctx)
	}
	copying := b.add(copyHistory)
	b.writeRest(commits)
	return b.stream(ctx, copying, history)
}

// WriteWinners stores the commits whose key and version are still free, and
// returns them. A lost race is no error, so it spares a caller's transaction.
func (s Store) WriteWinners(ctx context.Context, commits []*Commit) (won []*Commit, err error) {
	err = s.Writing(ctx, func(s Store) error {
		b := s.batch("")
		var keyed, versioned []uuid.UUID
		b.insertKeys(commits, &keyed)
		if err := b.send(ctx); err != nil {
			return err
		}
		won = slices.DeleteFunc(slices.Clone(commits), func(c *Commit) bool { return c.Key != nil && !slices.Contains(keyed, c.Root) })

		b = s.batch("")
		b.insertHistory(gather(won, func(c *Commit) []HistoryRow { return c.History[:1] }), &versioned)
		if err := b.send(ctx); err != nil {
			return err
		}

		b = s.batch("")
		won = slices.DeleteFunc(won, func(c *Commit) bool {
			lost := !slices.Contains(versioned, c.Root)
			if lost && c.Key != nil {
				b.deleteKey(c.Key)
			}
			return lost
		})
		b.insertHistory(gather(won, func(c *Commit) []HistoryRow { return c.History[1:] }), nil)
		b.writeRest(won)
		return b.send(ctx)
	})
	return won, err
}

func (b *batch) writeRest(commits []*Commit) {
	b.insertProcesses(gather(commits, func(c *Commit) []ProcessRow { return c.Created }), revisionsOf(commits))
	b.updateProcesses(gather(commits, func(c *Commit) []ProcessRow { return c.Updated }))
	b.upsertWaits(gather(commits, func(c *Commit) []WaitRow { return c.Queued }))
	b.deleteWaits(gather(commits, func(c *Commit) []uuid.UUID { return c.Dequeued }))
	b.insertLeases(gather(commits, func(c *Commit) []LeaseRow { return c.Leased }))
	b.deleteLeases(gather(commits, func(c *Commit) []LeaseRow { return c.Released }))
	for _, c := range commits {
		if c.HandedTo != "" {
			b.handOver(c.Root, c.HandedTo, c.History[0].Time)
		}
		b.writeSnapshot(c)
	}
	b.insertNotifications(gather(commits, func(c *Commit) []NotificationRow { return c.Notifications }))
	b.insertUnfiled(commits)
}

func revisionsOf(commits []*Commit) []uuid.UUID {
	var revisions []uuid.UUID
	for _, c := range commits {
		if c.Revision != uuid.Nil && !slices.Contains(revisions, c.Revision) {
			revisions = append(revisions, c.Revision)
		}
	}
	return revisions
}

// guarded adds an insert. With won, rows that conflict are passed over, and the
// roots of the others are collected; without, a conflict is an error.
func (b *batch) guarded(won *[]uuid.UUID, insert string, args ...any) {
	if won == nil {
		b.add(insert, args...)
		return
	}
	collect(b, won, pgx.RowTo[uuid.UUID], insert+` ON CONFLICT DO NOTHING RETURNING root_id`, args...)
}

func gather[R any](commits []*Commit, rows func(*Commit) []R) []*R {
	n := 0
	for _, c := range commits {
		n += len(rows(c))
	}
	all := make([]*R, 0, n)
	for _, c := range commits {
		own := rows(c)
		for i := range own {
			all = append(all, &own[i])
		}
	}
	return all
}
