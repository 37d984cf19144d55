package integration

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

var once = &wfmc.HandlerOptions{Retry: activity.RetryPolicy{Attempts: 1}}

func TestRetriesBackOffUntilAnIncidentThatAnAdminRetries(t *testing.T) {
	w := newWorld(t, `process p; tool step`)
	keys := make(chan string, 10)
	w.on("step", &wfmc.HandlerOptions{Retry: activity.RetryPolicy{Delay: time.Hour, MaxDelay: 24 * time.Hour}}, func(ctx context.Context) error {
		work := activity.FromContext(ctx)
		if keys <- work.IdempotencyKey(); work.Attempt <= 3 {
			return errors.New("the bank is closed")
		}
		return nil
	})
	id := w.start("p", nil)
	for i, failures := range []string{"after 1 failed", "after 2 failed"} {
		wait := w.waiting(id, "step", failures).Due.Sub(w.config.Now())
		equal(t, "back-off", wait.Round(time.Hour), time.Hour<<i)
		w.moveClock(wait)
	}
	incident := next(w, w.inbox(w.erp))
	w.mentions(incident.Message, "attempt 3", "the bank is closed")
	w.ok(w.Retry(w.ctx, incident.ActivityID, admin))
	w.result(id)
	equal(t, "attempts", len(keys), 4)
	for key := <-keys; len(keys) > 0; {
		equal(t, "idempotency key", <-keys, key)
	}
}

func TestTimedOutAttemptsLateResultIsIgnored(t *testing.T) {
	w := newWorld(t, `process p out:by:INTEGER; tool step out:by; task hold; step > hold`)
	second, late := make(chan none), make(chan error, 1)
	step := func(ctx context.Context, _ none) (vars, error) {
		attempt := activity.FromContext(ctx).Attempt
		if attempt == 1 {
			<-second
			late <- ctx.Err()
		} else {
			close(second)
		}
		return vars{"by": attempt}, nil
	}
	wfmc.Handle(w.Engine, "step", step, &wfmc.HandlerOptions{Timeout: 300 * time.Millisecond, Retry: activity.RetryPolicy{Delay: time.Hour}})
	id := w.start("p", nil)
	w.waiting(id, "step", "after 1 failed")
	wfmc.Handle(w.Engine, "step", step, nil)
	w.moveClock(2 * time.Hour)
	w.refused(next(w, late), context.DeadlineExceeded)
	w.complete(id, "hold", nil)
	equal(t, "result", w.result(id), `{"by":2}`)
	equal(t, "failures", w.texts("SELECT message FROM wfmc.events WHERE type = 'activityAttemptFailed'"), []string{"timed out after 300ms"})
}

func TestExceptionIsRoutedOrElseAnIncident(t *testing.T) {
	w := newWorld(t, `process p in:raise:STRING; tool pay in:raise; task ship; task dun; pay > ship; pay > dun on Declined`)
	wfmc.Handle(w.Engine, "pay", func(_ context.Context, in struct{ Raise string }) (none, error) {
		return none{}, activity.Raise(in.Raise, "no funds")
	}, nil)
	caught := w.start("p", vars{"raise": "Declined"})
	w.waiting(caught, "dun", "a person")
	equal(t, "open", w.open(caught), "dun")
	w.mentions(w.waiting(w.start("p", vars{"raise": "Fraud"}), "pay", "incident").Incident, "Fraud", "no funds")
}

func TestPanicIsAnIncidentThatAnAdminSkips(t *testing.T) {
	w := newWorld(t, `process p; tool step; route end; step > end`)
	w.on("step", once, func(context.Context) error { panic("out of cheese") })
	id := w.start("p", nil)
	step := w.waiting(id, "step", "incident")
	w.mentions(step.Incident, "out of cheese", "handler_test.go")
	w.ok(w.Skip(w.ctx, step.ActivityID, "", admin))
	w.result(id)
	equal(t, "the step", must(w.Process(w.ctx, id)).Activities[0].State, lifecycle.Terminated)
}

func TestUnboundApplicationIsCompletedFromOutside(t *testing.T) {
	w := newWorld(t, `process p out:n:INTEGER; tool step out:n`)
	id := w.start("p", nil)
	w.ok(w.Fail(w.ctx, w.waiting(id, "step", "a handler or worker").ActivityID, "", "no paper", admin))
	w.ok(w.Complete(w.ctx, w.waiting(id, "step", "no paper").ActivityID, vars{"n": 3}, admin))
	equal(t, "result", w.result(id), `{"n":3}`)
}

func TestConcurrencyBoundsAHandlerAndLosesNoWork(t *testing.T) {
	w := newWorld(t, `process p; tool step`)
	var busy, runs atomic.Int64
	gate := make(chan none)
	w.on("step", &wfmc.HandlerOptions{Concurrency: 2}, func(context.Context) error {
		defer busy.Add(-1)
		if runs.Add(1); busy.Add(1) > 2 {
			t.Error("more than two attempts at once")
		}
		<-gate
		return nil
	})
	var started [20]uuid.UUID
	for i := range started {
		started[i] = w.start("p", nil)
	}
	close(gate)
	for _, id := range started {
		w.result(id)
	}
	equal(t, "runs", runs.Load(), 20)
}

func TestAnApplicationChangesOnlyWhatItDeclares(t *testing.T) {
	w := newWorld(t, `process p in:order:STRING in:amount:INTEGER in:stray:INTEGER out:n:INTEGER; tool reserve in:order in:stray out:n`)
	wfmc.Handle(w.Engine, "reserve", func(_ context.Context, in vars) (vars, error) {
		return vars{"order": in["order"], "amount": in["stray"], "n": json.Number("3.00")}, nil
	}, nil)
	equal(t, "with the rest echoed", w.result(w.start("p", vars{"order": "a", "amount": 5000, "stray": 5000})), `{"n":3}`)
	id := w.start("p", vars{"order": "b", "amount": 5000, "stray": 0})
	w.mentions(w.waiting(id, "reserve", "incident").Incident, `may not change variable "amount"`)
	equal(t, "amount", must(w.Process(w.ctx, id)).Context["amount"].String(), "5000")
}

func TestAnEchoedInputDoesNotUndoACorrection(t *testing.T) {
	w := newWorld(t, `process p inout:amount:INTEGER; tool reserve in:amount`)
	id := w.start("p", vars{"amount": 5000})
	job := must(w.ClaimWork(w.ctx, wfmc.WorkRequest{Worker: "w", Applications: []string{"reserve"}}))[0]
	w.ok(w.SetContext(w.ctx, id, vars{"amount": 4800}, admin))
	w.ok(w.CompleteWork(w.ctx, wfmc.Attempt{ActivityID: job.ActivityID, Number: job.Attempt, Worker: "w"}, job.Inputs))
	equal(t, "result", w.result(id), `{"amount":4800}`)
}
