package wfmc

import (
	"context"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// admin is a transaction that changes the engine itself, on the record.
type admin struct {
	*Engine
	ctx context.Context
	by  process.By
}

// administer calls f with the catalog locked.
func (e *Engine) administer(ctx context.Context, by By, f func(*admin) error) error {
	checked, err := by.checked()
	if err != nil {
		return err
	}
	return unavailable(e.store.ChangeCatalog(ctx, func(store sql.Store) error {
		return f(&admin{Engine: e.node.engine(store), ctx: ctx, by: checked})
	}))
}

func (a *admin) event(kind audit.Type) audit.Event {
	return audit.Event{Type: kind, Actor: a.by.Actor, Details: audit.Details{Reason: a.by.Reason}}
}

// change is event for a change between two values, structs or maps, which may be nil.
func (a *admin) change(kind audit.Type, before, after any) audit.Event {
	event := a.event(kind)
	// Both are the engine's own, made of text that has been checked.
	event.OldData, _ = data.ValuesOf(before)
	event.NewData, _ = data.ValuesOf(after)
	return event
}

// record adds an event to the engine's own history. Queries for the requester find it.
func (a *admin) record(requester string, event audit.Event) error {
	_, err := a.store.Record(a.ctx, a.node.now(), requester, event)
	return err
}
