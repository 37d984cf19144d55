package sql

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Backlog is the part of one queue that is due.
type Backlog struct {
	Kind, Name string
	Count      int
	Oldest     time.Time
}

// Status is how the whole store is doing.
type Status struct {
	Backlogs []Backlog
	Nodes    int
	// SnapshotAge is that of the oldest transaction which keeps vacuum from the queues.
	SnapshotAge time.Duration
}

// Status counts what is due, up to a bound in each queue, so that it is quick
// however much there is.
func (s Store) Status(ctx context.Context, queues []Queue, now time.Time, bound int) (status Status, err error) {
	b := s.batch(byIndex)
	collect(b, &status.Backlogs, pgx.RowToStructByPos[Backlog], `
		SELECT q.kind, q.name, count(*), min(w.due) FROM unnest($1::text[], $2::text[]) AS q (kind, name),
		LATERAL (SELECT due FROM wfmc.wait WHERE kind = q.kind AND name = q.name AND due <= $3 ORDER BY due LIMIT $4) w
		GROUP BY 1, 2 ORDER BY 1, 2`, queueArgs(queues, now, bound)...)
	b.add(`
		SELECT (SELECT count(*) FROM wfmc.node WHERE expires_at >= now()),
			coalesce(extract(epoch FROM clock_timestamp() - min(xact_start)), 0)::float8
		FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
			AND (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)`).QueryRow(func(row pgx.Row) error {
		var seconds float64
		err := row.Scan(&status.Nodes, &seconds)
		status.SnapshotAge = time.Duration(seconds * float64(time.Second))
		return err
	})
	err = b.send(ctx)
	return status, err
}
