package wfmctest

import (
	"maps"
	"slices"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
	"github.com/wfmc-go/engine/wfmc"
)

// Process is a root process with its synchronous sub-processes. Its methods name
// an activity by the id in the definition, and mean the oldest open instance.
type Process struct {
	engine *Engine
	in     *dryrun.Instance
}

// Incident says why an activity cannot go on.
type Incident = dryrun.Incident

// Key returns the default key of messages to the process: its own key, else its id.
func (p *Process) Key() string { return p.in.MessageKey() }

// State returns the state of the root process.
func (p *Process) State() lifecycle.State { return p.in.Report.State }

// Data returns the variables of the root process.
func (p *Process) Data() data.Values { return maps.Clone(p.in.Report.Context) }

// Trace returns the ids of the activities that have completed, in order.
func (p *Process) Trace() []string { return slices.Clone(p.in.Report.Trace) }

// Incidents returns the open incidents.
func (p *Process) Incidents() []Incident { return slices.Clone(p.in.Report.Incidents) }

// Notifications returns the events that the requester has been sent.
func (p *Process) Notifications() []audit.Event { return slices.Clone(p.in.Notifications) }

// Open returns the ids of the open activities, oldest first. A loop is listed by its passes.
func (p *Process) Open() (open []string) {
	for _, x := range p.in.Tree.Open() {
		if !x.IsProcess() && (x.Role != process.Loop || len(x.Subtree()) == 1) {
			open = append(open, x.Activity)
		}
	}
	return open
}

// Inputs returns what an open task or application is given.
func (p *Process) Inputs(activity string) (data.Values, error) {
	x, err := p.find(activity)
	if err != nil {
		return nil, err
	}
	return x.Work().Inputs, nil
}

// Claim accepts a task for a user, by the definition's rules on who may.
func (p *Process) Claim(activity, user string, roles ...string) error {
	x, err := p.find(activity)
	if err != nil {
		return err
	}
	return p.apply(process.Accept{ID: x.ID(), Resource: process.Resource{Name: user, Roles: roles}}, user)
}

// Complete finishes a task, as whoever has claimed it, or an application's step.
// The result is a struct, a map or nil.
func (p *Process) Complete(activity string, result any) error {
	x, err := p.find(activity)
	if err != nil {
		return err
	}
	values, err := valuesOf(result)
	if err != nil {
		return err
	}
	return p.apply(process.Complete{ID: x.ID(), Result: values}, x.Assignee)
}

// Fail has an open task or application raise an exception.
func (p *Process) Fail(id, exception string) error {
	x, err := p.find(id)
	if err != nil {
		return err
	}
	return p.apply(process.Fail{ID: x.ID(), Failure: activity.Failure{Exception: exception, Message: "raised by the test", Permanent: true}}, x.Assignee)
}

// Set sets variables of the root process.
func (p *Process) Set(variables any) error {
	values, err := valuesOf(variables)
	if err != nil {
		return err
	}
	return p.apply(process.SetContext{ID: p.in.Tree.ID(), Values: values}, "")
}

// Suspend halts the process.
func (p *Process) Suspend() error { return p.apply(process.Suspend{ID: p.in.Tree.ID()}, "") }

// Resume lets a suspended process go on.
func (p *Process) Resume() error { return p.apply(process.Resume{ID: p.in.Tree.ID()}, "") }

// Abort closes the process as aborted.
func (p *Process) Abort() error { return p.apply(process.Abort{ID: p.in.Tree.ID()}, "") }

// Terminate closes the process as terminated.
func (p *Process) Terminate() error { return p.apply(process.Terminate{ID: p.in.Tree.ID()}, "") }

// Retry closes an activity's incident, and runs what failed again.
func (p *Process) Retry(activity string) error {
	x, err := p.find(activity)
	if err != nil {
		return err
	}
	return p.apply(process.Retry{ID: x.ID()}, "")
}

// Skip goes on without an activity, by the transition that choice names unless it is empty.
func (p *Process) Skip(activity, choice string) error {
	x, err := p.find(activity)
	if err != nil {
		return err
	}
	return p.apply(process.Skip{ID: x.ID(), Choice: choice}, "")
}

func (p *Process) apply(cmd process.Command, actor string) error {
	if actor == "" {
		actor = process.Anonymous
	}
	return p.engine.settled(p.engine.world.Apply(p.in, cmd, process.By{Actor: actor}))
}

// find passes over a loop that has open passes, since the work is theirs.
func (p *Process) find(activity string) (*process.Execution, error) {
	for _, x := range p.in.Tree.Open() {
		if !x.IsProcess() && x.Activity == activity && (x.Role != process.Loop || len(x.Subtree()) == 1) {
			return x, nil
		}
	}
	return nil, wfmc.ErrNotFound.Errorf("activity %q is not open; the process is %s, with %q open", activity, p.State(), p.Open())
}
