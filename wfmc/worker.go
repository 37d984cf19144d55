package wfmc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

const (
	defaultLease = time.Minute
	maxLease     = 24 * time.Hour
)

// WorkRequest is an external worker's call for work.
type WorkRequest struct {
	// Worker is the actor in history, and the only one who may report.
	Worker       string
	Applications []string

	// Limit is how many jobs to take at most. Default 1, and never over 512.
	Limit int
	// Wait is how long to wait if there is none.
	Wait time.Duration

	// Lease is how long a job stays the worker's without a heartbeat. One that runs
	// out is a failed attempt. Default 1 minute, at most a day.
	Lease time.Duration
	Retry activity.RetryPolicy
}

// Job is work that an external worker has claimed.
type Job struct {
	activity.Work
	// IdempotencyKey is the same for every attempt at this step.
	IdempotencyKey string    `json:"idempotency_key"`
	LeaseUntil     time.Time `json:"lease_until"`
}

// Attempt names a job in a worker's report. Once the attempt is over, or if it is
// another worker's, the report is refused with [ErrStaleAttempt].
type Attempt struct {
	ActivityID uuid.UUID
	Number     int
	Worker     string
}

func (a Attempt) leaseKey() string { return strconv.Itoa(a.Number) + " " + a.Worker }

func (a Attempt) stale() error {
	return ErrStaleAttempt.Errorf("worker %q does not hold attempt %d at activity %s", a.Worker, a.Number, a.ActivityID)
}

func leaseExpired(row sql.WaitRow) process.Command {
	number, worker, _ := strings.Cut(row.Key, " ")
	attempt, _ := strconv.Atoi(number)
	return process.Fail{ID: row.ID, Attempt: attempt, Failure: activity.Failure{Message: "the lease of worker " + strconv.Quote(worker) + " ran out"}}
}

func checkLease(lease time.Duration) (time.Duration, error) {
	if lease < 0 || lease > maxLease {
		return 0, ErrInvalidData.Errorf("a lease lasts up to %s, not %s", maxLease, lease)
	}
	return cmp.Or(lease, defaultLease), nil
}

// ClaimWork gives an external worker the oldest work for its applications. It
// returns none if the wait ends first.
func (e *Engine) ClaimWork(ctx context.Context, r WorkRequest) ([]Job, error) {
	by, byErr := By{Actor: r.Worker}.checked()
	lease, err := checkLease(r.Lease)
	err = cmp.Or(checkName("worker", r.Worker), byErr, err)
	if len(r.Applications) == 0 || len(r.Applications) > maxClaim {
		err = ErrInvalidData.Errorf("name 1 to %d applications", maxClaim)
	}
	if r.Retry.Attempts < 0 || r.Retry.Delay < 0 || r.Retry.MaxDelay < 0 {
		err = ErrInvalidData.Errorf("the number of attempts and their delays cannot be negative")
	}
	limit, limits := min(max(r.Limit, 1), maxClaim), map[sql.Queue]int{}
	for _, name := range r.Applications {
		if err = cmp.Or(err, checkName("application", name)); strings.HasPrefix(name, "wfmc:") {
			err = ErrInvalidData.Errorf("application %q is the engine's own", name)
		}
		limits[sql.Queue{Kind: process.ForWork, Name: name}] = limit
	}
	if err != nil {
		return nil, err
	}
	topics := each(r.Applications, func(name string) topic { return topic{application: name} })
	return longPoll(ctx, e.node, r.Wait, topics, func() ([]Job, error) {
		now := e.node.now()
		rows, err := e.store.ClaimWaits(ctx, e.node.id, limits, limit, now, now.Add(claimTime))
		if err != nil {
			return nil, unavailable(err)
		}
		return e.claimRows(ctx, rows, by, process.Claim{Lease: lease, Retry: r.Retry})
	})
}

func (e *Engine) claimRows(ctx context.Context, rows []sql.WaitRow, by process.By, claim process.Claim) ([]Job, error) {
	slices.SortStableFunc(rows, func(a, b sql.WaitRow) int { return a.Due.Compare(b.Due) })
	jobs, group := make([]Job, len(rows)), e.group()
	for i, row := range rows {
		group.Go(func() error {
			var job Job
			claim := claim
			claim.ID, claim.Application = row.ID, row.Name
			err := e.request(ctx, row.ID, &request{by: by, do: func(t *tree, env process.Env) error {
				if err := t.Apply(claim, env); err != nil {
					return err
				}
				work := t.Find(row.ID).Work()
				job = Job{Work: work, IdempotencyKey: work.IdempotencyKey(), LeaseUntil: env.Now.Add(claim.Lease)}
				return nil
			}})
			if err == nil {
				jobs[i] = job
			} else if !errors.Is(err, ErrStaleAttempt) {
				return err
			}
			return nil
		})
	}
	// Jobs that were claimed are handed out even if others failed: their leases run.
	err := group.Wait()
	if jobs = slices.DeleteFunc(jobs, func(job Job) bool { return job.Attempt == 0 }); len(jobs) > 0 {
		return jobs, nil
	}
	return nil, err
}

// Heartbeat renews a job's lease, never shortening it, and returns its end.
// [ErrStaleAttempt] tells the worker to stop, as when the process was aborted.
func (e *Engine) Heartbeat(ctx context.Context, a Attempt, lease time.Duration) (time.Time, error) {
	lease, err := checkLease(lease)
	if err = cmp.Or(err, checkName("worker", a.Worker)); err != nil {
		return time.Time{}, err
	}
	until, held, err := e.store.ExtendLease(ctx, a.ActivityID, a.leaseKey(), e.node.now().Add(lease))
	if err == nil && !held {
		return time.Time{}, a.stale()
	}
	return until.UTC(), unavailable(err)
}

// CompleteWork reports a job's result. A result that is refused leaves the job
// with the worker.
func (e *Engine) CompleteWork(ctx context.Context, a Attempt, result any) error {
	values, err := valuesOf("result", result)
	if err != nil {
		return err
	}
	return e.report(ctx, a, process.Complete{ID: a.ActivityID, Attempt: a.Number, Result: values})
}

// FailWork reports that a job went wrong. It is retried as its claim asked.
func (e *Engine) FailWork(ctx context.Context, a Attempt, failure activity.Failure) error {
	return e.report(ctx, a, process.Fail{ID: a.ActivityID, Attempt: a.Number, Failure: failure})
}

func (e *Engine) report(ctx context.Context, a Attempt, cmd process.Command) error {
	by, err := By{Actor: a.Worker}.checked()
	if err != nil {
		return err
	}
	err = e.request(ctx, ids.Root(a.ActivityID), &request{by: by, do: func(t *tree, env process.Env) error {
		if x := t.Find(a.ActivityID); x == nil || x.Worker == "" || x.Worker != a.Worker || x.Attempt != a.Number {
			return a.stale()
		}
		return t.Apply(cmd, env)
	}})
	if errors.Is(err, ErrNotFound) {
		return a.stale()
	}
	return err
}
