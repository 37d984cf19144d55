package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/wfmc"
)

type startBody struct {
	Definition string      `json:"definition"`
	Version    int32       `json:"version,omitempty" doc:"The latest by default"`
	Requester  string      `json:"requester,omitempty" doc:"By default, that of a requester's token"`
	Key        string      `json:"key,omitempty" doc:"The same requester and key give the same process"`
	Context    data.Values `json:"context,omitempty"`
	Reason     string      `json:"reason,omitempty"`
	Start      *bool       `json:"start,omitempty" doc:"False to only create it"`
}

// Selection selects processes, in a query or in a body.
type Selection struct {
	State      string    `query:"state" json:"state,omitempty" doc:"A state's name, its first parts (open) or its last (aborted)"`
	Definition string    `query:"definition" json:"definition,omitempty"`
	Requester  string    `query:"requester" json:"requester,omitempty"`
	Key        string    `query:"key" json:"key,omitempty"`
	Since      moment    `query:"since" json:"since,omitzero" doc:"A date, with or without time and zone (UTC by default), or an age such as 7d"`
	Before     moment    `query:"before" json:"before,omitzero"`
	Root       uuid.UUID `query:"root" json:"root,omitzero" doc:"One root process and its synchronous sub-processes"`
}

func (f Selection) filter() wfmc.Filter {
	return wfmc.Filter{State: f.State, Definition: f.Definition, Requester: f.Requester, Key: f.Key, Since: f.Since.value, Before: f.Before.value, Root: f.Root}
}

type searchParams struct {
	Selection
	Paged
}

type processParams struct {
	ByID
	Waits
	At int64 `query:"at" minimum:"1" doc:"As it was just after the event with this seq"`
}

type eventsParams struct {
	ByID
	Paged
}

type contextBody struct {
	Context data.Values `json:"context"`
	Reason  string      `json:"reason,omitempty"`
}

type handOverBody struct {
	Requester string `json:"requester"`
	Reason    string `json:"reason,omitempty"`
}

func (s *server) processRoutes() {
	const one = "/v1/processes/{id}"
	mayCreate(command(s, endpoint{"createProcess", "POST /v1/processes", "Start a process, and perhaps wait for its end", owners}, s.start))
	route(s, endpoint{"listProcesses", "GET /v1/processes", "Search processes, newest first", readers}, s.search)
	route(s, endpoint{"countProcesses", "GET /v1/processes/count", "Count processes", readers}, s.count)
	route(s, endpoint{"getProcess", "GET " + one, "Show a process, perhaps after waiting for its end", readers}, s.getProcess)
	route(s, endpoint{"listEvents", "GET " + one + "/events", "Read a process's history", readers}, s.events)
	route(s, endpoint{"listWaiting", "GET " + one + "/waiting", "Say why a process is waiting", readers}, s.waiting)

	e := s.engine
	processCommand(s, endpoint{"startProcess", "POST " + one + "/start", "Start a process that was only created", owners}, withReason(e.StartCreated))
	processCommand(s, endpoint{"suspendProcess", "POST " + one + "/suspend", "Suspend a process", admins}, withReason(e.Suspend))
	processCommand(s, endpoint{"resumeProcess", "POST " + one + "/resume", "Resume a process", admins}, withReason(e.Resume))
	processCommand(s, endpoint{"terminateProcess", "POST " + one + "/terminate", "Terminate a process", admins}, withReason(e.Terminate))
	processCommand(s, endpoint{"abortProcess", "POST " + one + "/abort", "Abort a process", owners}, withReason(e.Abort))
	processCommand(s, endpoint{"setContext", "POST " + one + "/context", "Merge values into a process's data", admins},
		func(c call, id uuid.UUID, b contextBody) error {
			if b.Context == nil {
				return errRequired("context")
			}
			return e.SetContext(c, id, b.Context, c.by(b.Reason))
		})
	processCommand(s, endpoint{"setRequester", "POST " + one + "/requester", "Hand a process to another requester", admins},
		func(c call, id uuid.UUID, b handOverBody) error {
			return e.SetRequester(c, id, b.Requester, c.by(b.Reason))
		})
}

// processCommand adds a command that answers with the process.
func processCommand[B any](s *server, e endpoint, apply func(call, uuid.UUID, B) error) {
	command(s, e, func(c call, p *ByID, body B) (out wfmc.Process, err error) {
		if err := s.findProcess(c, p.ID); err != nil {
			return out, err
		}
		if err := apply(c, p.ID, body); err != nil {
			return out, err
		}
		return s.engine.Process(c, p.ID)
	})
}

func withReason(apply func(context.Context, uuid.UUID, wfmc.By) error) func(call, uuid.UUID, reasonBody) error {
	return func(c call, id uuid.UUID, b reasonBody) error { return apply(c, id, c.by(b.Reason)) }
}

