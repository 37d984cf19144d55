package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/wfmc"
)

type completeBody struct {
	Result  data.Values `json:"result,omitempty"`
	Attempt *int32      `json:"attempt,omitempty" doc:"The job's, in a worker's report"`
	Reason  string      `json:"reason,omitempty"`
}

type failBody struct {
	activity.Failure
	Attempt *int32 `json:"attempt,omitempty" doc:"The job's, in a worker's report. Without it there is no retry"`
	Reason  string `json:"reason,omitempty"`
}

type skipBody struct {
	Choice string `json:"choice,omitempty" doc:"The transition to take; by default the conditions decide"`
	Reason string `json:"reason,omitempty"`
}

type reassignBody struct {
	User   string `json:"user"`
	Reason string `json:"reason,omitempty"`
}

type timerBody struct {
	Due    time.Time `json:"due"`
	Reason string    `json:"reason,omitempty"`
}

type tasksParams struct {
	Paged
	User  string   `query:"user" doc:"For an admin or auditor: whose work list to show"`
	Roles []string `query:"role,explode" doc:"The roles of that user"`
}

func (s *server) activityRoutes() {
	const one = "/v1/activities/{id}"
	viewers, people, e := roles{requester, user, auditor, admin}, roles{user, admin}, s.engine
	route(s, endpoint{"listTasks", "GET /v1/tasks", "List the tasks that wait for a person", viewers}, s.tasks)
	route(s, endpoint{"listIncidents", "GET /v1/incidents", "List the open incidents", readers},
		func(c call, p *Paged) (wfmc.List[wfmc.Waiting], error) {
			return e.Incidents(c, c.token.Requester, p.page())
		})
	route(s, endpoint{"getActivity", "GET " + one, "Show an open activity", viewers}, s.getActivity)

	activityCommand(s, endpoint{"completeActivity", "POST " + one + "/complete", "Complete a task or a job", roles{worker, user, admin}}, s.complete)
	activityCommand(s, endpoint{"failActivity", "POST " + one + "/fail", "Report that a step went wrong", roles{worker, admin}}, s.fail)
	activityCommand(s, endpoint{"claimTask", "POST " + one + "/claim", "Take a task", people},
		func(c call, id uuid.UUID, _ reasonBody) error { return e.Accept(c, id, c.resource()) })
	activityCommand(s, endpoint{"releaseTask", "POST " + one + "/release", "Give a task back", people}, s.release)
	activityCommand(s, endpoint{"reassignTask", "POST " + one + "/reassign", "Give a task to a user", admins},
		func(c call, id uuid.UUID, b reassignBody) error { return e.Reassign(c, id, b.User, c.by(b.Reason)) })
	activityCommand(s, endpoint{"retryActivity", "POST " + one + "/retry", "Run again what caused an incident", admins}, withReason(e.Retry))
	activityCommand(s, endpoint{"skipActivity", "POST " + one + "/skip", "Go on without an activity's result", admins},
		func(c call, id uuid.UUID, b skipBody) error { return e.Skip(c, id, b.Choice, c.by(b.Reason)) })
	activityCommand(s, endpoint{"suspendActivity", "POST " + one + "/suspend", "Suspend an activity", admins}, s.sparingProcesses(e.Suspend))
	activityCommand(s, endpoint{"resumeActivity", "POST " + one + "/resume", "Resume an activity", admins}, s.sparingProcesses(e.Resume))
	activityCommand(s, endpoint{"abortActivity", "POST " + one + "/abort", "End an activity's branch", admins}, s.sparingProcesses(e.Abort))

	command(s, endpoint{"moveTimer", "POST /v1/timers/{id}", "Move a deadline or another timer", admins},
		func(c call, p *ByID, b timerBody) (none, error) {
			if b.Due.IsZero() {
				return none{}, errRequired("due")
			}
			return none{}, e.MoveTimer(c, p.ID, b.Due, c.by(b.Reason))
		})
}

