package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// riverPeer is River at its best: each step is a job that inserts the next, and
// concurrent inserts are merged. That hand-over is not atomic, as wfmc's is.
type riverPeer struct {
	river.WorkerDefaults[riverStep]
	setup
	pool    *pgxpool.Pool
	client  *river.Client[pgx.Tx]
	inserts *grouper[river.InsertManyParams]
	serial  atomic.Int64
	waiters sync.Map
}

type riverStep struct {
	Process int64
	Step    int
}

func (riverStep) Kind() string { return "step" }

func openPool(ctx context.Context, s setup) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(s.url)
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.ConnConfig.RuntimeParams["search_path"] = 20, s.schema
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err == nil {
		_, err = pool.Exec(ctx, "CREATE SCHEMA "+s.schema)
	}
	return pool, err
}

func openRiver(ctx context.Context, s setup) (_ engine, err error) {
	if s.workload != one && s.workload != seq10 {
		return nil, errors.ErrUnsupported // it has no join and no signal
	}
	r := &riverPeer{setup: s}
	if r.pool, err = openPool(ctx, s); err != nil {
		return nil, err
	}
	driver, quiet := riverpgxv5.New(r.pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: s.schema, Logger: quiet})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, r)
	r.client, err = river.NewClient(driver, &river.Config{
		Schema: s.schema, Logger: quiet, Workers: workers, FetchCooldown: time.Millisecond, FetchPollInterval: time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
	})
	if err != nil {
		return nil, err
	}
	r.inserts = newGrouper(func(jobs []river.InsertManyParams) error {
		_, err := r.client.InsertManyFast(ctx, jobs)
		return err
	})
	return r, r.client.Start(ctx)
}

func (r *riverPeer) Work(ctx context.Context, job *river.Job[riverStep]) error {
	if step := job.Args; step.Step < r.workload.steps() {
		return r.inserts.write(ctx, river.InsertManyParams{Args: riverStep{step.Process, step.Step + 1}})
	}
	if done, ok := r.waiters.LoadAndDelete(job.Args.Process); ok {
		close(done.(chan struct{}))
	}
	return nil
}

func (r *riverPeer) run(ctx context.Context) error {
	process, done := r.serial.Add(1), make(chan struct{})
	r.waiters.Store(process, done)
	if err := r.inserts.write(ctx, river.InsertManyParams{Args: riverStep{process, 1}}); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *riverPeer) settle(ctx context.Context, _ int) (err error) {
	for left := true; left && err == nil; time.Sleep(5 * time.Millisecond) {
		err = r.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM river_job WHERE state IN ('available', 'running'))`).Scan(&left)
	}
	return err
}

func (r *riverPeer) verify(ctx context.Context, processes int) error {
	return expectCount(ctx, r.pool, `SELECT count(*) FROM river_job WHERE state = 'completed'`, processes*r.workload.steps())
}

func expectCount(ctx context.Context, pool *pgxpool.Pool, query string, want int) error {
	var got int
	if err := pool.QueryRow(ctx, query).Scan(&got); err != nil || got == want {
		return err
	}
	return fmt.Errorf("%s gives %d, not %d", query, got, want)
}

func (r *riverPeer) close() error {
	defer r.pool.Close()
	defer r.inserts.close()
	return r.client.Stop(context.Background())
}
