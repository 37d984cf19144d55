package sql

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// VacuumQueues vacuums the queue tables that are mostly dead rows, if this role may.
// Autovacuum comes once a minute at best, by when a busy node has left millions.
func (s Store) VacuumQueues(ctx context.Context) error {
	tables, err := list(ctx, s, "", pgx.RowTo[string], `
		SELECT c.oid::regclass::text FROM unnest($1::text[]) name JOIN pg_class c ON c.oid = name::regclass
		WHERE pg_has_role(c.relowner, 'USAGE') AND pg_stat_get_dead_tuples(c.oid) > 2000 + pg_stat_get_live_tuples(c.oid) / 2`,
		[]string{s.schema + ".wait", s.schema + ".lease", s.schema + ".notification", s.schema + ".unfiled"})
	if len(tables) > 0 {
		_, err = s.pool.Exec(ctx, `VACUUM (SKIP_LOCKED) `+strings.Join(tables, ", "), pgx.QueryExecModeExec)
	}
	return err
}
