package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// Scheduled is the kind of wait row by which a timer start event fires.
const Scheduled process.WaitKind = "scheduled"

// StartEventRow is a row of the start_event table.
type StartEventRow struct {
	ID     uuid.UUID
	Serial int64
	// Place indexes the definition's Starts.
	Place   int
	Kind    definition.TriggerKind
	Name    string
	Fired   int
	Due     *time.Time
	Enabled bool
}

// SetStartEvents replaces a definition's start events. Call it in ChangeCatalog.
func (s Store) SetStartEvents(ctx context.Context, definition string, serial int64, events []StartEventRow) error {
	b := s.batch("")
	b.add(`
		WITH old AS (DELETE FROM wfmc.start_event WHERE definition = $1 RETURNING id)
		DELETE FROM wfmc.wait WHERE root_id = ANY (ARRAY(SELECT id FROM old))`, definition)
	for _, e := range events {
		b.add(`INSERT INTO wfmc.start_event (id, definition, serial, place, kind, name, due) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			e.ID, definition, serial, e.Place, string(e.Kind), e.Name, e.Due)
		b.schedule(e)
	}
	return b.send(ctx)
}

func (b *batch) schedule(e StartEventRow) {
	if e.Due == nil {
		b.deleteWaits([]*uuid.UUID{&e.ID})
	} else {
		b.upsertWaits([]*WaitRow{{ID: e.ID, Kind: Scheduled, Due: *e.Due}})
	}
}

const selectStartEvents = `
	SELECT e.id, e.serial, e.place, e.kind, e.name, e.fired, e.due, g.enabled
	FROM wfmc.start_event e JOIN wfmc.manager g ON g.id = e.definition`

// SignalStarts returns the start events that a signal triggers.
func (s Store) SignalStarts(ctx context.Context, signal string) ([]StartEventRow, error) {
	return list(ctx, s, "", pgx.RowToStructByPos[StartEventRow], selectStartEvents+` WHERE e.kind = 'signal' AND e.name = $1 AND g.enabled`, signal)
}

// DueStart returns a timer start event if it is due, and holds it until the
// transaction ends.
func (s Store) DueStart(ctx context.Context, id uuid.UUID, now time.Time) (StartEventRow, bool, error) {
	return first(list(ctx, s, "", pgx.RowToStructByPos[StartEventRow], selectStartEvents+` WHERE e.id = $1 AND e.due <= $2 FOR UPDATE OF e`, id, now))
}

// AdvanceStart stores a timer start event's count and next time.
func (s Store) AdvanceStart(ctx context.Context, e StartEventRow) error {
	b := s.batch("")
	b.add(`UPDATE wfmc.start_event SET fired = $2, due = $3 WHERE id = $1`, e.ID, e.Fired, e.Due)
	b.schedule(e)
	return b.send(ctx)
}
