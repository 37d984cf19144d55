// Package pgtest gives tests a real PostgreSQL, and each test a schema or a
// database of its own. The package under test must run its tests through Main:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/localpg"
)

var serverURL string

// Main runs the tests on WFMC_DATABASE_URL or, if that is not set, on a
// temporary cluster that it removes afterwards. It returns the exit status.
func Main(m *testing.M) int {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return 1
	}
	return status
}

func run(m *testing.M) (status int, err error) {
	if serverURL = os.Getenv("WFMC_DATABASE_URL"); serverURL != "" {
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "pgtest-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err := localpg.Start(context.Background(), localpg.Options{Dir: dir, Log: os.Stderr})
	if err != nil {
		return 0, err
	}
	serverURL = server.URL()
	status = m.Run()
	return status, server.Close()
}

// URL is the address of the database that the package's tests share.
func URL() string {
	if serverURL == "" {
		panic("pgtest: TestMain must call pgtest.Main")
	}
	return serverURL
}

// Schema returns the name of a schema in URL's database that does not exist
// yet. If the test creates it, it is dropped when the test ends.
func Schema(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	t.Cleanup(func() { execute(t, "DROP SCHEMA IF EXISTS "+name+" CASCADE") })
	return name
}

// Database returns the URL of an empty database that is dropped when the test
// ends. It costs far more than a Schema.
func Database(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	execute(t, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { execute(t, "DROP DATABASE "+name+" WITH (FORCE)") })

	u, err := url.Parse(URL())
	if err != nil || u.Scheme == "" {
		return URL() + " dbname=" + name // the keyword=value form, in which the last one wins
	}
	u.Path = "/" + name
	if u.Query().Has("dbname") {
		u.RawQuery = strings.Replace(u.RawQuery, "dbname="+u.Query().Get("dbname"), "dbname="+name, 1)
	}
	return u.String()
}

func uniqueName() string { return "test_" + strings.ToLower(rand.Text()[:16]) }

func execute(t testing.TB, statement string) {
	t.Helper()
	// The test's own context has ended by the time of its clean-up.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, URL())
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("pgtest: %s: %v", statement, err)
	}
}
