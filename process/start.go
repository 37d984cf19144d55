package process

import (
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/lifecycle"
)

// Create makes the root process of a new tree, and does not start it.
type Create struct {
	Definition *definition.Process
	Requester  string
	Key        string
	Context    data.Values

	// Origin is the activity that spawns the process, and Depth counts its callers.
	Origin uuid.UUID
	Depth  int
}

func (c Create) apply(t *Tree) error {
	context, err := initialContext(c.Definition, c.Context)
	if err != nil {
		return err
	}
	c.Context = context
	t.create(c, nil)
	return nil
}

func (t *Tree) create(c Create, caller *Execution) *Execution {
	p := t.add(&Execution{rare: rare{Serial: c.Definition.Serial, Requester: c.Requester, Depth: c.Depth}, definition: c.Definition}, caller)
	e := t.record(p, audit.ProcessCreated)
	e.Subject = audit.Subject{Definition: c.Definition.ID, Version: c.Definition.Version, Key: c.Key}
	e.NewResource, e.Origin = c.Requester, c.Origin
	t.move(p, lifecycle.NotStarted)
	t.merge(p, c.Context)
	return p
}

// Start starts a created process.
type Start struct {
	ID uuid.UUID
	// Entry is the activity of a start event, to start at in place of the usual ones.
	Entry string
}

func (c Start) apply(t *Tree) error {
	p, err := t.target(c.ID, fault.CannotStart)
	switch {
	case err != nil:
		return err
	case !p.IsProcess():
		return fault.CannotStart.Errorf("%s is not a process", p)
	case p.State != lifecycle.NotStarted:
		return fault.AlreadyRunning.Errorf("%s is %s", p, p.State)
	}
	entries := p.definition.Entries
	if c.Entry != "" {
		if !slices.ContainsFunc(p.definition.Starts, func(s definition.StartEvent) bool { return s.Activity == c.Entry }) {
			return fault.CannotStart.Errorf("definition %q has no start event %q", p.definition.ID, c.Entry)
		}
		entries = []string{c.Entry}
	}
	t.start(p, entries)
	return nil
}

func (t *Tree) start(p *Execution, entries []string) {
	t.move(p, lifecycle.Running)
	// A process's alarms only report, so one that cannot be worked out must not stop it.
	if alarms, err := t.alarmsOf(p); err == nil {
		t.arm(p, alarms)
	}
	t.enterFlow(p, entries)
}

// enterFlow gives a token to each entry of the flow that scope runs.
func (t *Tree) enterFlow(scope *Execution, entries []string) {
	scope.openScope()
	t.byEngine(func() {
		for _, id := range entries {
			t.schedule(t.activate(scope, scope.definition.Activity(id)))
		}
	})
	t.schedule(scope)
}

// byEngine records what f does as following from the definition.
func (t *Tree) byEngine(f func()) { t.as(By{Actor: audit.Engine}, f) }

func (t *Tree) as(by By, f func()) {
	by, t.env.By = t.env.By, by
	f()
	t.env.By = by
}

// SetRequester hands a root process to another requester.
type SetRequester struct {
	ID        uuid.UUID
	Requester string
}

func (c SetRequester) apply(t *Tree) error {
	p, err := t.target(c.ID, fault.CannotChangeRequester)
	switch {
	case err != nil:
		return err
	case p != t.root:
		return fault.CannotChangeRequester.Errorf("%s is not a root process", p)
	case p.Requester == c.Requester:
		return nil
	}
	e := t.record(p, audit.ProcessRequesterChanged)
	e.OldResource, e.NewResource, p.Requester = p.Requester, c.Requester, c.Requester
	return nil
}
