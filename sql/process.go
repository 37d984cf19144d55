package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// ProcessRow is a row of the process table, to be written.
type ProcessRow struct {
	ID, ParentID uuid.UUID
	Serial       int64
	Requester    string
	Key          string
	State        lifecycle.State
	Time         time.Time
	Version      int64
	Head         audit.Head
	// Busy says that it is running, and a node has a lease for one of its steps.
	Busy bool
}

// ProcessInfo is a row of the process table as it is read.
type ProcessInfo struct {
	audit.Subject
	ID, ParentID         uuid.UUID
	Requester            string
	State                lifecycle.State
	CreatedAt, ChangedAt time.Time
}

func processArgs(rows []*ProcessRow, more ...any) []any {
	return append([]any{
		column(rows, func(r *ProcessRow) pgtype.UUID { return pgID(ids.Root(r.ID)) }),
		column(rows, func(r *ProcessRow) pgtype.UUID { return pgID(r.ID) }),
		column(rows, func(r *ProcessRow) string { return string(r.State) }),
		column(rows, func(r *ProcessRow) string { return r.Requester }),
		column(rows, func(r *ProcessRow) time.Time { return r.Time }),
		column(rows, func(r *ProcessRow) int64 { return r.Head.Seq }),
		column(rows, func(r *ProcessRow) []byte { return r.Head.Hash[:] }),
		column(rows, func(r *ProcessRow) int64 { return r.Version }),
	}, more...)
}

// insertProcesses fails unless each of the revisions is the catalog's.
func (b *batch) insertProcesses(rows []*ProcessRow, revisions []uuid.UUID) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		INSERT INTO wfmc.process (root_id, id, state, requester, created_at, changed_at, seq, hash, changed_in, parent_id, serial, key, listed)
		SELECT root_id, id, state, nullif(requester, ''), time, time, seq, hash, version, parent_id, serial, nullif(key, ''),
			CASE WHEN NOT busy THEN nullif(state, 'closed.completed') END
		FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::timestamptz[], $6::bigint[], $7::bytea[], $8::bigint[],
				$9::uuid[], $10::bigint[], $11::text[], $13::boolean[])
			AS r (root_id, id, state, requester, time, seq, hash, version, parent_id, serial, key, busy)
		WHERE (SELECT CASE WHEN revision = ALL ($12) THEN true ELSE wfmc.refuse_revision() END FROM wfmc.catalog)`,
		processArgs(rows,
			column(rows, func(r *ProcessRow) pgtype.UUID { return pgID(r.ParentID) }),
			column(rows, func(r *ProcessRow) int64 { return r.Serial }),
			column(rows, func(r *ProcessRow) string { return r.Key }),
			column(revisions, pgID),
			column(rows, func(r *ProcessRow) bool { return r.Busy }))...)
}

func (b *batch) updateProcesses(rows []*ProcessRow) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		UPDATE wfmc.process p
		SET state = r.state, listed = nullif(r.state, 'closed.completed'), requester = nullif(r.requester, ''), seq = r.seq, hash = r.hash,
			changed_at = CASE WHEN p.state = r.state THEN p.changed_at ELSE r.time END,
			changed_in = CASE WHEN p.state = r.state THEN p.changed_in ELSE r.version END
		FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::timestamptz[], $6::bigint[], $7::bytea[], $8::bigint[])
			AS r (root_id, id, state, requester, time, seq, hash, version)
		WHERE p.root_id = r.root_id AND p.id = r.id`, processArgs(rows)...)
}

const (
	processColumns = `p.id, coalesce(p.parent_id, '00000000-0000-0000-0000-000000000000'), coalesce(d.id, ''), coalesce(d.version, 0),
		coalesce(p.key, ''), coalesce(p.requester, ''), p.state, p.created_at, p.changed_at`
	processTables = `wfmc.process p LEFT JOIN wfmc.definition d ON d.serial = p.serial`
	oneProcess    = `SELECT ` + processColumns + ` FROM ` + processTables + ` WHERE p.root_id = $1 AND p.id = $2`
)

// scanProcess reads processColumns, and then the columns for more.
func scanProcess(row pgx.CollectableRow, p *ProcessInfo, more ...any) error {
	err := row.Scan(append([]any{(*[16]byte)(&p.ID), (*[16]byte)(&p.ParentID), &p.Definition, &p.Version,
		&p.Key, &p.Requester, (*string)(&p.State), &p.CreatedAt, &p.ChangedAt}, more...)...)
	p.CreatedAt, p.ChangedAt = p.CreatedAt.UTC(), p.ChangedAt.UTC()
	return err
}

func rowToProcess(row pgx.CollectableRow) (p ProcessInfo, err error) {
	err = scanProcess(row, &p)
	return p, err
}

