package integration

import (
	"bytes"
	"context"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/requester"
	"github.com/wfmc-go/engine/sql"
	"github.com/wfmc-go/engine/wfmc"
)

// cut stops a write at the mark.
type cut struct {
	net.Conn
	mark  string
	count *atomic.Int64
	// then gives the write's error.
	then func() error
}

func (c cut) Write(b []byte) (int, error) {
	before, _, found := bytes.Cut(b, []byte(c.mark))
	if !found || c.count.Add(1) > 1 {
		return c.Conn.Write(b)
	}
	n, _ := c.Conn.Write(before)
	return n, c.then()
}

// cutOnce opens an engine whose first write with that mark is cut.
func (w world) cutOnce(mark string, then func() error) (_ *world, count *atomic.Int64) {
	config, count := must(pgxpool.ParseConfig(pgtest.URL())), new(atomic.Int64)
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return cut{conn, mark, count, then}, err
	}
	config.ConnConfig.TLSConfig, config.ConnConfig.Fallbacks = nil, nil
	w.config.Pool = must(pgxpool.NewWithConfig(w.ctx, config))
	w.t.Cleanup(w.config.Pool.Close)
	return w.another(), count
}

func TestANodeThatFreezesHalfwayThroughACommitHoldsNoKeyForGood(t *testing.T) {
	w := newWorld(t, `process p; task work`, func(c *wfmc.Config) { c.Lease = time.Second })
	thawed := make(chan struct{})
	frozen, cuts := w.cutOnce("the-key", func() error { <-thawed; return os.ErrDeadlineExceeded })
	start := wfmc.Request{Definition: "p", Requester: "erp", Key: "the-key"}
	late := make(chan wfmc.Process, 1)
	go func() { p, _ := frozen.Start(w.ctx, start); late <- p }()
	w.until("its rows to be locked", func() bool {
		return cuts.Load() > 0 && w.count("pg_locks WHERE relation = 'wfmc.history'::regclass AND mode = 'RowExclusiveLock'") > 0
	})
	p, err := w.Start(w.ctx, start)
	close(thawed)
	w.ok(err)
	equal(t, "the frozen node's answer", (<-late).ID, p.ID)
}

func TestAWriteThatFailsHalfwayClosesItsConnection(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	other, _ := w.cutOnce("the-mark", func() error { return os.ErrDeadlineExceeded })
	file := append(xpdlOf(`process q; task work`), "<!-- the-mark, and the rest of the file -->"...)
	w.refused(errOf(other.Deploy(w.ctx, "q.xpdl", file)), wfmc.ErrUnavailable)
	// Left open, the connection would hold the catalog's lock until pgx gave it up.
	ctx, cancel := context.WithTimeout(w.ctx, 10*time.Second)
	defer cancel()
	w.ok(errOf(w.Deploy(ctx, "q.xpdl", file)))
}

// spy is told of each statement of a batch, when its reply has come.
type spy struct {
	*multitracer.Tracer
	replied func(statement string)
}

func (s spy) TraceBatchQuery(_ context.Context, _ *pgx.Conn, query pgx.TraceBatchQueryData) {
	s.replied(query.SQL)
}

// spied opens an engine that goes on from each statement when replied returns.
func (w world) spied(replied func(statement string)) *world {
	config := w.db.Config()
	config.ConnConfig.Tracer = spy{multitracer.New(), replied}
	w.config.Pool = must(pgxpool.NewWithConfig(w.ctx, config))
	w.t.Cleanup(w.config.Pool.Close)
	return w.another()
}

func TestALateHeartbeatDoesNotSetTheClockBack(t *testing.T) {
	var beats atomic.Int64
	w := newWorld(t, `process p; task work`, func(c *wfmc.Config) { c.Lease, c.Now = time.Second, nil }).spied(func(statement string) {
		if strings.Contains(statement, "clock_timestamp") && beats.Add(1)%2 == 0 {
			<-time.After(100 * time.Millisecond)
		}
	})
	var last time.Time
	w.until("some heartbeats", func() bool {
		now := must(w.Start(w.ctx, request("p", nil))).CreatedAt
		equal(t, "time since the last start", max(now.Sub(last), 0), now.Sub(last))
		last = now
		return beats.Load() > 6
	})
}

// slowClaims has the reply to a claim come after the claimant was told to stop.
type slowClaims struct {
	requester.Outbox
	stop func()
}

func (o slowClaims) Claim(ctx context.Context, limit int, now, until time.Time) ([]requester.Notification, error) {
	claimed, err := o.Outbox.Claim(ctx, limit, now, until)
	if o.stop(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return claimed, err
}

func TestAReceiverThatStopsDuringAClaimGivesItBack(t *testing.T) {
	w := newWorld(t, `process p; route only`)
	w.start("p", nil)
	ctx, stop := context.WithCancel(w.ctx)
	delivery := requester.Delivery{
		Outbox: slowClaims{sql.New(w.db, w.config.Schema).Outbox("erp"), stop},
		Width:  1, Lease: time.Hour, Pace: poll.New(), Now: time.Now, Logger: w.config.Logger,
	}
	delivery.Run(ctx)
	equal(t, "notifications that are due", w.count("wfmc.notification WHERE due < now() + interval '1 minute'"), 1)
}
