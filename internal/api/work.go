package api

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/wfmc"
)

type claimBody struct {
	Applications []string `json:"applications,omitempty" doc:"By default, all those of a worker's token"`
	Limit        uint16   `json:"limit,omitempty" doc:"Default 1, and cut to 512"`
	Wait         duration `json:"wait,omitzero" doc:"How long to wait for work, such as 30s; cut to 5m"`
	Lease        duration `json:"lease,omitzero" doc:"How long a job is held without a heartbeat. Default 1m"`
	Attempts     uint16   `json:"attempts,omitempty" doc:"How often a step may fail before that is an incident. Default 3"`
}

type heartbeatBody struct {
	Attempt *int32   `json:"attempt" nullable:"false"`
	Lease   duration `json:"lease,omitzero" doc:"Default 1m"`
}

type lease struct {
	LeaseUntil time.Time `json:"lease_until"`
}

func (s *server) workRoutes() {
	workers := roles{worker, admin}
	command(s, endpoint{"claimWork", "POST /v1/work/claim", "Claim jobs, waiting for one if there is none", workers}, s.claim)
	command(s, endpoint{"heartbeat", "POST /v1/activities/{id}/heartbeat", "Renew a job's lease", workers}, s.heartbeat)
}

func (c call) attempt(id uuid.UUID, number int32) wfmc.Attempt {
	return wfmc.Attempt{ActivityID: id, Number: int(number), Worker: c.token.Name}
}

func (s *server) claim(c call, _ *none, b claimBody) (out wfmc.List[wfmc.Job], err error) {
	if b.Applications == nil {
		b.Applications = c.token.Applications
	}
	for _, name := range b.Applications {
		if c.token.Role != admin && !slices.Contains(c.token.Applications, name) {
			return out, errForbidden.Errorf("token %q is for the applications %q, not %.512q", c.token.Name, c.token.Applications, name)
		}
	}
	ctx, cancel := c.lasting(b.Wait.wait() + workTime)
	defer cancel()
	jobs, err := s.engine.ClaimWork(ctx, wfmc.WorkRequest{
		Worker: c.token.Name, Applications: b.Applications, Limit: int(b.Limit), Wait: b.Wait.wait(),
		Lease: b.Lease.value, Retry: activity.RetryPolicy{Attempts: int(b.Attempts)},
	})
	return listOf(jobs), err
}

func (s *server) heartbeat(c call, p *ByID, b heartbeatBody) (out lease, err error) {
	if b.Attempt == nil {
		return out, errRequired("attempt")
	}
	out.LeaseUntil, err = s.engine.Heartbeat(c, c.attempt(p.ID, *b.Attempt), b.Lease.value)
	return out, err
}
