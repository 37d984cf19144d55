package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// HistoryRow is a row of the history table.
type HistoryRow struct {
	audit.Record
	Version int64
	Patch   []byte
	// Tags is for writing only, and Root for scanning.
	Tags audit.Tags
	Root uuid.UUID
}

// Snapshot is the state of an open tree as of one version.
type Snapshot struct {
	Version int64
	// Heads has the end of each open process's chain, by its number.
	Heads map[uint32]audit.Head
	State []byte
}

func (b *batch) insertHistory(rows []*HistoryRow, won *[]uuid.UUID) {
	if len(rows) == 0 {
		return
	}
	b.guarded(won, `
		INSERT INTO wfmc.history (root_id, child_id, version, time, last_seq, hash, events, patch)
		SELECT root_id, nullif(process_id, root_id), version, time, last_seq, hash, events, nullif(patch, '')
		FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::bigint[], $6::bytea[], $7::text[], $8::text[])
			AS r (root_id, process_id, version, time, last_seq, hash, events, patch)`,
		column(rows, func(r *HistoryRow) pgtype.UUID { return pgID(ids.Root(r.ProcessID)) }),
		column(rows, func(r *HistoryRow) pgtype.UUID { return pgID(r.ProcessID) }),
		column(rows, func(r *HistoryRow) int64 { return r.Version }),
		column(rows, func(r *HistoryRow) time.Time { return r.Time }),
		column(rows, func(r *HistoryRow) int64 { return r.Head.Seq }),
		column(rows, func(r *HistoryRow) []byte { return r.Head.Hash[:] }),
		column(rows, func(r *HistoryRow) []byte { return r.Events }),
		column(rows, func(r *HistoryRow) []byte { return r.Patch }))
}

func (b *batch) writeSnapshot(c *Commit) {
	switch {
	case c.DropSnapshot:
		b.add(`DELETE FROM wfmc.snapshot WHERE root_id = $1`, c.Root)
	case c.Snapshot != nil:
		b.add(`
			INSERT INTO wfmc.snapshot (root_id, version, heads, state) VALUES ($1, $2, $3::json, $4::text)
			ON CONFLICT (root_id) DO UPDATE SET version = excluded.version, heads = excluded.heads, state = excluded.state`,
			c.Root, c.Snapshot.Version, c.Snapshot.Heads, c.Snapshot.State)
	}
}

const historyColumns = `coalesce(h.child_id, h.root_id), h.version, h.time, h.last_seq, h.hash, h.events`

// scanHistory reads historyColumns, and then the columns for more.
func scanHistory(row pgx.CollectableRow, r *HistoryRow, more ...any) error {
	var hash []byte
	err := row.Scan(append([]any{(*[16]byte)(&r.ProcessID), &r.Version, &r.Time, &r.Head.Seq, &hash, &r.Events}, more...)...)
	copy(r.Head.Hash[:], hash)
	return err
}

func rowToHistory(row pgx.CollectableRow) (r HistoryRow, err error) {
	err = scanHistory(row, &r, &r.Patch)
	return r, err
}

// StoredTree is what it takes to restore a tree. A closed one has Root only.
type StoredTree struct {
	Root     ProcessInfo
	Snapshot Snapshot
	// Tail is the history after the snapshot.
	Tail []HistoryRow
}

// LoadTree reads the tree of a root process. It is one statement, so that it
// sees one moment.
func (s Store) LoadTree(ctx context.Context, root uuid.UUID) (tree StoredTree, found bool, err error) {
	var heads []byte
	scan := func(row pgx.CollectableRow) (t StoredTree, err error) {
		var processes []pgtype.UUID
		var times []time.Time
		var seqs []int64
		var hashes, events, patches [][]byte
		err = scanProcess(row, &t.Root, &t.Snapshot.Version, &heads, &t.Snapshot.State,
			&processes, &times, &seqs, &hashes, &events, &patches)
		for i := range patches {
			r := HistoryRow{Version: t.Snapshot.Version + int64(i) + 1, Patch: patches[i]}
			r.Record = audit.Record{ProcessID: processes[i].Bytes, Time: times[i], Head: audit.Head{Seq: seqs[i]}, Events: events[i]}
			copy(r.Head.Hash[:], hashes[i])
			t.Tail = append(t.Tail, r)
		}
		return t, err
	}
	tree, found, err = first(list(ctx, s, byIndex, scan, `
		SELECT `+processColumns+`, coalesce(s.version, 0), s.heads, s.state, tail.*
		FROM `+processTables+`
		LEFT JOIN wfmc.snapshot s ON s.root_id = p.root_id,
		LATERAL (
			SELECT array_agg(coalesce(child_id, root_id)), array_agg(time), array_agg(last_seq),
				array_agg(hash), array_agg(events), array_agg(patch)
			FROM (SELECT * FROM wfmc.history h
				WHERE h.root_id = p.root_id AND h.version > coalesce(s.version, 0) AND p.state LIKE 'open.%'
				ORDER BY h.version) h) tail
		WHERE p.root_id = $1 AND p.id = $1`, pgID(root)))
	if found && heads != nil && json.Unmarshal(heads, &tree.Snapshot.Heads) != nil {
		err = fmt.Errorf("%w: the snapshot of process %s cannot be read", process.ErrDamaged, root)
	}
	return tree, found, err
}

