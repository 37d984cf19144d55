package wfmc

import (
	"context"
	"iter"
	"strconv"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/sql"
)

// History lists a process's events in order. A cursor is an event's Seq in
// decimal, so a reader can come back later for what followed the last it saw.
func (e *Engine) History(ctx context.Context, id uuid.UUID, page Page) (List[audit.Event], error) {
	after, err := page.number(0)
	if err != nil {
		return List[audit.Event]{}, err
	}
	_, events, err := e.history(ctx, id, after)
	if err != nil {
		return List[audit.Event]{}, err
	}
	var items []audit.Event
	for event, err := range events {
		if err != nil {
			return List[audit.Event]{}, err
		}
		if items = append(items, *event); len(items) > page.limit() {
			break
		}
	}
	return listOf(items, page, func(e audit.Event) string { return strconv.FormatInt(e.Seq, 10) }), nil
}

// history returns a process, and its events after a sequence number. They are read
// in short queries, the first together with the process. The engine's own history
// has events, although its process is [ErrNotFound].
func (e *Engine) history(ctx context.Context, id uuid.UUID, after int64) (sql.ProcessInfo, iter.Seq2[*audit.Event, error], error) {
	limit := 128
	trail, err := e.store.History(ctx, id, after, limit)
	err = e.lookedUp(ctx, id, trail.Found, err)
	return trail.Process, func(yield func(*audit.Event, error) bool) {
		for {
			for _, row := range trail.Rows {
				events, err := row.DecodeAbout(trail.Process.Subject)
				if err != nil {
					yield(nil, err)
					return
				}
				for i := range events {
					if events[i].Seq > after && !yield(&events[i], nil) {
						return
					}
				}
				after = row.Head.Seq
			}
			if len(trail.Rows) < limit {
				return
			}
			limit = min(4*limit, 8192)
			if trail, err = e.store.History(ctx, id, after, limit); err != nil {
				yield(nil, unavailable(err))
				return
			}
		}
	}, err
}
