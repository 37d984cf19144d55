package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

const (
	// rarities is how many aborted processes are spread evenly through the store,
	// so that a page of them has to be gathered from much of it.
	rarities = 200
	// tries is how often each query is timed, where it can be with other arguments.
	tries = 21
)

// archive is a store of history under measurement.
type archive struct {
	*ours
	// samples are processes of seq10 from all through the store.
	samples           [tries]wfmc.Process
	processes, events int
	ingest            time.Duration
	figures           []figure
}

// measureAudit fills a store through the engine, and then queries, exports,
// verifies and purges it. Nothing is vacuumed or analysed but by autovacuum.
func measureAudit(ctx context.Context, p plan, s setup) (_ []figure, err error) {
	s.workload = seq10
	o, err := openOurs(ctx, s, wfmc.Observer{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, o.close()) }()
	a := &archive{ours: o}
	if err := a.fill(ctx, p.events, p.callers); err != nil {
		return nil, fmt.Errorf("loading: %w", err)
	}
	for _, measure := range []func(context.Context) error{a.query, a.stream, a.purge} {
		if err := measure(ctx); err != nil {
			return nil, err
		}
	}
	return a.figures, nil
}

func (a *archive) add(label string, value float64, unit string) {
	a.figures = append(a.figures, figure{label, value, unit})
}

func (a *archive) rate(label string, took time.Duration) {
	a.add(label, float64(a.events)/took.Seconds(), "events per second")
}

