package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// LeaseRow says that a node is running steps of a tree.
type LeaseRow struct {
	Root uuid.UUID
	Node string
}

func (b *batch) insertLeases(rows []*LeaseRow) {
	b.addLeases(rows, `INSERT INTO wfmc.lease (root_id, node) SELECT * FROM unnest($1::uuid[], $2::text[])`)
}

func (b *batch) deleteLeases(rows []*LeaseRow) {
	b.addLeases(rows, `
		DELETE FROM wfmc.lease l USING unnest($1::uuid[], $2::text[]) AS r (root_id, node)
		WHERE l.root_id = r.root_id AND l.node = r.node`)
}

func (b *batch) addLeases(rows []*LeaseRow, query string) {
	if len(rows) > 0 {
		b.add(query,
			column(rows, func(r *LeaseRow) pgtype.UUID { return pgID(r.Root) }),
			column(rows, func(r *LeaseRow) string { return r.Node }))
	}
}

// NodeRow is a node, what it can run, and how many attempts it has under way.
type NodeRow struct {
	ID           string
	Busy         int
	Applications []string
}

// Heartbeat renews a node's lease. It returns the database's time and the other nodes.
func (s Store) Heartbeat(ctx context.Context, self NodeRow, lease time.Duration) (now time.Time, peers []NodeRow, err error) {
	b := s.batch(hinting)
	collect(b, &peers, pgx.RowToStructByPos[NodeRow], `SELECT id, busy, applications FROM wfmc.node WHERE id <> $1 AND expires_at >= now()`, self.ID)
	b.add(`
		WITH swept AS (DELETE FROM wfmc.node WHERE id IN (
			SELECT id FROM wfmc.node WHERE id <> $1 AND expires_at < now() FOR UPDATE SKIP LOCKED))
		INSERT INTO wfmc.node (id, expires_at, busy, applications) VALUES ($1, now() + make_interval(secs => $2), $3, coalesce($4::text[], '{}'))
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, busy = excluded.busy, applications = excluded.applications
		RETURNING clock_timestamp()`, self.ID, lease.Seconds(), self.Busy, self.Applications).QueryRow(func(row pgx.Row) error { return row.Scan(&now) })
	err = b.send(ctx)
	return now, peers, err
}

// Now returns the database's time.
func (s Store) Now(ctx context.Context) (time.Time, error) {
	now, _, err := first(list(ctx, s, "", pgx.RowTo[time.Time], `SELECT clock_timestamp()`))
	return now, err
}

// Leave ends a node's lease at once.
func (s Store) Leave(ctx context.Context, node string) error {
	_, err := s.exec(ctx, "", `DELETE FROM wfmc.node WHERE id = $1`, node)
	return err
}

// LostLeases returns leases of nodes, other than self, that are not alive.
func (s Store) LostLeases(ctx context.Context, self string, limit int) ([]LeaseRow, error) {
	return list(ctx, s, "", pgx.RowToStructByPos[LeaseRow], `
		SELECT root_id, node FROM wfmc.lease
		WHERE node <> $1 AND node NOT IN (SELECT id FROM wfmc.node WHERE expires_at >= now())
		LIMIT $2`, self, limit)
}

// Pooled reports whether the connection ends at another process than the server's.
func Pooled(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	return pid != int64(conn.PgConn().PID()), err
}
