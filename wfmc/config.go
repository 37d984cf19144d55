package wfmc

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/internal/localpg"
	"github.com/wfmc-go/engine/sql"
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

// database returns how to connect, and the private server if it started one.
func (c Config) database(ctx context.Context) (_ *pgxpool.Config, private *localpg.Server, err error) {
	if c.Pool != nil {
		config := c.Pool.Config()
		config.MaxConns = max(config.MaxConns, 16)
		return config, nil, nil
	}
	url := c.DatabaseURL
	if url == "" {
		if c.DataDir == "" {
			if c.DataDir, err = localpg.DefaultDir(); err != nil {
				return nil, nil, err
			}
		}
		if private, err = localpg.Start(ctx, localpg.Options{Dir: c.DataDir, Log: os.Stderr}); err != nil {
			return nil, nil, err
		}
		c.Logger.Info("no database URL is set; using the private PostgreSQL", "dir", c.DataDir, "url", private.URL())
		url = private.URL()
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, private, fmt.Errorf("the database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = 16
	}
	// Of several hosts, the standbys are of no use to a node.
	several := slices.ContainsFunc(config.ConnConfig.Fallbacks, func(f *pgconn.FallbackConfig) bool {
		return f.Host != config.ConnConfig.Host || f.Port != config.ConnConfig.Port
	})
	if several && config.ConnConfig.ValidateConnect == nil && !c.Passive {
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 5*time.Second)
	return config, private, nil
}

// suitPooler turns named prepared statements off if there is a pooler in between,
// which may give each transaction to another server process. A pooler shows by
// announcing a process id of its own.
func suitPooler(ctx context.Context, config *pgxpool.Config) error {
	probe, err := pgxpool.NewWithConfig(ctx, config.Copy())
	if err != nil {
		return err
	}
	defer probe.Close()
	return probe.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		pooled, err := sql.Pooled(ctx, conn.Conn())
		if pooled || config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
			config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
			config.ConnConfig.DescriptionCacheCapacity = max(config.ConnConfig.DescriptionCacheCapacity, 512)
		}
		return err
	})
}
