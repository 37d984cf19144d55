package sql

import (
	"context"
	"maps"
	"slices"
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
	Key  string
	Due  time.Time
}

func (b *batch) upsertWaits(rows []*WaitRow) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		INSERT INTO wfmc.wait (root_id, id, kind, name, due, key)
		SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::timestamptz[], $6::text[])
		ON CONFLICT (root_id, id) DO UPDATE SET kind = excluded.kind, name = excluded.name, due = excluded.due, key = excluded.key`,
		column(rows, func(r *WaitRow) pgtype.UUID { return pgID(ids.Root(r.ID)) }),
		column(rows, func(r *WaitRow) pgtype.UUID { return pgID(r.ID) }),
		column(rows, func(r *WaitRow) string { return string(r.Kind) }),
		column(rows, func(r *WaitRow) string { return r.Name }),
		column(rows, func(r *WaitRow) time.Time { return r.Due }),
		column(rows, func(r *WaitRow) string { return r.Key }))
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

// Queue names the rows of one kind and name.
type Queue struct {
	Kind process.WaitKind
	Name string
}

func queueArgs(queues []Queue, more ...any) []any {
	return append([]any{
		column(queues, func(q Queue) string { return string(q.Kind) }),
		column(queues, func(q Queue) string { return q.Name }),
	}, more...)
}

// ClaimWaits takes due rows, up to a limit from each queue and in all, and hides
// them until a later time. That only keeps nodes out of each other's way: the command that
// follows decides, and if none comes the rows show again. Work that the node
// itself has left to others, with its id as the key, it takes only after a while.
func (s Store) ClaimWaits(ctx context.Context, node string, limits map[Queue]int, total int, now, until time.Time) ([]WaitRow, error) {
	queues := slices.Collect(maps.Keys(limits))
	return list(ctx, s, hinting, pgx.RowToStructByPos[WaitRow], `
		WITH picked AS MATERIALIZED (
			SELECT w.* FROM unnest($1::text[], $2::text[], $3::bigint[]) AS q (kind, name, most),
			LATERAL (SELECT root_id, id, due FROM wfmc.wait WHERE kind = q.kind AND name = q.name AND due <= $4
					AND (key <> $7 OR due <= $4 - interval '500ms')
				ORDER BY due LIMIT q.most FOR UPDATE SKIP LOCKED) w
			ORDER BY w.due LIMIT $6)
		UPDATE wfmc.wait w SET due = $5 FROM picked WHERE w.root_id = picked.root_id AND w.id = picked.id
		RETURNING w.id, w.kind, w.name, w.key, picked.due`,
		queueArgs(queues, column(queues, func(q Queue) int64 { return int64(limits[q]) }), now, until, total, node)...)
}

// Never is the time of a row that has been looked at and now only waits.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Reschedule gives claimed rows their Due, unless they were written since the claim.
func (s Store) Reschedule(ctx context.Context, rows []WaitRow, claimedUntil time.Time) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := s.exec(ctx, hinting+`, `+brief, `
		UPDATE wfmc.wait w SET due = r.due FROM unnest($1::uuid[], $2::uuid[], $3::timestamptz[]) AS r (root_id, id, due)
		WHERE w.root_id = r.root_id AND w.id = r.id AND w.due = $4`,
		column(rows, func(r WaitRow) pgtype.UUID { return pgID(ids.Root(r.ID)) }),
		column(rows, func(r WaitRow) pgtype.UUID { return pgID(r.ID) }),
		column(rows, func(r WaitRow) time.Time { return r.Due }), claimedUntil)
	return err
}

// ExtendLease makes an external worker's lease last at least until then, if it
// still has it, and returns its end.
func (s Store) ExtendLease(ctx context.Context, activity uuid.UUID, key string, until time.Time) (time.Time, bool, error) {
	return first(list(ctx, s, durable+`, `+byIndex, pgx.RowTo[time.Time], `
		UPDATE wfmc.wait SET due = greatest(due, $4) WHERE root_id = $1 AND id = $2 AND kind || '' = 'lease' AND key = $3
		RETURNING due`, ids.Root(activity), activity, key, until))
}

// Queues returns the queues of a kind that have rows, by stepping through the index.
func (s Store) Queues(ctx context.Context, kind process.WaitKind) ([]Queue, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[Queue], `
		WITH RECURSIVE names (name) AS (
			(SELECT name FROM wfmc.wait WHERE kind = $1 ORDER BY name LIMIT 1)
			UNION ALL
			SELECT (SELECT name FROM wfmc.wait WHERE kind = $1 AND name > names.name ORDER BY name LIMIT 1) FROM names WHERE name IS NOT NULL)
		SELECT $1::text, name FROM names WHERE name IS NOT NULL`, string(kind))
}

// Waits lists the rows of some queues that follow after, oldest first. A
// requester that is not empty allows only its own performers' rows.
func (s Store) Waits(ctx context.Context, queues []Queue, requester string, after WaitRow, limit int) ([]WaitRow, error) {
	// Planned for a short queue, a sort would later read all of a long one.
	return list(ctx, s, byIndex+`, set_config('enable_sort', 'off', true)`, pgx.RowToStructByPos[WaitRow], `
		SELECT w.* FROM unnest($1::text[], $2::text[]) AS q (kind, name),
		LATERAL (SELECT id, kind, name, key, due FROM wfmc.wait w
			WHERE kind = q.kind AND name = q.name AND due >= $3 AND (due, id) > ($3, $4)
				AND ($6 = '' OR (SELECT requester = $6 FROM wfmc.process WHERE root_id = w.root_id AND id = w.root_id))
			ORDER BY due, id LIMIT $5) w
		ORDER BY due, id LIMIT $5`, queueArgs(queues, after.Due, after.ID, limit, requester)...)
}

// hinting is for writes whose loss in a crash changes no outcome, so that they
// need not wait for the disk.
const hinting = byIndex + `, set_config('synchronous_commit', 'off', true)`
