package wfmc

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
)

// Requester is a WfRequester: a stored name for whom processes, its performers,
// are started, and that hears how they end. Its notifications are kept until
// they are acknowledged, however long it is away.
type Requester struct {
	engine *Engine
	name   string
}

// RegisterRequester stores a requester, unless it is there, and returns it.
func (e *Engine) RegisterRequester(ctx context.Context, name string) (*Requester, error) {
	return e.RegisterRequesterBy(ctx, name, By{})
}

// RegisterRequesterBy is [Engine.RegisterRequester] with an actor for the history.
func (e *Engine) RegisterRequesterBy(ctx context.Context, name string, by By) (*Requester, error) {
	if err := checkName("requester", name); err != nil {
		return nil, err
	}
	if r, err := e.Requester(ctx, name); !errors.Is(err, ErrInvalidRequester) {
		return r, err
	}
	err := e.administer(ctx, by, func(a *admin) error {
		if added, err := a.store.AddRequester(ctx, name, e.node.now()); !added {
			return err
		}
		return a.record(name, a.change(audit.RequesterChanged, nil, requesterRecord{Name: name}))
	})
	if err != nil {
		return nil, err
	}
	return &Requester{engine: e, name: name}, nil
}

// requesterRecord is what history says of a requester.
type requesterRecord struct {
	Name       string `json:"name"`
	WebhookURL string `json:"webhook_url,omitempty"`
	NewSecret  bool   `json:"new_secret,omitempty"`
}

// Requester returns a requester that is registered.
func (e *Engine) Requester(ctx context.Context, name string) (*Requester, error) {
	if err := new(view).requester(ctx, e.store, name); err != nil {
		return nil, err
	}
	return &Requester{engine: e, name: name}, nil
}

// Name returns the name to give in a [Request].
func (r *Requester) Name() string { return r.name }

// CountPerformers counts the requester's processes, open and closed.
func (r *Requester) CountPerformers(ctx context.Context) (int, error) {
	return r.engine.CountProcesses(ctx, Filter{Requester: r.name})
}

// Performers lists the requester's processes, newest first.
func (r *Requester) Performers(ctx context.Context, page Page) (List[Process], error) {
	return r.engine.Processes(ctx, Filter{Requester: r.name}, page)
}

// HasPerformer reports whether the process is one of the requester's.
func (r *Requester) HasPerformer(ctx context.Context, id uuid.UUID) (bool, error) {
	info, found, err := r.engine.store.Process(ctx, id)
	return found && info.Requester == r.name, unavailable(err)
}
