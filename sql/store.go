// Package sql owns the migrations and every SQL statement, grouped by table.
//
// Statements keep no session state, so they work through a pooler. A caller
// must check users' text before it gets here: an error from PostgreSQL aborts
// the transaction, which may be the user's own.
package sql

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// callTimeout keeps a stalled connection from hanging a loop for good.
const callTimeout = 30 * time.Second

// Store runs statements on one schema, each call in a transaction of its own
// unless the Store comes from [Store.In].
type Store struct {
	pool      *pgxpool.Pool
	tx        pgx.Tx
	own       bool // tx is not a caller's
	schema    string
	qualified *sync.Map // statement → the same with the schema
	// direct says that the pool reaches the server with no pooler in between.
	direct bool
	// keySalt comes from Migrate.
	keySalt uuid.UUID
}

// New returns a Store for the schema of that name.
func New(pool *pgxpool.Pool, schema string) Store {
	direct := pool.Config().ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
	return Store{pool: pool, direct: direct, schema: pgx.Identifier{schema}.Sanitize(), qualified: new(sync.Map)}
}

// On returns a Store for the same schema on another pool.
func (s Store) On(pool *pgxpool.Pool) Store {
	s.pool = pool
	return s
}

// In returns a Store whose statements join tx.
func (s Store) In(tx pgx.Tx) Store {
	s.tx = tx
	return s
}

// Joined reports whether s is inside a transaction.
func (s Store) Joined() bool { return s.tx != nil }

// Transact calls f inside a transaction: the one that s has, or else a new one.
func (s Store) Transact(ctx context.Context, f func(Store, pgx.Tx) error) error {
	if s.Joined() {
		return f(s, s.tx)
	}
	return s.transact(ctx, durable, f)
}

func (s Store) transact(ctx context.Context, settings string, f func(Store, pgx.Tx) error) error {
	// Read committed, whatever the server's default: a lost race is then a row
	// that was not written, and not a serialization failure.
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT `+settings); err != nil {
			return err
		}
		s.tx, s.own = tx, true
		return f(s, tx)
	})
}

// durable turns synchronous_commit on, and leaves a stronger setting alone.
const durable = `CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`

// byIndex pins the plans of statements that reach rows by key. A queue that is
// analysed while empty would otherwise be scanned, dead rows and all, for ever.
const byIndex = `set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
	set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true)`

// batch is statements that go in one round trip and one transaction.
type batch struct {
	store Store
	pgx.Batch
}

// batch starts with the given settings, unless it joins a transaction: they
// would outlast the batch and change the caller's own statements.
func (s Store) batch(settings string) *batch {
	b := &batch{store: s}
	if settings != "" && !s.Joined() {
		b.Queue(`SELECT ` + settings)
	}
	return b
}

func (b *batch) add(query string, args ...any) *pgx.QueuedQuery {
	return b.Queue(b.store.qualify(query), args...)
}

func (b *batch) send(ctx context.Context) error {
	switch {
	case b.Len() == 0:
		return nil
	case b.store.Joined() && !b.store.own:
		return b.store.tx.SendBatch(ctx, &b.Batch).Close()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if b.store.Joined() {
		return b.store.tx.SendBatch(ctx, &b.Batch).Close()
	}
	return b.store.pool.SendBatch(ctx, &b.Batch).Close()
}

// collect adds a query whose rows are appended to into when the batch is sent.
func collect[T any](b *batch, into *[]T, scan pgx.RowToFunc[T], query string, args ...any) {
	b.add(query, args...).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.AppendRows(*into, rows, scan)
		return err
	})
}

// list runs one query under the given settings.
func list[T any](ctx context.Context, s Store, settings string, scan pgx.RowToFunc[T], query string, args ...any) ([]T, error) {
	var found []T
	b := s.batch(settings)
	collect(b, &found, scan, query, args...)
	err := b.send(ctx)
	return found, err
}

// first returns the only row of a list, and whether there is one.
func first[T any](rows []T, err error) (row T, found bool, _ error) {
	if len(rows) == 0 || err != nil {
		return row, false, err
	}
	return rows[0], true, nil
}

// exec runs one statement and returns how many rows it changed.
func (s Store) exec(ctx context.Context, settings, query string, args ...any) (rows int64, err error) {
	b := s.batch(settings)
	b.add(query, args...).Exec(func(tag pgconn.CommandTag) error {
		rows = tag.RowsAffected()
		return nil
	})
	err = b.send(ctx)
	return rows, err
}

func (s Store) qualify(query string) string {
	if qualified, ok := s.qualified.Load(query); ok {
		return qualified.(string)
	}
	qualified := strings.ReplaceAll(query, "wfmc.", s.schema+".")
	s.qualified.Store(query, qualified)
	return qualified
}

// Transient reports whether a statement that failed may succeed unchanged. If
// the connection was lost, it may also have succeeded already.
func Transient(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return true
	}
	switch pgErr.Code[:2] {
	case "08", "25", "28", "3D", "40", "53", "55", "57", "58":
		// Connection, read-only, login, rollback, resources, lock, shutdown, I/O.
		return true
	}
	return false
}

// InDoubt reports whether a transaction that gave an error may have committed:
// the server did not say that it rolled back.
func InDoubt(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	// A pooler answers in class 08 when it has lost the server.
	return err != nil && (!ok || pgErr.SeverityUnlocalized != "ERROR" || strings.HasPrefix(pgErr.Code, "08"))
}

// Outdated reports whether a transaction rolled back because a commit's Revision
// was not the catalog's.
func Outdated(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && pgErr.Code == "WF001"
}

// Forbidden reports whether the role, or the server, may only read.
func Forbidden(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgErr.Code == "42501" || pgErr.Code == "25006")
}

// Blocked reports whether a transaction rolled back because another held a lock.
func Blocked(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgErr.Code == "55P03" || pgErr.Code == "40P01")
}

// pgID spares pgx the detour through uuid.UUID's text form. Nil becomes NULL.
func pgID(id uuid.UUID) pgtype.UUID { return pgtype.UUID{Bytes: id, Valid: id != uuid.Nil} }

// column turns one field of many rows into an array parameter.
func column[R, T any](rows []R, field func(R) T) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}
