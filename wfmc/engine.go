package wfmc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/internal/crew"
	"github.com/wfmc-go/engine/internal/localpg"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/requester"
	"github.com/wfmc-go/engine/sql"
)

// Engine is one node of the process engine. It is safe for concurrent use, and
// any number of engines may share a database.
type Engine struct {
	node *node
	// store is the node's, or joins a caller's transaction.
	store sql.Store
}

// node is what an Engine and its transaction-bound handles share. All of it is
// a cache of the database, or work that another node can take over.
type node struct {
	id      string
	config  Config
	pool    *pgxpool.Pool
	private *localpg.Server
	store   sql.Store
	clock   clock
	catalog catalog
	// own is the library of the commands that are in no caller's transaction.
	own *library

	// taking ends when Close begins, and alive when it stops waiting.
	taking, alive    context.Context
	stopTaking, kill context.CancelFunc
	// Close waits for these in turn: the first need the second.
	takers, keepers sync.WaitGroup
	closeOnce       sync.Once

	// crew runs instances, attempts and committers.
	crew                       crew.Crew
	plainCommits, otherCommits committer
	// committed counts commits, so that only a busy node tends the tables.
	committed atomic.Int64
	// alone bounds the connections that commits outside a group may hold.
	alone chan struct{}
	// retrying counts the commits that have failed and are being tried again.
	retrying atomic.Int64

	handlers atomic.Pointer[map[string]*handler]
	// attempts counts those that are begun and whose outcome is not yet stored.
	attempts                                 atomic.Int64
	workPace, waitPace, duePace, webhookPace *poll.Pace
	peers                                    atomic.Pointer[map[string]peers]
	// starts bounds the processes that are being created, and so the memory they take.
	// A place is freed by the round, which may outlast the caller.
	starts    chan struct{}
	listeners listeners
	// receivers are the deliveries to Go code, by requester.
	receivers rota[string, *requester.Delivery]

	mu        sync.Mutex
	instances map[uuid.UUID]*instance
	resting   restingTrees
	waiters   map[uuid.UUID][]chan *Process
}

// Open connects, brings the schema up to date, and starts the node. The context
// bounds only the opening; the node runs until [Engine.Close].
func Open(ctx context.Context, config Config) (*Engine, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	n := &node{
		id:          rand.Text()[:10],
		config:      config,
		starts:      make(chan struct{}, 4096),
		alone:       make(chan struct{}, 4),
		workPace:    poll.New(),
		duePace:     poll.New(),
		waitPace:    poll.New(),
		instances:   map[uuid.UUID]*instance{},
		waiters:     map[uuid.UUID][]chan *Process{},
		webhookPace: poll.New(),
	}
	n.handlers.Store(&map[string]*handler{})
	n.peers.Store(&map[string]peers{})
	if err := n.connect(ctx); err != nil {
		return nil, errors.Join(err, n.disconnect())
	}
	n.alive, n.kill = context.WithCancel(context.Background())
	n.taking, n.stopTaking = context.WithCancel(n.alive)
	n.own = n.library(n.alive, n.store)
	n.plainCommits.node, n.otherCommits.node = n, n
	n.keepers.Go(n.keepLease)
	n.keepers.Go(n.watchAttempts)
	n.keepers.Go(n.watchWaiters)
	if config.Passive {
		return n.engine(n.store), nil
	}
	n.keepers.Go(n.fileHistory)
	n.takers.Go(n.tendTables)
	n.takers.Go(n.takeWork)
	n.takers.Go(n.recoverLostWork)
	n.takers.Go(n.takeDue)
	n.takers.Go(n.deliverWebhooks)
	e := n.engine(n.store)
	Handle(e, process.SpawnApplication, e.spawn, builtIn)
	Handle(e, process.SendApplication, e.send, builtIn)
	return e, nil
}

// Close takes no more work, lets the steps in flight finish and stores their
// outcomes. If ctx ends first, it ends the handlers' contexts and returns ctx's
// error; their steps then run again, on another node or after a restart.
func (e *Engine) Close(ctx context.Context) (err error) {
	n := e.node
	n.closeOnce.Do(func() {
		// Under the lock, so that nothing joins a group that is being waited for.
		n.locked(n.stopTaking)
		for n.attempts.Load() > 0 && err == nil {
			if !poll.Sleep(ctx.Done(), time.Millisecond) {
				err = ctx.Err()
			}
		}
		stopped := make(chan struct{})
		go func() { n.takers.Wait(); close(stopped) }()
		select {
		case <-stopped:
		case <-ctx.Done():
		}
		n.locked(n.kill)
		n.keepers.Wait()
		n.crew.Retire()
		n.locked(func() {
			for _, in := range n.instances {
				n.endAll(in)
			}
		})

		// Without this, others take over when the lease runs out.
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if !n.config.Passive {
			n.warn(leaving, "the node could not leave in order", cmp.Or(n.store.Leave(leaving, n.id), n.store.File(leaving)))
		}
		err = errors.Join(err, n.disconnect())
	})
	return err
}

// WithTx returns a handle whose commands and queries are part of tx, which must
// be on the engine's database. If tx rolls back, nothing has happened. A refusal
// leaves tx usable. Until tx ends, other commands on the same process wait for it.
func (e *Engine) WithTx(tx pgx.Tx) *Engine {
	return e.node.engine(e.node.store.In(tx))
}

func (n *node) engine(store sql.Store) *Engine { return &Engine{node: n, store: store} }

// DatabaseURL returns the address of the engine's database, password included,
// so that a program can reach the private PostgreSQL too.
func (e *Engine) DatabaseURL() string { return e.node.pool.Config().ConnString() }

func (n *node) locked(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

// warn logs the error of a background loop, unless the loop is being stopped.
func (n *node) warn(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		n.config.Logger.Warn(message, "error", err)
	}
}

var errClosed = ErrUnavailable.Errorf("the engine is closed")
