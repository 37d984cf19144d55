package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	dbosPoolSize = 20 // DBOS is fastest with about this many connections
	dbosTopic    = "done"
	dbosTimeout  = time.Minute
	dbosSleep    = "DBOS.sleep" // the step in which Recv stores its deadline, only if it has to wait
)

// dbosEngine runs workflows directly, with no queue, which is DBOS's fastest way.
type dbosEngine struct {
	setup
	pool    *pgxpool.Pool
	runtime dbos.Context
	serial  atomic.Int64
	waiters sync.Map // a workflow's input → *dbosWaiter
}

func openDBOS(ctx context.Context, s setup) (engine, error) {
	config, err := pgxpool.ParseConfig(s.url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = dbosPoolSize
	if s.workload == wait {
		config.ConnConfig.Tracer = dbosTracer{}
	}
	e := &dbosEngine{setup: s}
	if e.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	e.runtime, err = dbos.NewContext(ctx, dbos.Config{
		AppName:            "bench",
		ApplicationVersion: "1",
		SystemDBPool:       e.pool,
		DatabaseSchema:     s.schema,
		Logger:             slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		e.pool.Close()
		return nil, err
	}
	dbos.RegisterWorkflow(e.runtime, e.workflow)
	if err := dbos.Launch(e.runtime); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func dbosStep(context.Context) (bool, error) { return true, nil }

func (e *dbosEngine) workflow(ctx dbos.Context, serial int64) (bool, error) {
	switch e.workload {
	case wait:
		waiter, _ := e.waiters.LoadAndDelete(serial)
		return dbos.Recv[bool](dbos.WithValue(ctx, dbosTracer{}, waiter), dbosTopic, dbosTimeout)
	case fan10:
		branches := make([]<-chan dbos.StepOutcome[bool], e.workload.steps())
		for i := range branches {
			var err error
			if branches[i], err = dbos.Go(ctx, dbosStep); err != nil {
				return false, err
			}
		}
		for _, branch := range branches {
			if outcome := <-branch; outcome.Err != nil {
				return false, outcome.Err
			}
		}
	default:
		for range e.workload.steps() {
			if _, err := dbos.RunAsStep(ctx, dbosStep); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (e *dbosEngine) run(ctx context.Context) error {
	serial := e.serial.Add(1)
	var waiter *dbosWaiter
	if e.workload == wait {
		waiter = &dbosWaiter{blocked: make(chan struct{})}
		e.waiters.Store(serial, waiter)
	}
	handle, err := dbos.RunWorkflow(e.runtime, e.workflow, serial)
	if err != nil {
		return err
	}
	if waiter != nil {
		select {
		case <-waiter.blocked:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(dbosTimeout):
			return errors.New("the workflow never began to wait")
		}
		if err := dbos.Send(e.runtime, handle.GetWorkflowID(), true, dbosTopic); err != nil {
			return err
		}
	}
	_, err = handle.GetResult()
	return err
}

// settle has nothing to wait for: DBOS stores a result before it returns it.
func (e *dbosEngine) settle(context.Context, int) error { return nil }

func (e *dbosEngine) verify(ctx context.Context, processes int) error {
	each := e.workload.steps()
	if e.workload == wait {
		each = 2 // the deadline, which shows that it really waited, and the message
	}
	var all, succeeded, steps int
	err := e.pool.QueryRow(ctx, fmt.Sprintf(`
		SELECT count(*), count(*) FILTER (WHERE status = 'SUCCESS'),
			(SELECT count(*) FROM %[1]s.operation_outputs WHERE error IS NULL)
		FROM %[1]s.workflow_status`, e.schema)).Scan(&all, &succeeded, &steps)
	if err == nil && (all != processes || succeeded != processes || steps != processes*each) {
		return fmt.Errorf("%d workflows, %d successes and %d steps, want %d, %[4]d and %d", all, succeeded, steps, processes, processes*each)
	}
	return err
}

func (e *dbosEngine) close() error {
	defer e.pool.Close()
	return dbos.Shutdown(e.runtime, dbosTimeout)
}

// dbosWaiter tells a caller that its workflow is durably waiting. Under load a
// message sent any sooner arrives first, and the workflow never waits.
type dbosWaiter struct {
	storing bool // its deadline is being stored
	blocked chan struct{}
}

// dbosTracer finds that moment in the statements that Recv runs. DBOS has no
// hook for it, and polling would burden DBOS with queries.
type dbosTracer struct{}

func (key dbosTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if w, ok := ctx.Value(key).(*dbosWaiter); ok && slices.Contains(query.Args, dbosSleep) {
		w.storing = true
	}
	return ctx
}

func (key dbosTracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryEndData) {
	if w, ok := ctx.Value(key).(*dbosWaiter); ok && w.storing && query.CommandTag.String() == "COMMIT" {
		w.storing = false
		close(w.blocked)
	}
}
