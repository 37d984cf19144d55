package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// withOurs gives a measurement an engine that is set up for seq10.
func withOurs(measure func(context.Context, plan, *ours) ([]figure, error)) func(context.Context, plan, setup) ([]figure, error) {
	return func(ctx context.Context, p plan, s setup) ([]figure, error) {
		s.workload = seq10
		o, err := openOurs(ctx, s, wfmc.Observer{})
		if err != nil {
			return nil, err
		}
		figures, err := measure(ctx, p, o)
		return figures, errors.Join(err, o.close())
	}
}

func (o *ours) rate(ctx context.Context, p plan, label string, d time.Duration) (figure, error) {
	began := time.Now()
	latencies, err := load(ctx, o, p.callers, d, 0)
	return figure{label, float64(len(latencies)) / time.Since(began).Seconds(), "per second"}, err
}

// many starts n processes.
func (o *ours) many(ctx context.Context, n int, request wfmc.Request) error {
	var starts errgroup.Group
	var left atomic.Int64
	left.Store(int64(n))
	for range 1024 {
		starts.Go(func() (err error) {
			for err == nil && left.Add(-1) >= 0 {
				_, err = o.engine.Start(ctx, request)
			}
			return err
		})
	}
	return starts.Wait()
}

// measureScale compares an empty store with one that has a million closed and a
// million waiting processes.
func measureScale(ctx context.Context, p plan, o *ours) (figures []figure, err error) {
	const million = 1_000_000
	measure := func(suffix string) error {
		operations, err := o.operations(ctx, suffix)
		_, warmErr := o.rate(ctx, p, "", warmUp)
		rate, rateErr := o.rate(ctx, p, "seq10"+suffix, p.duration)
		figures = append(append(figures, operations...), rate)
		return errors.Join(err, warmErr, rateErr)
	}
	if err := errors.Join(o.park(ctx, 100), measure(", empty")); err != nil {
		return nil, err
	}
	err = errors.Join(o.many(ctx, million, wfmc.Request{Definition: "quick", Requester: "bench"}), o.park(ctx, million), o.settle(ctx, 0))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(measure(", full"), o.close()); err != nil {
		return nil, err
	}
	served, err := measureServer(ctx, o.setup)
	return append(figures, served...), err
}

// measureSoak runs at full load for -seconds, and reports each tenth.
func measureSoak(ctx context.Context, p plan, o *ours) (figures []figure, err error) {
	for tenth := 1; tenth <= 10; tenth++ {
		rate, err := o.rate(ctx, p, fmt.Sprintf("seq10, tenth %d", tenth), p.duration/10)
		if err != nil {
			return nil, err
		}
		bytes, err := o.count(ctx, `
			SELECT sum(pg_total_relation_size(t))::bigint FROM unnest(ARRAY['wfmc.wait', 'wfmc.lease', 'wfmc.notification', 'wfmc.unfiled']::regclass[]) t`)
		if figures = append(figures, rate, figure{"  the queues and their indexes", float64(bytes) / 1e6, "MB"}); err != nil {
			return nil, err
		}
	}
	return figures, nil
}

// measureBursts has 100,000 timers fall due at once, and then drains their
// processes' notifications. It also weighs a step beside 100 kB of data.
func measureBursts(ctx context.Context, _ plan, o *ours) ([]figure, error) {
	const n = 100_000
	e := o.engine
	away, err := e.RegisterRequester(ctx, "away")
	if err = errors.Join(err, errOf(e.Deploy(ctx, "assorted.xpdl", []byte(assorted)))); err != nil {
		return nil, err
	}
	due := time.Now().Add(15 * time.Second)
	if err := o.many(ctx, n, wfmc.Request{Definition: "timer", Requester: "away", Context: map[string]time.Time{"due": due}}); err != nil {
		return nil, err
	}
	if time.Now().After(due) {
		return nil, errors.New("the timers fell due before all were set")
	}
	time.Sleep(time.Until(due))
	for left := 1; left > 0 && err == nil; time.Sleep(100 * time.Millisecond) {
		left, err = o.count(ctx, `SELECT count(*) FROM (SELECT FROM wfmc.wait WHERE kind = 'timer' LIMIT 1) t`)
	}
	figures := []figure{{"timers fired", n / time.Since(due).Seconds(), "per second"}}

	var heard atomic.Int64
	receiving, stop := context.WithCancel(ctx)
	defer stop()
	began := time.Now()
	err = errors.Join(err, away.Receive(receiving, func(context.Context, audit.Event) error {
		if heard.Add(1) == n {
			stop()
		}
		return nil
	}))
	figures = append(figures, figure{"notifications drained", n / time.Since(began).Seconds(), "per second"})

	_, deployErr := e.DeployChain(ctx, "large", "THEN(step"+strings.Repeat(", step", 9)+")")
	p, runErr := e.Run(ctx, wfmc.Request{Definition: "large", Requester: "bench", Context: map[string]string{"large": strings.Repeat("x", 100_000)}})
	bytes, countErr := o.count(ctx, `SELECT max(length(events::text) + length(patch)) FROM wfmc.history WHERE version BETWEEN 2 AND 10 AND root_id = '`+p.ID.String()+`'`)
	return append(figures, figure{"a step beside 100 kB of data writes", float64(bytes), "bytes"}), errors.Join(err, deployErr, runErr, countErr)
}
