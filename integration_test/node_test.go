package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

const victimSchema = "WFMC_TEST_VICTIM_SCHEMA"

// runVictim is an engine whose step prints its key and never ends. It exits with
// the test, which holds its standard input.
func runVictim(schema string) {
	e := must(wfmc.Open(context.Background(), wfmc.Config{Schema: schema, Lease: 500 * time.Millisecond}))
	wfmc.Handle(e, "charge", func(ctx context.Context, _ none) (none, error) {
		fmt.Println(activity.FromContext(ctx).IdempotencyKey())
		select {}
	}, &wfmc.HandlerOptions{Concurrency: 1})
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(1)
}

func TestKilledEnginesStepRunsAgainAndIsRecordedOnce(t *testing.T) {
	w := newWorld(t, `process p out:n:INTEGER; tool charge out:n`, func(c *wfmc.Config) { c.Lease, c.Now = time.Second, nil })
	id := w.start("p", nil)
	victim := exec.CommandContext(w.ctx, must(os.Executable()))
	victim.Env = append(os.Environ(), victimSchema+"="+w.config.Schema, "WFMC_DATABASE_URL="+pgtest.URL())
	victim.Stderr = os.Stderr
	out := must(victim.StdoutPipe())
	must(victim.StdinPipe())
	w.ok(victim.Start())
	key, err := bufio.NewReader(out).ReadString('\n')
	w.ok(err)

	keys := make(chan string, 10)
	wfmc.Handle(w.Engine, "charge", func(ctx context.Context, _ none) (vars, error) {
		work := activity.FromContext(ctx)
		keys <- work.IdempotencyKey()
		return vars{"n": work.Attempt}, nil
	}, &wfmc.HandlerOptions{Retry: activity.RetryPolicy{Delay: time.Millisecond}})
	w.ok(victim.Process.Kill())
	w.mentions(victim.Wait().Error(), "killed")

	equal(t, "result", w.result(id), `{"n":2}`)
	equal(t, "idempotency key", <-keys, strings.TrimSpace(key))
	equal(t, "further runs", len(keys), 0)
	equal(t, "the step's history", w.texts("SELECT coalesce(new_state, type) FROM wfmc.events WHERE activity = 'charge' ORDER BY seq"), []string{
		"open.not_running.not_started", "open.running", "activityAttemptFailed", "activityAttemptStarted", "activityResultChanged", "closed.completed",
	})
}

func TestEnginesOpenANewSchemaAtOnce(t *testing.T) {
	t.Parallel()
	config := wfmc.Config{DatabaseURL: pgtest.URL(), Schema: pgtest.Schema(t)}
	together(8, func(int) {
		e, err := wfmc.Open(t.Context(), config)
		if err == nil {
			err = e.Close(t.Context())
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	must(w.db.Exec(w.ctx, w.sql("INSERT INTO wfmc.migration VALUES (999, now())")))
	w.mentions(fmt.Sprint(errOf(wfmc.Open(w.ctx, w.config))), "version 999", "upgrade")
}

// It is not parallel, since it looks at all goroutines.
func TestCloseFinishesStepsInFlightAndLeavesNoGoroutine(t *testing.T) {
	w := serialWorld(t, `process p; tool first; tool second; first > second`)
	closing := make(chan error)
	go func() {
		closing <- w.erp.ReceiveTx(w.ctx, func(context.Context, pgx.Tx, audit.Event) error { return nil })
	}()
	// Receiving ends as Close begins.
	w.on("first", nil, func(context.Context) error { return <-closing })
	w.on("second", nil, succeed)
	id := w.start("p", nil)
	w.ok(w.Close(w.ctx))
	w.refused(errOf(w.Start(w.ctx, request("p", nil))), wfmc.ErrUnavailable)
	w.refused(w.Abort(w.ctx, id, admin), wfmc.ErrUnavailable)
	equal(t, "activities", w.texts("SELECT activity || ' ' || state FROM wfmc.activities ORDER BY id"),
		[]string{"first closed.completed", "second open.not_running.not_started"})

	again := w.another()
	again.on("second", nil, succeed)
	again.result(id)
	w.ok(again.Close(w.ctx))
	w.db.Close()
	w.until("the goroutines to end", func() bool {
		var stacks strings.Builder
		w.ok(pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		return !strings.Contains(stacks.String(), "engine/wfmc.") && !strings.Contains(stacks.String(), "engine/requester.") && !strings.Contains(stacks.String(), "pgxpool.")
	})
}

func TestCloseThatRunsOutOfTimeLeavesTheStepToAnother(t *testing.T) {
	w := newWorld(t, `process p; route s AND; tool a; tool b; s > a; s > b`, func(c *wfmc.Config) { c.Lease = time.Second })
	var began, told atomic.Int64
	for _, step := range []string{"a", "b"} {
		w.on(step, nil, func(ctx context.Context) error { began.Add(1); <-ctx.Done(); told.Add(1); return ctx.Err() })
	}
	id := w.start("p", nil)
	w.until("the handlers to begin", func() bool { return began.Load() == 2 })
	ended, cancel := context.WithCancel(w.ctx)
	cancel()
	w.refused(w.Close(ended), context.Canceled)
	w.until("their contexts to end", func() bool { return told.Load() == 2 })
	w = w.another()
	for _, step := range []string{"a", "b"} {
		w.on(step, &wfmc.HandlerOptions{Retry: activity.RetryPolicy{Delay: time.Millisecond}}, succeed)
	}
	w.result(id)
}
