package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// WaitRow is a row of the wait table: what one activity waits for.
type WaitRow struct {
	ID   uuid.UUID
	Kind process.WaitKind
	Name string
	Due  time.Time
}

func (b *batch) upsertWaits(rows []*WaitRow) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		INSERT INTO wfmc.wait (root_id, id, kind, name, due)
		SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::timestamptz[])
		ON CONFLICT (root_id, id) DO UPDATE SET kind = excluded.kind, name = excluded.name, due = excluded.due`,
		column(rows, func(r *WaitRow) pgtype.UUID { return pgID(ids.Root(r.ID)) }),
		column(rows, func(r *WaitRow) pgtype.UUID { return pgID(r.ID) }),
		column(rows, func(r *WaitRow) string { return string(r.Kind) }),
		column(rows, func(r *WaitRow) string { return r.Name }),
		column(rows, func(r *WaitRow) time.Time { return r.Due }))
}

func (b *batch) deleteWaits(rows []*uuid.UUID) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		DELETE FROM wfmc.wait w USING unnest($1::uuid[], $2::uuid[]) AS r (root_id, id)
		WHERE w.root_id = r.root_id AND w.id = r.id`,
		column(rows, func(id *uuid.UUID) pgtype.UUID { return pgID(ids.Root(*id)) }),
		column(rows, func(id *uuid.UUID) pgtype.UUID { return pgID(*id) }))
}

// ClaimWaits takes due rows of one kind, up to a limit for each name, and hides
// them until a later time. That only keeps nodes out of each other's way: the
// command that follows decides, and if none comes the rows show again.
func (s Store) ClaimWaits(ctx context.Context, kind process.WaitKind, limits map[string]int, now, until time.Time) ([]WaitRow, error) {
	var names []string
	var counts []int64
	for name, limit := range limits {
		names, counts = append(names, name), append(counts, int64(limit))
	}
	return list(ctx, s, hinting, pgx.RowToStructByPos[WaitRow], `
		WITH picked AS MATERIALIZED (
			SELECT w.* FROM unnest($2::text[], $3::bigint[]) AS n (name, most),
			LATERAL (SELECT root_id, id, due FROM wfmc.wait WHERE kind = $1 AND name = n.name AND due <= $4
				ORDER BY due LIMIT n.most FOR UPDATE SKIP LOCKED) w)
		UPDATE wfmc.wait w SET due = $5 FROM picked WHERE w.root_id = picked.root_id AND w.id = picked.id
		RETURNING w.id, w.kind, w.name, picked.due`, string(kind), names, counts, now, until)
}

// hinting is for writes whose loss in a crash changes no outcome, so that they
// need not wait for the disk.
const hinting = byIndex + `, set_config('synchronous_commit', 'off', true)`
