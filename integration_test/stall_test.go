package integration

import (
	"bytes"
	"context"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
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
	ctx, cancel := context.WithTimeout(w.ctx, 4*time.Second)
	defer cancel()
	w.ok(errOf(w.Deploy(ctx, "q.xpdl", file)))
}
