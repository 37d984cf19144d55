package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// warmUp fills pools, statement caches and the first pages of each table.
const warmUp = time.Second

// inSchema gives a measurement a schema of its own, on a database that is durable.
func inSchema(ctx context.Context, url string, measure func(setup, *pgx.Conn) error) (err error) {
	db, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	cleanup := context.WithoutCancel(ctx)
	defer db.Close(cleanup)
	if err := requireDurability(ctx, db); err != nil {
		return err
	}

	schema := "bench_" + strings.ToLower(rand.Text()[:12])
	defer func() {
		_, dropErr := db.Exec(cleanup, "DROP SCHEMA IF EXISTS "+schema+" CASCADE")
		err = errors.Join(err, dropErr)
	}()
	return measure(setup{url: url, schema: schema}, db)
}

// measure runs one engine on one workload.
func (p plan) measure(ctx context.Context, db *pgx.Conn, name string, s setup) (r result, err error) {
	e, err := engines[name](ctx, s)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, e.close()) }()

	// The checkpoint comes before the warm-up, so that no engine pays for the
	// dirty pages of the one before, nor for the page images that follow one.
	if _, err := db.Exec(ctx, "CHECKPOINT"); err != nil {
		return r, fmt.Errorf("checkpoint: %w", err)
	}
	warm, err := load(ctx, e, p.callers, warmUp, 0)
	if err != nil {
		return r, fmt.Errorf("warm-up: %w", err)
	}
	runtime.GC()

	walBefore, err := walPosition(ctx, db)
	if err != nil {
		return r, err
	}
	stopProfile, err := startProfile(p.cpuProfile)
	if err != nil {
		return r, err
	}
	began := time.Now()
	latencies, err := load(ctx, e, p.callers, p.duration, len(warm))
	elapsed := time.Since(began)
	if err := errors.Join(err, stopProfile()); err != nil {
		return r, err
	}
	walAfter, err := walPosition(ctx, db)
	if err != nil {
		return r, err
	}
	n := len(latencies)
	if err := e.verify(ctx, len(warm)+n); err != nil {
		return r, fmt.Errorf("stored counts: %w", err)
	}

	slices.Sort(latencies)
	return result{
		Engine:    name,
		Workload:  s.workload,
		Callers:   p.callers,
		Processes: n,
		PerSecond: round(float64(n) / elapsed.Seconds()),
		P50:       round(latencies[n/2].Seconds() * 1000),
		P99:       round(latencies[n*99/100].Seconds() * 1000),
		WALBytes:  (walAfter - walBefore) / int64(n),
	}, nil
}

// load runs callers in a closed loop and returns the latency of each process.
// Processes under way when the time is up are finished and counted. Earlier is
// the number of processes that the engine has run before.
func load(ctx context.Context, e engine, callers int, d time.Duration, earlier int) ([]time.Duration, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	end := time.Now().Add(d)
	byCaller := make([][]time.Duration, callers)
	var group sync.WaitGroup
	for i := range byCaller {
		group.Go(func() {
			for more := true; more; more = ctx.Err() == nil && time.Now().Before(end) {
				began := time.Now()
				if err := e.run(ctx); err != nil {
					fail(err)
				}
				byCaller[i] = append(byCaller[i], time.Since(began))
			}
		})
	}
	group.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	latencies := slices.Concat(byCaller...)
	return latencies, e.settle(ctx, earlier+len(latencies))
}

func requireDurability(ctx context.Context, db *pgx.Conn) error {
	var durable bool
	err := db.QueryRow(ctx, "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'").Scan(&durable)
	if err == nil && !durable {
		return errors.New("fsync and synchronous_commit must be on")
	}
	return err
}

func walPosition(ctx context.Context, db *pgx.Conn) (bytes int64, err error) {
	err = db.QueryRow(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint").Scan(&bytes)
	return bytes, err
}

func startProfile(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}
