package wfmc

import (
	"cmp"
	"context"
	"fmt"
	"net"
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
		} else {
			// A commit has no BEGIN, and a stricter level would only make it try again.
			config.ConnConfig.RuntimeParams["default_transaction_isolation"] = "read committed"
		}
		return err
	})
}

func (n *node) connect(ctx context.Context) error {
	poolConfig, private, err := n.config.database(ctx)
	if n.private = private; err != nil {
		return err
	}
	closeOnBrokenWrite(poolConfig)
	if err := suitPooler(ctx, poolConfig); err != nil {
		return fmt.Errorf("opening the database: %w", err)
	}
	if n.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), poolConfig); err != nil {
		return err
	}
	n.store = sql.New(n.pool, n.config.Schema)
	if err := n.store.Migrate(ctx, !n.config.Passive); err != nil {
		return fmt.Errorf("opening the database: %w", err)
	}
	return n.heartbeat(ctx)
}

func (n *node) disconnect() error {
	if n.pool != nil {
		n.pool.Close()
	}
	if n.private != nil {
		return n.private.Close()
	}
	return nil
}

// closeOnBrokenWrite is for a statement that is cancelled while it is being sent.
// The server would wait for the rest, with its locks, and pgx 15 s for the server.
func closeOnBrokenWrite(config *pgxpool.Config) {
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return brittleConn{conn}, nil
	}
}

type brittleConn struct{ net.Conn }

func (c brittleConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	if n > 0 && err != nil {
		_ = c.Close() // the write's error says more
	}
	return n, err
}
