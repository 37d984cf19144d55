package integration

import (
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

const charging = `process p in:total:FLOAT out:n:INTEGER; tool charge in:total out:n`

// claim waits for one job of the application "charge". Its lease is an hour, and
// it is retried at once.
func (w *world) claim(worker string) (wfmc.Job, wfmc.Attempt) {
	w.t.Helper()
	jobs, err := w.ClaimWork(w.ctx, wfmc.WorkRequest{
		Worker: worker, Applications: []string{"charge"}, Wait: 10 * time.Second,
		Lease: time.Hour, Retry: activity.RetryPolicy{Delay: time.Millisecond},
	})
	w.ok(err)
	equal(w.t, "jobs", len(jobs), 1)
	return jobs[0], wfmc.Attempt{ActivityID: jobs[0].ActivityID, Number: jobs[0].Attempt, Worker: worker}
}

func TestWorkerThatDiesThreeTimesLeavesAnIncident(t *testing.T) {
	w := newWorld(t, charging)
	events := w.inbox(w.erp)
	id := w.start("p", vars{"total": 1})
	for attempt := 1; attempt <= 3; attempt++ {
		job, _ := w.claim("mortal")
		equal(t, "attempt", job.Attempt, attempt)
		w.moveClock(61 * time.Minute)
	}
	equal(t, "the requester hears", next(w, events).Type, audit.IncidentOpened)
	w.mentions(w.waiting(id, "charge", "").Incident, "lease", "mortal")
	w.moveClock(24 * time.Hour)
	equal(t, "jobs after the incident", len(must(w.ClaimWork(w.ctx, wfmc.WorkRequest{Worker: "w", Applications: []string{"charge"}}))), 0)
}

func TestStalledWorkersReportIsRefused(t *testing.T) {
	w := newWorld(t, charging)
	id := w.start("p", vars{"total": 1})
	first, stalled := w.claim("one")
	w.moveClock(61 * time.Minute)
	other := w.another()
	second, current := other.claim("two")
	equal(t, "idempotency key", second.IdempotencyKey, first.IdempotencyKey)

	posing := current
	posing.Worker = "one"
	for _, a := range []wfmc.Attempt{stalled, posing} {
		w.refused(errOf(w.Heartbeat(w.ctx, a, 0)), wfmc.ErrStaleAttempt)
		w.refused(w.CompleteWork(w.ctx, a, vars{"n": 1}), wfmc.ErrStaleAttempt)
		w.refused(w.FailWork(w.ctx, a, activity.Failure{Permanent: true}), wfmc.ErrStaleAttempt)
	}
	w.refused(w.CompleteWork(w.ctx, current, vars{"n": "many"}), wfmc.ErrInvalidData)
	w.ok(w.CompleteWork(w.ctx, current, vars{"n": 2}))
	w.refused(other.CompleteWork(w.ctx, stalled, vars{"n": 1}), wfmc.ErrStaleAttempt)
	equal(t, "result", w.result(id), `{"n":2}`)
}

func TestHeartbeatsKeepALease(t *testing.T) {
	w := newWorld(t, charging)
	id := w.start("p", vars{"total": 1})
	job, steady := w.claim("steady")
	if until := must(w.Heartbeat(w.ctx, steady, 0)); until.Before(job.LeaseUntil) {
		t.Fatalf("a heartbeat that names no lease cut it from %s to %s", job.LeaseUntil, until)
	}
	witness := w.start("p", vars{"total": 2})
	w.claim("silent")
	w.moveClock(50 * time.Minute)
	must(w.Heartbeat(w.ctx, steady, time.Hour))
	// Neither of these may put the lease's first end back.
	other := w.another()
	w.ok(other.Suspend(w.ctx, id, admin))
	w.ok(other.Resume(w.ctx, id, admin))
	w.moveClock(50 * time.Minute)

	lost, heir := w.claim("heir")
	equal(t, "the job that was lost", lost.ProcessID, witness)
	w.ok(w.CompleteWork(w.ctx, steady, vars{"n": 1}))
	equal(t, "result", w.result(id), `{"n":1}`)

	w.ok(w.Abort(w.ctx, witness, admin))
	w.refused(errOf(w.Heartbeat(w.ctx, heir, 0)), wfmc.ErrStaleAttempt)
}

func TestWorkersResultWaitsOutASuspension(t *testing.T) {
	w := newWorld(t, charging)
	id := w.start("p", vars{"total": 1})
	_, attempt := w.claim("w")
	w.ok(w.FailWork(w.ctx, attempt, activity.Failure{Message: "busy"}))
	_, attempt = w.claim("w")
	w.ok(w.Suspend(w.ctx, id, admin))
	must(w.Heartbeat(w.ctx, attempt, 0))
	w.ok(w.CompleteWork(w.ctx, attempt, vars{"n": 7}))
	equal(t, "state", w.state(id), lifecycle.Suspended)
	w.ok(w.Resume(w.ctx, id, admin))
	equal(t, "result", w.result(id), `{"n":7}`)
}

func TestWorkIsClaimedOldestFirstAndOnce(t *testing.T) {
	w := newWorld(t, `process a; tool a; process b; tool b`)
	var started []uuid.UUID
	for i := range 60 {
		started = append(started, w.start([]string{"a", "b"}[i%2], nil))
	}
	r := wfmc.WorkRequest{Worker: "w", Applications: []string{"a", "b"}, Limit: 4}
	var oldest []uuid.UUID
	for _, job := range must(w.ClaimWork(w.ctx, r)) {
		oldest = append(oldest, job.ProcessID)
	}
	equal(t, "the first batch", oldest, started[:4])
	waiting := 0
	for _, b := range must(w.Status(w.ctx)).Backlogs {
		waiting += b.Count
	}
	equal(t, "backlog", waiting, 56)

	var claimed sync.Map
	nodes := []*world{w, w.another()}
	together(6, func(i int) {
		for jobs := []wfmc.Job{{}}; len(jobs) > 0; {
			jobs = must(nodes[i%2].ClaimWork(w.ctx, r))
			for _, job := range jobs {
				if _, twice := claimed.LoadOrStore(job.ProcessID, true); twice {
					t.Errorf("%s was handed out twice", job.ProcessID)
				}
			}
		}
	})
	equal(t, "leases", w.count("wfmc.wait WHERE kind = 'lease'"), 60)
}

func TestLongPollEndsWithWorkItsWaitOrTheEngine(t *testing.T) {
	w := newWorld(t, charging)
	r := wfmc.WorkRequest{Worker: "w", Applications: []string{"charge"}, Wait: 20 * time.Millisecond}
	equal(t, "jobs", must(w.ClaimWork(w.ctx, r)), []wfmc.Job{})

	r.Wait = time.Hour
	other, polled := w.another(), make(chan []wfmc.Job, 2)
	for range 2 {
		go func() { jobs, _ := other.ClaimWork(w.ctx, r); polled <- jobs }()
	}
	w.start("p", vars{"total": 5})
	equal(t, "inputs", string(next(w, polled)[0].Inputs.AppendJSON(nil)), `{"total":5}`)
	w.ok(other.Close(w.ctx))
	equal(t, "jobs at the close", len(next(w, polled)), 0)
}

func TestBadClaimsAreRefused(t *testing.T) {
	w := newWorld(t, charging)
	charge := []string{"charge"}
	for word, r := range map[string]wfmc.WorkRequest{
		"worker":       {Applications: charge},
		"applications": {Worker: "w"},
		"engine's own": {Worker: "w", Applications: []string{"wfmc:spawn"}},
		"lease":        {Worker: "w", Applications: charge, Lease: 48 * time.Hour},
		"attempts":     {Worker: "w", Applications: charge, Retry: activity.RetryPolicy{Attempts: -1}},
	} {
		w.refused(errOf(w.ClaimWork(w.ctx, r)), wfmc.ErrInvalidData, word)
	}
}