// findProcess passes a process that the caller may see. The engine's commands
// would take an activity's id too.
func (s *server) findProcess(c call, id uuid.UUID) error {
	p, err := s.engine.Summary(c, id)
	if err != nil || p.Requester == c.token.Requester {
		return err
	}
	return s.owns(c, id)
}

// start makes no query beyond the engine's own, unless the wait runs out.
func (s *server) start(c call, p *Waits, b startBody) (started wfmc.Process, err error) {
	if b.Requester, err = c.scope(b.Requester); err != nil {
		return started, err
	}
	if b.Definition == "" {
		return started, errRequired("definition")
	}
	create := s.engine.Start
	if b.Start != nil && !*b.Start {
		create = s.engine.Create
	}
	started, err = create(c, wfmc.Request{
		Definition: b.Definition, Version: int(b.Version), Requester: b.Requester, Key: b.Key, Context: b.Context, By: c.by(b.Reason),
	})
	hidden := func(p wfmc.Process) bool { return c.token.Role == requester && p.Requester != b.Requester }
	switch {
	case err != nil:
		return started, err
	case hidden(started):
		return started, wfmc.ErrKeyConflict.Errorf("key %q started a process that has since been handed to another requester", b.Key)
	case !started.Repeated:
		c.status = http.StatusCreated
	}
	if p.Wait.value == 0 || started.State.Closed() {
		return started, nil
	}
	// The start is stored, so the caller gets the id however the wait ends.
	if later, err := s.await(c, started.ID, p.Wait); err == nil && !hidden(later) {
		return later, nil
	}
	return started, nil
}

// await returns the process when it closes, or as it is when the wait runs out.
func (s *server) await(c call, id uuid.UUID, wait duration) (wfmc.Process, error) {
	waiting, stop := c.lasting(wait.wait())
	defer stop()
	if p, err := s.engine.Wait(waiting, id); err == nil || errors.Is(err, wfmc.ErrResultNotAvailable) {
		return p, nil
	}
	ctx, cancel := c.lasting(workTime)
	defer cancel()
	return s.engine.Process(ctx, id)
}

func (s *server) getProcess(c call, p *processParams) (out wfmc.Process, err error) {
	if p.At > 0 && p.Wait.value > 0 {
		return out, wfmc.ErrInvalidData.Errorf("give at or wait, not both")
	}
	if p.Wait.value > 0 {
		if err := s.owns(c, p.ID); err != nil {
			return out, err
		}
		waiting, stop := c.lasting(p.Wait.wait())
		defer stop()
		_, _ = s.engine.Wait(waiting, p.ID) // however it ends, the process is read as it is then
		ctx, cancel := c.lasting(workTime)
		defer cancel()
		c.Context = ctx
	}
	if p.At > 0 {
		if err := s.owns(c, p.ID); err != nil {
			return out, err
		}
		return s.processAt(c, p.ID, p.At)
	}
	if out, err = s.engine.Process(c, p.ID); err != nil || out.Requester != c.token.Requester {
		err = cmp.Or(s.owns(c, p.ID), err)
	}
	return out, err
}

// scoped keeps a requester's search to its own processes.
func (s *server) scoped(c call, selection Selection) (filter wfmc.Filter, err error) {
	// Sub-processes have no requester, so within a tree its root's decides.
	if filter = selection.filter(); filter.Root != uuid.Nil && filter.Requester == "" {
		if err := s.owns(c, filter.Root); !errors.Is(err, wfmc.ErrNotFound) {
			return filter, err
		}
	}
	filter.Requester, err = c.scope(filter.Requester)
	return filter, err
}

func (s *server) search(c call, p *searchParams) (out wfmc.List[wfmc.Process], err error) {
	filter, err := s.scoped(c, p.Selection)
	if err != nil {
		return out, err
	}
	return s.engine.Processes(c, filter, p.page())
}

func (s *server) count(c call, p *Selection) (out count, err error) {
	filter, err := s.scoped(c, *p)
	if err == nil {
		out.Count, err = s.engine.CountProcesses(c, filter)
	}
	return out, err
}

func (s *server) events(c call, p *eventsParams) (out wfmc.List[audit.Event], err error) {
	if err := s.owns(c, p.ID); err != nil {
		return out, err
	}
	return s.engine.History(c, p.ID, p.page())
}

func (s *server) waiting(c call, p *ByID) (out wfmc.List[wfmc.Waiting], err error) {
	if err := s.findProcess(c, p.ID); err != nil {
		return out, err
	}
	items, err := s.engine.Waiting(c, p.ID)
	return listOf(items), err
}