// Process reads one process.
func (s Store) Process(ctx context.Context, id uuid.UUID) (ProcessInfo, bool, error) {
	return first(list(ctx, s, byIndex, rowToProcess, oneProcess, pgID(ids.Root(id)), pgID(id)))
}

// NotOpen returns those of the ids that are closed or unknown.
func (s Store) NotOpen(ctx context.Context, processes []uuid.UUID) ([]uuid.UUID, error) {
	return list(ctx, s, byIndex, pgx.RowTo[uuid.UUID], `
		SELECT r.id FROM unnest($1::uuid[], $2::uuid[]) AS r (root_id, id)
		LEFT JOIN wfmc.process p ON p.root_id = r.root_id AND p.id = r.id
		WHERE p.state IS NULL OR p.state LIKE 'closed.%'`,
		column(processes, func(id uuid.UUID) pgtype.UUID { return pgID(ids.Root(id)) }), column(processes, pgID))
}

// ProcessFilter selects processes. Zero fields select all.
type ProcessFilter struct {
	Definition, Requester, Key string
	States                     []lifecycle.State
	OnlyRoots                  bool
	Root                       uuid.UUID
	// From and Below bound the ids, and so the time at which the root was created.
	From, Below uuid.UUID
}

// eachTime plans a statement anew for its arguments, which drops the
// conditions that are switched off and picks the index for the others.
const eachTime = `set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)`

const processFilter = `($1 = '' OR p.serial = ANY (ARRAY(SELECT serial FROM wfmc.definition WHERE id = $1))) AND ` + anyDefinition

const anyDefinition = `
	($2 = '' OR p.requester = $2)
	AND ($3 = '' OR p.root_id = ANY (ARRAY(SELECT root_id FROM wfmc.start_key WHERE key = $9)) AND p.key = $3)
	AND ($5::uuid IS NULL OR p.id >= $5)
	AND ($6::uuid IS NULL OR p.id < $6)
	AND ($7::uuid IS NULL OR p.root_id = $7)
	AND (NOT $8 OR p.parent_id IS NULL)`

// A filter on states that leave out completion is served by the index on listed,
// and by the leases for what that lacks. These two conditions divide the work.
const (
	unlessBusy = ` AND ($4::text[] IS NULL OR CASE WHEN 'closed.completed' = ANY ($4) THEN p.state ELSE p.listed END = ANY ($4))`
	busyOnes   = `
		(SELECT DISTINCT root_id FROM wfmc.lease WHERE 'closed.completed' <> ALL ($4) AND 'open.running' = ANY ($4)) l,
		LATERAL (SELECT * FROM wfmc.process WHERE root_id = l.root_id AND listed IS NULL AND state = ANY ($4) OFFSET 0) p`
)

func (f ProcessFilter) args(s Store, more ...any) []any {
	var states []string
	for _, state := range f.States {
		states = append(states, string(state))
	}
	return append([]any{f.Definition, f.Requester, f.Key, states, pgID(f.From), pgID(f.Below), pgID(f.Root), f.OnlyRoots, s.hashKey(f.Key)}, more...)
}

// Processes lists the newest processes that match.
func (s Store) Processes(ctx context.Context, f ProcessFilter, limit int) ([]ProcessInfo, error) {
	most := `wfmc.process p WHERE ` + processFilter + unlessBusy
	if f.Definition != "" {
		// Each version's processes are in order in the index, however few or many.
		most = `wfmc.definition d, LATERAL (
			SELECT * FROM wfmc.process p WHERE p.serial BETWEEN d.serial AND d.serial AND ` + anyDefinition + unlessBusy + `
			ORDER BY p.serial DESC, p.id DESC LIMIT $10) p WHERE d.id = $1`
	}
	return list(ctx, s, eachTime, rowToProcess, `
		SELECT `+processColumns+` FROM (
			(SELECT p.* FROM `+most+` ORDER BY p.id DESC LIMIT $10)
			UNION ALL SELECT p.* FROM `+busyOnes+` WHERE `+processFilter+`
			ORDER BY id DESC LIMIT $10) p
		LEFT JOIN wfmc.definition d ON d.serial = p.serial ORDER BY p.id DESC`, f.args(s, limit)...)
}

// CountProcesses counts the processes that match.
func (s Store) CountProcesses(ctx context.Context, f ProcessFilter) (int, error) {
	n, _, err := first(list(ctx, s, eachTime, pgx.RowTo[int], `
		SELECT (SELECT count(*) FROM wfmc.process p WHERE `+processFilter+unlessBusy+`) + (SELECT count(*) FROM `+busyOnes+` WHERE `+processFilter+`)`,
		f.args(s)...))
	return n, err
}
