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
	events := []audit.Event{event}
	record, err := audit.NewRecord(audit.System, now, head, events)
	if err != nil {
		return 0, err
	}
	row := HistoryRow{Record: record, Version: version + 1, FirstSeq: record.Head.Seq, Tags: audit.TagsOf(event.Definition, requester, events)}
	b = s.batch("")
	b.insertHistory([]*HistoryRow{&row}, nil)
	b.insertUnfiled([]*Commit{{Root: audit.System, History: []HistoryRow{row}}})
	b.add(`UPDATE wfmc.catalog SET seq = $1, hash = $2, version = $3`, record.Head.Seq, record.Head.Hash[:], row.Version)
	return record.Head.Seq, b.send(ctx)
}
