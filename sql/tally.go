package sql

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/lifecycle"
)

// Move is a process's change of state, for the tallies. From is empty at its creation.
type Move struct {
	Serial   int64
	From, To lifecycle.State
}

// tallyOf sums a transaction's moves as triples of a serial, a state's number and
// a change. State 0 counts creations. They ride along with the feed's entries, so
// that no commit waits for a counter.
func tallyOf(commits []*Commit) (triples []int64) {
	add := func(serial int64, state lifecycle.State, n int64) {
		number := int64(state.Number())
		for i := 0; i < len(triples); i += 3 {
			if triples[i] == serial && triples[i+1] == number {
				triples[i+2] += n
				return
			}
		}
		triples = append(triples, serial, number, n)
	}
	for _, c := range commits {
		for _, m := range c.Moves {
			if add(m.Serial, m.To, 1); m.From == "" {
				add(m.Serial, "", 1)
			} else {
				add(m.Serial, m.From, -1)
			}
		}
	}
	return triples
}

// addTallies is part of the statement that takes rows out of unfiled.
const addTallies = `
	moves AS (
		SELECT tally[i] AS serial, tally[i + 1] AS state, tally[i + 2] AS n, date_bin('1 hour', last_time, 'epoch') AS hour
		FROM taken, generate_series(1, cardinality(tally), 3) i),
	by_state AS (
		INSERT INTO wfmc.tally SELECT serial, state, sum(n) FROM moves WHERE state > 0 GROUP BY 1, 2
		ON CONFLICT (serial, state) DO UPDATE SET n = tally.n + excluded.n),
	by_hour AS (
		INSERT INTO wfmc.hourly SELECT hour, coalesce(sum(n) FILTER (WHERE state = 0), 0), coalesce(sum(n) FILTER (WHERE state > 3 AND n > 0), 0) FROM moves GROUP BY 1
		ON CONFLICT (hour) DO UPDATE SET started = hourly.started + excluded.started, ended = hourly.ended + excluded.ended)`

// Tally is how many processes of a definition are in the state with that number.
type Tally struct {
	Definition string
	State, N   int
}

// Hourly is how many processes were created, and how many closed, in an hour.
type Hourly struct {
	Time           time.Time
	Started, Ended int
}

// Tallies returns the counts as of the last filing.
func (s Store) Tallies(ctx context.Context, since time.Time) (tallies []Tally, hours []Hourly, err error) {
	b := s.batch("")
	collect(b, &tallies, pgx.RowToStructByPos[Tally], `
		SELECT d.id, t.state, sum(t.n)::bigint FROM wfmc.tally t JOIN wfmc.definition d USING (serial) GROUP BY 1, 2 ORDER BY 1, 2`)
	collect(b, &hours, pgx.RowToStructByPos[Hourly], `SELECT hour, started, ended FROM wfmc.hourly WHERE hour >= $1`, since)
	err = b.send(ctx)
	return tallies, hours, err
}

// Sample returns the first rows of history of a definition's latest processes.
func (s Store) Sample(ctx context.Context, serial int64, processes, rowsOfEach int) ([]HistoryRow, error) {
	return list(ctx, s, byIndex, rowToHistory, `
		SELECT `+historyColumns+`, NULL FROM (SELECT root_id, id FROM wfmc.process WHERE serial = $1 ORDER BY id DESC LIMIT $2) p,
		LATERAL ((SELECT * FROM wfmc.history WHERE root_id = p.root_id AND p.id = p.root_id AND child_id IS NULL ORDER BY version LIMIT $3)
			UNION ALL (SELECT * FROM wfmc.history WHERE child_id = p.id ORDER BY version LIMIT $3)) h
		ORDER BY p.id, h.version`, serial, processes, rowsOfEach)
}
