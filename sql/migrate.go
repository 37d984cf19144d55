package sql

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings the schema up to date in one transaction, and refuses one that
// is newer than this program. Any number of nodes may call it at once. A schema
// that is up to date is only read, so a node needs no right to change it.
// Unless it may create, it refuses a missing one. Call it before any other method.
func (s *Store) Migrate(ctx context.Context, create bool) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	salt := &s.keySalt
	return s.Transact(ctx, func(s Store, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "wfmc migration "+s.schema); err != nil {
			return err
		}
		version, err := s.version(ctx, tx, create)
		if err != nil {
			return err
		}
		if version > len(files) {
			return fmt.Errorf("schema %s is at version %d, and this program knows only up to %d: upgrade the program", s.schema, version, len(files))
		}
		for ; version < len(files); version++ {
			script, err := migrations.ReadFile(files[version])
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, s.qualify(string(script))); err != nil {
				return fmt.Errorf("%s: %w", files[version], err)
			}
			if _, err := s.exec(ctx, "", `INSERT INTO wfmc.migration VALUES ($1, now())`, version+1); err != nil {
				return err
			}
		}
		return tx.QueryRow(ctx, s.qualify(`SELECT key_salt FROM wfmc.catalog`)).Scan(salt)
	})
}

// version returns how many migrations the schema has had, making it if need be.
func (s Store) version(ctx context.Context, tx pgx.Tx, create bool) (version int, err error) {
	var server int
	var encoding string
	var hasSchema, hasTable bool
	// The catalogs are read as tables: the session's cache of them may be older
	// than the lock that was just granted.
	err = tx.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int, current_setting('server_encoding'), count(n.oid) > 0, count(c.oid) > 0
		FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'migration'
		WHERE n.nspname = (parse_ident($1))[1]`, s.schema).Scan(&server, &encoding, &hasSchema, &hasTable)
	switch {
	case err != nil:
		return 0, err
	case server < 15_0000:
		return 0, fmt.Errorf("PostgreSQL 15 or later is needed, and this is %d", server/1_0000)
	case encoding != "UTF8":
		return 0, fmt.Errorf("the database's encoding is %s; create it with ENCODING 'UTF8', so that it can hold any text", encoding)
	case hasTable:
		err = tx.QueryRow(ctx, s.qualify(`SELECT coalesce(max(version), 0) FROM wfmc.migration`)).Scan(&version)
		return version, err
	case !create:
		return 0, fmt.Errorf("database %q has no schema %s with the engine's tables; check the database's URL and the schema's name", tx.Conn().Config().Database, s.schema)
	case !hasSchema:
		if _, err := tx.Exec(ctx, `CREATE SCHEMA `+s.schema); err != nil {
			return 0, err
		}
	}
	_, err = tx.Exec(ctx, s.qualify(`CREATE TABLE wfmc.migration (version integer PRIMARY KEY, applied_at timestamptz NOT NULL)`))
	return 0, err
}