// activityCommand adds a command whose reply is empty, since workers and users
// may not see the process. A user is kept to their tasks. A worker needs no
// check: it reaches only attempts that it holds.
func activityCommand[B any](s *server, e endpoint, apply func(call, uuid.UUID, B) error) {
	command(s, e, func(c call, p *ByID, body B) (_ none, err error) {
		if c.token.Role == user {
			if _, err := s.engine.Task(c, p.ID, c.resource()); err != nil {
				return none{}, err
			}
		}
		if err = apply(c, p.ID, body); err != nil && c.token.Role == admin {
			err = cmp.Or(s.refuseProcess(c, p.ID), err)
		}
		return none{}, err
	})
}

// sparingProcesses keeps an admin from hitting a whole process by mistake, with a
// command that would take one.
func (s *server) sparingProcesses(apply func(context.Context, uuid.UUID, wfmc.By) error) func(call, uuid.UUID, reasonBody) error {
	return func(c call, id uuid.UUID, b reasonBody) error {
		if err := s.refuseProcess(c, id); err != nil {
			return err
		}
		return apply(c, id, c.by(b.Reason))
	}
}

func (s *server) refuseProcess(c call, id uuid.UUID) error {
	_, err := s.engine.Summary(c, id)
	if err == nil {
		return wfmc.ErrNotFound.Errorf("%s is a process, not an activity", id)
	} else if errors.Is(err, wfmc.ErrNotFound) {
		return nil
	}
	return err
}

func (s *server) getActivity(c call, p *ByID) (out wfmc.Waiting, err error) {
	if c.token.Role == user {
		return s.engine.Task(c, p.ID, c.resource())
	}
	if err := s.owns(c, p.ID); err != nil {
		return out, err
	}
	return s.engine.Activity(c, p.ID)
}

func (s *server) tasks(c call, p *tasksParams) (out wfmc.List[wfmc.Waiting], err error) {
	filtered := p.User != "" || p.Roles != nil
	switch {
	case filtered && c.token.Role != admin && c.token.Role != auditor:
		return out, errForbidden.Errorf("only an admin or an auditor may name a user or a role")
	case c.token.Role == user:
		return s.engine.WorkList(c, c.resource(), p.page())
	case filtered:
		whose := wfmc.Resource{Name: p.User, Roles: p.Roles}
		if whose.Name == "" {
			whose.Name = p.Roles[0] // a task is offered to a name, be it a user's or a role's
		}
		return s.engine.WorkList(c, whose, p.page())
	}
	return s.engine.Tasks(c, c.token.Requester, p.page())
}

func (s *server) complete(c call, id uuid.UUID, b completeBody) error {
	switch {
	case c.token.Role == user && b.Attempt != nil:
		return wfmc.ErrInvalidData.Errorf(`field "attempt" is for a worker's report`)
	case c.token.Role == user:
		return s.engine.CompleteAs(c, id, b.Result, c.resource())
	case b.Attempt != nil:
		return s.engine.CompleteWork(c, c.attempt(id, *b.Attempt), b.Result)
	case c.token.Role != admin:
		return errRequired("attempt")
	}
	return s.engine.Complete(c, id, b.Result, wfmc.By{Actor: c.token.Name, Reason: b.Reason, Override: true})
}

func (s *server) fail(c call, id uuid.UUID, b failBody) error {
	switch {
	case b.Attempt != nil:
		return s.engine.FailWork(c, c.attempt(id, *b.Attempt), b.Failure)
	case c.token.Role != admin:
		return errRequired("attempt")
	}
	return s.engine.Fail(c, id, b.Exception, b.Message, c.by(b.Reason))
}

// release lets an admin take a task back from whoever has it.
func (s *server) release(c call, id uuid.UUID, b reasonBody) error {
	holder := c.token.Name
	if c.token.Role == admin {
		task, err := s.engine.Activity(c, id)
		if err != nil {
			return err
		} else if task.Assignee != "" {
			holder = task.Assignee
		}
	}
	return s.engine.Release(c, id, holder, c.by(b.Reason))
}
