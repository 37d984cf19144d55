package sql

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
)

func (b *batch) systemHead(head *audit.Head, version *int64) {
	b.add(`SELECT seq, hash, version FROM wfmc.catalog`).QueryRow(func(row pgx.Row) error {
		var hash []byte
		err := row.Scan(&head.Seq, &hash, version)
		copy(head.Hash[:], hash)
		return err
	})
}

// Record appends an event to the engine's own history, and returns its number.
// Call it in ChangeCatalog, whose lock keeps that chain in one line.
func (s Store) Record(ctx context.Context, now time.Time, requester string, event audit.Event) (int64, error) {
	var head audit.Head
	var version int64
	b := s.batch("")
	b.systemHead(&head, &version)
	if err := b.send(ctx); err != nil {
		return 0, err
	}
	c := NewCommit(audit.System)
	row, err := c.AddRow(version, now, Chain{Process: audit.System, Head: head, Definition: event.Definition, Requester: requester}, []audit.Event{event})
	if err != nil {
		return 0, err
	}
	b = s.batch("")
	b.insertHistory([]*HistoryRow{row}, nil)
	b.insertUnfiled([]*Commit{c})
	b.add(`UPDATE wfmc.catalog SET seq = $1, hash = $2, version = $3`, row.Head.Seq, row.Head.Hash[:], row.Version)
	return row.Head.Seq, b.send(ctx)
}