func (a *archive) fill(ctx context.Context, events, callers int) error {
	if err := a.deployParked(ctx); err != nil {
		return err
	}
	rare, err := a.engine.RegisterRequester(ctx, "rare")
	if err != nil {
		return err
	}
	go rare.Receive(ctx, func(context.Context, audit.Event) error { return nil }) //nolint:errcheck // ends with the engine

	began := time.Now()
	first, err := a.runKeyed(ctx, "first")
	if err != nil {
		return err
	}
	history, err := a.engine.History(ctx, first.ID, wfmc.Page{Limit: 10_000})
	if err != nil {
		return err
	}
	total := max(events/len(history.Items), rarities)
	var started atomic.Int64
	group, loading := errgroup.WithContext(ctx)
	for range callers {
		group.Go(func() error {
			for n := int(started.Add(1)) - 1; n < total; n = int(started.Add(1)) - 1 {
				p, err := a.runKeyed(loading, strconv.Itoa(n))
				if n*tries%total < tries {
					a.samples[n*tries/total] = p
				}
				if err == nil && n*rarities%total < rarities {
					err = a.abortOne(loading, rareActor(n*rarities/total))
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := a.settle(ctx, 0); err != nil {
		return err
	}
	a.ingest, a.processes = time.Since(began), 1+total+rarities
	a.events, err = a.count(ctx, `SELECT sum(seq)::bigint + (SELECT seq FROM wfmc.catalog) FROM wfmc.process`)
	a.add("stored", float64(a.events)/1e6, "million events")
	return err
}

func rareActor(n int) string { return "admin" + strconv.Itoa(n%tries) }

func (a *archive) runKeyed(ctx context.Context, key string) (wfmc.Process, error) {
	p, err := a.engine.Start(ctx, wfmc.Request{Definition: "bench", Requester: "bench", Key: key})
	if err == nil {
		_, err = a.engine.Wait(ctx, p.ID)
	}
	return p, err
}

func (a *archive) abortOne(ctx context.Context, actor string) error {
	p, err := a.engine.Start(ctx, wfmc.Request{Definition: "parked", Requester: "rare"})
	if err != nil {
		return err
	}
	by := wfmc.By{Actor: actor, Reason: "not wanted"}
	return cmp.Or(a.engine.Suspend(ctx, p.ID, by), a.engine.Abort(ctx, p.ID, by))
}

func (a *archive) query(ctx context.Context) error {
	err := a.timeQuery("one process's history", func(i int) (int, error) {
		list, err := a.engine.History(ctx, a.samples[i].ID, wfmc.Page{})
		return len(list.Items), err
	})
	always := func(f audit.Filter) func(int) audit.Filter { return func(int) audit.Filter { return f } }
	for _, q := range []struct {
		label  string
		filter func(i int) audit.Filter
	}{
		{"time", func(i int) audit.Filter {
			return audit.Filter{Since: a.samples[i].CreatedAt, Before: a.samples[i].CreatedAt.Add(time.Second)}
		}},
		{"common definition", always(audit.Filter{Definition: "bench"})},
		{"rare definition", always(audit.Filter{Definition: "parked"})},
		{"common requester", always(audit.Filter{Requester: "bench"})},
		{"rare requester", always(audit.Filter{Requester: "rare"})},
		{"key", func(i int) audit.Filter { return audit.Filter{Key: a.samples[i].Key} }},
		{"common activity", always(audit.Filter{Activity: "step5"})},
		{"rare activity", always(audit.Filter{Activity: "task"})},
		{"rare actor", func(i int) audit.Filter { return audit.Filter{Actor: rareActor(i)} }},
		{"common type", always(audit.Filter{Type: audit.ProcessCreated})},
		{"rare type", always(audit.Filter{Type: audit.DefinitionDeployed})},
		{"common state", always(audit.Filter{State: "completed"})},
		{"rare state", always(audit.Filter{State: "aborted"})},
	} {
		err = cmp.Or(err, a.timeQuery("first page by "+q.label, func(i int) (int, error) { return a.firstPage(ctx, q.filter(i)) }))
	}
	return err
}

// firstPage follows the cursor of a short page, so that giving up early is not counted as speed.
func (a *archive) firstPage(ctx context.Context, filter audit.Filter) (found int, err error) {
	const size = 100
	for after := ""; ; {
		list, err := a.engine.Events(ctx, wfmc.Query{Filter: filter}, wfmc.Page{After: after, Limit: size - found})
		if found, after = found+len(list.Items), list.Next; err != nil || found == size || after == "" {
			return found, err
		}
	}
}

func (a *archive) timeQuery(label string, query func(i int) (found int, err error)) error {
	var ms []float64
	for i := range tries {
		began := time.Now()
		if found, err := query(i); err != nil || found == 0 {
			return fmt.Errorf("%s: %w", label, cmp.Or(err, errors.New("nothing was found")))
		}
		ms = append(ms, time.Since(began).Seconds()*1000)
	}
	// The first has its statements prepared, and its plans made.
	a.add(label+", first", ms[0], "ms")
	slices.Sort(ms)
	a.add(label+", median", ms[tries/2], "ms")
	a.add(label+", slowest", ms[tries-1], "ms")
	return nil
}

func (a *archive) stream(ctx context.Context) error {
	export := func(w io.Writer) (written int, err error) {
		err = a.engine.Export(ctx, w, wfmc.ExportOptions{Progress: func(n int) { written = n }})
		return written, err
	}
	clean := func(report audit.Report, err error) (int, error) {
		if err == nil && !report.OK() {
			err = fmt.Errorf("%d faults, such as %+v", report.Faults, report.Findings[0])
		}
		return report.Events, err
	}
	for _, job := range []struct {
		label string
		run   func() (events int, err error)
	}{
		{"export", func() (int, error) { return export(io.Discard) }},
		{"verify", func() (int, error) { return clean(a.engine.Verify(ctx, wfmc.VerifyOptions{})) }},
		{"export piped into its verification", func() (int, error) {
			r, w := io.Pipe()
			defer r.Close()
			go func() { _, err := export(w); w.CloseWithError(err) }()
			return clean(audit.VerifyExport(r))
		}},
	} {
		stop := watchMemory()
		began := time.Now()
		events, err := job.run()
		took := time.Since(began)
		used, memoryErr := stop()
		if err = cmp.Or(err, memoryErr); err != nil {
			return fmt.Errorf("%s: %w", job.label, err)
		} else if events != a.events {
			return fmt.Errorf("%s saw %d events of %d", job.label, events, a.events)
		}
		a.rate(job.label, took)
		a.add(job.label+", peak heap", float64(used.heap)/1e6, "MB")
		a.add(job.label+", RSS growth", float64(used.resident)/1e6, "MB")
	}
	return nil
}

func (a *archive) purge(ctx context.Context) error {
	began := time.Now()
	purged, err := a.engine.Purge(ctx, wfmc.PurgeOptions{Before: began})
	took := time.Since(began)
	if err == nil && purged.Processes != a.processes {
		err = fmt.Errorf("%d processes were purged, not %d", purged.Processes, a.processes)
	}
	a.rate("ingest", a.ingest)
	a.rate("purge", took)
	a.add("purge over ingest", a.ingest.Seconds()/took.Seconds(), "times")
	return err
}
