package wfmc

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Config sets up an [Engine]. Its zero value works.
type Config struct {
	// DatabaseURL is a PostgreSQL URL or keyword string. The default is
	// WFMC_DATABASE_URL; without that, a private PostgreSQL is started in DataDir.
	// The engine opens up to 16 connections, or as many as pool_max_conns says.
	DatabaseURL string

	// Pool stands in for DatabaseURL. The engine copies its settings into a pool
	// of its own, so that your transactions cannot starve it.
	Pool *pgxpool.Pool

	// DataDir holds the private PostgreSQL. The default is WFMC_DATA_DIR, else a
	// folder for the user.
	DataDir string

	// Schema holds the engine's tables. The default is WFMC_SCHEMA, else "wfmc".
	Schema string

	// Lease is how long a node may be silent before others take over its work.
	// A shorter one recovers sooner, and takes a stall for a death sooner.
	// Default 10 s.
	Lease time.Duration

	// Passive opens an engine that runs no steps, fires no timers and posts no
	// webhooks, for a tool that only gives commands or reads. To read, it needs no
	// right to write. It refuses a schema that does not exist, so that a misspelt name
	// cannot pass for an empty history.
	Passive bool

	// Logger defaults to slog.Default().
	Logger *slog.Logger

	// Transport carries webhook calls. The default refuses link-local addresses; a
	// discovery.Transport does too, and also finds nacos:// ones.
	Transport http.RoundTripper

	// Observer is told what this node does, for metrics.
	Observer Observer

	// Now is for tests that move the clock. By default the engine keeps the
	// database's time, so that nodes agree whatever their own clocks say.
	Now func() time.Time
}

func (c Config) withDefaults() (Config, error) {
	c.DatabaseURL = cmp.Or(c.DatabaseURL, os.Getenv("WFMC_DATABASE_URL"))
	c.Schema = cmp.Or(c.Schema, os.Getenv("WFMC_SCHEMA"), "wfmc")
	c.Lease = cmp.Or(c.Lease, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Lease < 0 {
		return c, ErrInvalidData.Errorf("the lease is negative")
	}
	// PostgreSQL would cut a longer name short without a word.
	return c, checkText("schema name", c.Schema, 63)
}
