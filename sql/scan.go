package sql

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
)

// Range is the trees whose root ids are above After, and at most Through.
type Range struct{ After, Through uuid.UUID }

// NextRange returns the next trees after a root that have about that many rows of
// history. The last range ends at uuid.Max.
func (s Store) NextRange(ctx context.Context, after uuid.UUID, rows int) (Range, error) {
	through, found, err := first(list(ctx, s, byIndex, pgx.RowTo[uuid.UUID],
		`SELECT root_id FROM wfmc.history WHERE root_id > $1 ORDER BY root_id OFFSET $2 LIMIT 1`, after, rows))
	if !found {
		through = uuid.Max
	}
	return Range{After: after, Through: through}, err
}

// Consistently calls f in a transaction that sees one moment.
func (s Store) Consistently(ctx context.Context, f func(Store) error) error {
	if s.Joined() {
		return f(s)
	}
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT `+byIndex); err != nil {
			return err
		}
		return f(s.In(tx))
	})
}

// ScanHistory gives visit the range's rows, tree by tree and in order, as they are
// read. It must not use the store meanwhile.
func (s Store) ScanHistory(ctx context.Context, r Range, visit func(*HistoryRow)) error {
	b := s.batch(byIndex)
	b.add(`SELECT `+historyColumns+`, h.patch, h.root_id FROM wfmc.history h WHERE root_id > $1 AND root_id <= $2 ORDER BY root_id, version`,
		r.After, r.Through).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var row HistoryRow
			if err := scanHistory(rows, &row, &row.Patch, (*[16]byte)(&row.Root)); err != nil {
				return err
			}
			visit(&row)
		}
		return nil
	})
	return b.send(ctx)
}

// Current is what the tables other than history say of a range of trees.
type Current struct {
	Processes []CurrentProcess
	Waits     []uuid.UUID
	Snapshots []uuid.UUID
	// System is the end of the chain of the engine's own events.
	System audit.Head
}

// CurrentProcess is a whole row of the process table.
type CurrentProcess struct {
	ProcessInfo
	Head audit.Head
	// ChangedIn is the version whose time the views give as ChangedAt.
	ChangedIn int64
}

// Current reads what verification holds against a range's history.
func (s Store) Current(ctx context.Context, r Range) (c Current, err error) {
	b := s.batch(byIndex)
	collect(b, &c.Processes, func(row pgx.CollectableRow) (p CurrentProcess, err error) {
		var hash []byte
		err = scanProcess(row, &p.ProcessInfo, &p.Head.Seq, &hash, &p.ChangedIn)
		copy(p.Head.Hash[:], hash)
		return p, err
	}, `SELECT `+processColumns+`, p.seq, p.hash, p.changed_in FROM `+processTables+` WHERE p.root_id > $1 AND p.root_id <= $2`, r.After, r.Through)
	collect(b, &c.Waits, pgx.RowTo[uuid.UUID], `SELECT id FROM wfmc.wait WHERE root_id > $1 AND root_id <= $2 AND kind || '' NOT IN ('sent', 'scheduled')`, r.After, r.Through)
	collect(b, &c.Snapshots, pgx.RowTo[uuid.UUID], `SELECT root_id FROM wfmc.snapshot WHERE root_id > $1 AND root_id <= $2`, r.After, r.Through)
	b.systemHead(&c.System, new(int64))
	err = b.send(ctx)
	return c, err
}

// Trees returns some rows of history: a range's, or if roots is not nil those
// trees'. They come process by process, and in order.
func (s Store) Trees(ctx context.Context, r Range, roots []uuid.UUID) ([]SubjectRow, error) {
	where, args := `h.root_id > $1 AND h.root_id <= $2`, []any{r.After, r.Through}
	if roots != nil {
		where, args = `h.root_id = ANY ($1)`, []any{column(roots, pgID)}
	}
	return list(ctx, s, byIndex, func(row pgx.CollectableRow) (r SubjectRow, err error) {
		err = scanSubject(row, &r)
		return r, err
	}, `SELECT `+subjectColumns+` FROM wfmc.history h `+subjectTables+`
		WHERE `+where+` AND h.last_seq > 0 ORDER BY h.root_id, h.child_id NULLS FIRST, h.version`, args...)
}
