package pgtest_test

import (
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestSchemaAndDatabaseEndWithTheirTest(t *testing.T) {
	ctx := t.Context()
	shared, err := pgx.Connect(ctx, pgtest.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer shared.Close(ctx)

	var schema, database string
	expect := func(t *testing.T, want int) {
		t.Helper()
		var got int
		err := shared.QueryRow(ctx, `SELECT (SELECT count(*) FROM pg_namespace WHERE nspname = $1)
			+ (SELECT count(*) FROM pg_database WHERE datname = $2)`, schema, database).Scan(&got)
		if err != nil || got != want {
			t.Fatalf("%d of %s and %s exist (%v), want %d", got, schema, database, err, want)
		}
	}
	t.Run("user", func(t *testing.T) {
		schema = pgtest.Schema(t)
		if _, err := shared.Exec(ctx, "CREATE SCHEMA "+schema+" CREATE TABLE t ()"); err != nil {
			t.Fatal(err)
		}
		leftOpen, err := pgx.Connect(ctx, pgtest.Database(t))
		if err != nil {
			t.Fatal(err)
		}
		database = leftOpen.Config().Database
		expect(t, 2)
	})
	expect(t, 0)
}