// Reserve appends an empty row to an open tree, which holds off every other
// writer until the transaction ends. It reports false if one came first.
func (s Store) Reserve(ctx context.Context, root uuid.UUID) (bool, error) {
	reserved, _, err := first(list(ctx, s, "", pgx.RowTo[bool], `
		WITH open AS (SELECT FROM wfmc.process WHERE root_id = $1 AND id = $1 AND state LIKE 'open.%'),
		added AS (
			INSERT INTO wfmc.history (root_id, version, time, last_seq, hash, events)
			SELECT root_id, version + 1, time, 0, '', '[]' FROM wfmc.history, open WHERE root_id = $1
			ORDER BY version DESC LIMIT 1
			ON CONFLICT DO NOTHING RETURNING 1)
		SELECT EXISTS (SELECT FROM added) OR NOT EXISTS (SELECT FROM open)`, root))
	return reserved, err
}

// Moved returns the roots whose trees are past the given versions.
func (s Store) Moved(ctx context.Context, versions map[uuid.UUID]int64) ([]uuid.UUID, error) {
	var roots []pgtype.UUID
	var known []int64
	for root, version := range versions {
		roots, known = append(roots, pgID(root)), append(known, version)
	}
	return list(ctx, s, byIndex, pgx.RowTo[uuid.UUID], `
		SELECT r.root_id FROM unnest($1::uuid[], $2::bigint[]) AS r (root_id, version)
		JOIN wfmc.history h ON h.root_id = r.root_id AND h.version = r.version + 1`, roots, known)
}

// Has reports whether this very commit is stored. It settles one whose reply was lost.
func (s Store) Has(ctx context.Context, c *Commit) (bool, error) {
	last := &c.History[len(c.History)-1]
	// A commit whose wait for the standby was cut short is visible and not yet safe.
	// Writing to the log makes this transaction wait for all that came before it.
	rows, err := s.exec(ctx, durable+`, `+byIndex, `
		SELECT pg_logical_emit_message(true, 'wfmc', '') FROM wfmc.history WHERE root_id = $1 AND version = $2 AND time = $3 AND hash = $4 AND patch = $5::text`,
		c.Root, last.Version, last.Time, last.Head.Hash[:], last.Patch)
	return rows > 0, err
}

// Trail is a process and some rows of its history. The engine's own history has
// no process.
type Trail struct {
	Process ProcessInfo
	Found   bool
	Rows    []HistoryRow
}

// History returns a process with up to limit rows that have events after seq.
func (s Store) History(ctx context.Context, process uuid.UUID, afterSeq int64, limit int) (t Trail, err error) {
	where := `h.child_id = $1`
	if process == ids.Root(process) {
		where = `h.root_id = $1 AND h.child_id IS NULL`
	}
	var found []ProcessInfo
	b := s.batch(byIndex)
	collect(b, &found, rowToProcess, oneProcess, pgID(ids.Root(process)), pgID(process))
	collect(b, &t.Rows, rowToHistory, `
		SELECT `+historyColumns+`, NULL FROM wfmc.history h
		WHERE `+where+` AND h.last_seq > greatest($2::bigint, 0)
		ORDER BY h.version LIMIT $3`, pgID(process), afterSeq, limit)
	err = b.send(ctx)
	t.Process, t.Found, err = first(found, err)
	return t, err
}
