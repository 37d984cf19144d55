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
	info, err := e.info(ctx, id)
	if err != nil {
		return List[audit.Event]{}, err
	}
	after, err := page.number(0)
	if err != nil {
		return List[audit.Event]{}, err
	}
	var items []audit.Event
	for event, err := range e.events(ctx, info, after) {
		if err != nil {
			return List[audit.Event]{}, err
		}
		if items = append(items, *event); len(items) > page.limit() {
			break
		}
	}
	return listOf(items, page, func(e audit.Event) string { return strconv.FormatInt(e.Seq, 10) }), nil
}

// events reads a process's history after a sequence number, in short queries.
func (e *Engine) events(ctx context.Context, p sql.ProcessInfo, after int64) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		for limit := 128; ; limit = min(4*limit, 8192) {
			rows, err := e.store.History(ctx, p.ID, after, limit)
			if err != nil {
				yield(nil, unavailable(err))
				return
			}
			for _, row := range rows {
				events, err := row.DecodeAbout(p.Subject)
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
			if len(rows) < limit {
				return
			}
		}
	}
}
