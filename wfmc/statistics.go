package wfmc

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/lifecycle"
)

// Statistics counts processes, sub-processes included.
type Statistics struct {
	Definitions []Counts `json:"definitions"`
	// Hours end with the present one.
	Hours []Hour `json:"hours"`
}

// Counts has how many of a definition's stored processes are in each state.
type Counts struct {
	Definition string                  `json:"definition"`
	States     map[lifecycle.State]int `json:"states"`
}

// Hour has how many processes were created, and how many closed, in one hour.
type Hour struct {
	Time    time.Time `json:"time"`
	Started int       `json:"started"`
	Ended   int       `json:"ended"`
}

// Statistics returns running totals, so it is as quick for a million processes as for one.
func (e *Engine) Statistics(ctx context.Context, hours int) (s Statistics, err error) {
	if _, err := e.lastPage(ctx); err != nil {
		return s, err
	}
	since := e.node.now().Truncate(time.Hour).Add(time.Duration(1-hours) * time.Hour)
	tallies, hourly, err := e.store.Tallies(ctx, since)
	for _, t := range tallies {
		if len(s.Definitions) == 0 || s.Definitions[len(s.Definitions)-1].Definition != t.Definition {
			s.Definitions = append(s.Definitions, Counts{Definition: t.Definition, States: map[lifecycle.State]int{}})
		}
		s.Definitions[len(s.Definitions)-1].States[lifecycle.Numbered(t.State)] = t.N
	}
	for i := range hours {
		s.Hours = append(s.Hours, Hour{Time: since.Add(time.Duration(i) * time.Hour)})
	}
	for _, h := range hourly {
		if i := int(h.Time.Sub(since) / time.Hour); i < hours {
			s.Hours[i].Started, s.Hours[i].Ended = h.Started, h.Ended
		}
	}
	return s, unavailable(err)
}

// Sample returns the events of a version's latest processes, from up to 100
// commits of each, and how many processes those are.
func (e *Engine) Sample(ctx context.Context, definition string, version, most int) (events []audit.Event, processes int, err error) {
	row, err := new(view).definition(ctx, e.store, definition, version)
	if err != nil {
		return nil, 0, err
	}
	rows, err := e.store.Sample(ctx, row.Serial, most, 100)
	var last uuid.UUID
	for _, row := range rows {
		own, err := row.Decode()
		if err != nil {
			return nil, 0, err
		}
		if events = append(events, own...); row.ProcessID != last {
			last, processes = row.ProcessID, processes+1
		}
	}
	return events, processes, unavailable(err)
}

// SharedKey returns a secret that is the same on every node of this database, and
// different for each purpose.
func (e *Engine) SharedKey(purpose string) [32]byte { return e.store.SharedKey(purpose) }
