package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/wfmc"
)

// measureBulk suspends waiting processes by filter, while the callers run seq10.
func measureBulk(ctx context.Context, p plan, o *ours) (_ []figure, err error) {
	const parked = 10_000
	if err := o.park(ctx, parked); err != nil {
		return nil, err
	}

	var others errgroup.Group
	var ended atomic.Int64
	var stop atomic.Bool
	for range p.callers {
		others.Go(func() (err error) {
			for ; err == nil && !stop.Load(); ended.Add(1) {
				err = o.run(ctx)
			}
			return err
		})
	}
	defer func() { stop.Store(true); err = errors.Join(err, others.Wait()) }()
	timed := func(f func()) (seconds, othersPerSecond float64) {
		began, before := time.Now(), ended.Load()
		f()
		seconds = time.Since(began).Seconds()
		return seconds, float64(ended.Load()-before) / seconds
	}
	time.Sleep(warmUp)
	_, alone := timed(func() { time.Sleep(p.duration) })
	seconds, meanwhile := timed(func() {
		for outcome, listErr := range o.engine.Bulk(ctx, wfmc.Bulk{Action: wfmc.ActionSuspend, Filter: wfmc.Filter{Definition: "parked"}}) {
			err = cmp.Or(err, listErr, outcome.Err)
		}
	})
	if err != nil {
		return nil, err
	}
	suspended, err := o.engine.CountProcesses(ctx, wfmc.Filter{State: "suspended"})
	if err == nil && suspended != parked {
		err = fmt.Errorf("%d processes are suspended, not %d", suspended, parked)
	}
	return []figure{
		{fmt.Sprintf("suspending %d processes by filter", parked), seconds, "s"},
		{fmt.Sprintf("seq10 with %d callers, before", p.callers), alone, "per second"},
		{fmt.Sprintf("seq10 with %d callers, meanwhile", p.callers), meanwhile, "per second"},
	}, err
}

// deployParked deploys the definition "parked", which waits for a person.
func (o *ours) deployParked(ctx context.Context) error {
	_, err := o.engine.Deploy(ctx, "parked.xpdl", bytes.ReplaceAll(xpdlOf(wait), []byte("bench"), []byte("parked")))
	return err
}

// park starts processes of "parked".
func (o *ours) park(ctx context.Context, n int) error {
	if err := o.deployParked(ctx); err != nil {
		return err
	}
	return o.many(ctx, n, wfmc.Request{Definition: "parked", Requester: "bench"})
}
