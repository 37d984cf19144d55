package main

import (
	"context"
	"errors"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// floor is only the writes, with no engine: grouped, a row of history for each
// step, the process's row at its start and end, and a notification that no one
// delivers. It has no key, lease, hash, feed or index for searching.
type floor struct {
	setup
	pool   *pgxpool.Pool
	writes *grouper[floorWrite]
}

type floorWrite struct {
	process pgtype.UUID
	step    int
}

func openFloor(ctx context.Context, s setup) (_ engine, err error) {
	if s.workload != one && s.workload != seq10 {
		return nil, errors.ErrUnsupported
	}
	f := &floor{setup: s}
	if f.pool, err = openPool(ctx, s); err != nil {
		return nil, err
	}
	_, err = f.pool.Exec(ctx, `
		CREATE TABLE process (id uuid PRIMARY KEY, state text, changed_at timestamptz);
		CREATE TABLE history (id uuid, step integer, time timestamptz, events text, PRIMARY KEY (id, step));
		CREATE INDEX ON history USING brin (time);
		CREATE TABLE notification (id uuid PRIMARY KEY, due timestamptz)`)
	f.writes = newGrouper(func(group []floorWrite) error { return f.write(ctx, group) })
	return f, err
}

var floorEvents = strings.Repeat("e", 200)

func (f *floor) write(ctx context.Context, group []floorWrite) error {
	var all, started, ended []pgtype.UUID
	var steps []int32
	var events []string
	for _, w := range group {
		all, steps, events = append(all, w.process), append(steps, int32(w.step)), append(events, floorEvents)
		switch w.step {
		case 0:
			started = append(started, w.process)
		case f.workload.steps():
			ended = append(ended, w.process)
		}
	}
	var b pgx.Batch
	b.Queue(`INSERT INTO history SELECT id, step, now(), events FROM unnest($1::uuid[], $2::integer[], $3::text[]) AS r (id, step, events)`, all, steps, events)
	if started != nil {
		b.Queue(`INSERT INTO process SELECT unnest($1::uuid[]), 'running', now()`, started)
	}
	if ended != nil {
		b.Queue(`SELECT set_config('enable_seqscan', 'off', true)`)
		b.Queue(`UPDATE process SET state = 'completed', changed_at = now() WHERE id = ANY ($1)`, ended)
		b.Queue(`INSERT INTO notification SELECT unnest($1::uuid[]), now()`, ended)
	}
	return f.pool.SendBatch(ctx, &b).Close()
}

func (f *floor) run(ctx context.Context) error {
	id, err := uuid.NewV7()
	for step := 0; step <= f.workload.steps() && err == nil; step++ {
		err = f.writes.write(ctx, floorWrite{pgtype.UUID{Bytes: id, Valid: true}, step})
	}
	return err
}

func (f *floor) settle(context.Context, int) error { return nil }

func (f *floor) verify(ctx context.Context, processes int) error {
	return expectCount(ctx, f.pool, `SELECT count(*) FROM history JOIN process USING (id) WHERE state = 'completed'`, processes*(f.workload.steps()+1))
}

func (f *floor) close() error {
	f.writes.close()
	f.pool.Close()
	return nil
}
