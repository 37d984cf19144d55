package sql

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// VacuumQueues vacuums the queue tables that are mostly dead rows, if this role may.
// Autovacuum comes once a minute at best, by when a busy node has left millions.
func (s Store) VacuumQueues(ctx context.Context) error {
	return s.maintain(ctx, `VACUUM`, `pg_stat_get_dead_tuples(c.oid) > 2000 + pg_stat_get_live_tuples(c.oid) / 2`,
		"wait", "lease", "notification", "unfiled")
}

// AnalyzeGrown counts anew the tables that were last seen nearly empty and have
// filled since, if this role may. Until then, their plans read all of an index.
func (s Store) AnalyzeGrown(ctx context.Context) error {
	return s.maintain(ctx, `ANALYZE`, `c.reltuples BETWEEN 0 AND 9 AND pg_stat_get_live_tuples(c.oid) > 2000`,
		"wait", "lease", "notification", "unfiled", "process", "history", "message")
}

func (s Store) maintain(ctx context.Context, command, needed string, among ...string) error {
	tables, err := list(ctx, s, "", pgx.RowTo[string], `
		SELECT c.oid::regclass::text FROM unnest($2::text[]) name JOIN pg_class c ON c.oid = ($1 || '.' || name)::regclass
		WHERE pg_has_role(c.relowner, 'USAGE') AND `+needed, s.schema, among)
	if len(tables) > 0 {
		_, err = s.pool.Exec(ctx, command+` (SKIP_LOCKED) `+strings.Join(tables, ", "), pgx.QueryExecModeExec)
	}
	return err
}
