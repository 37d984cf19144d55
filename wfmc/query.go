package wfmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/sql"
)

// Query asks for events across processes.
type Query struct {
	audit.Filter
	// Newest reverses the order, which is otherwise that of the feed.
	Newest bool
}

// searchTime is how long one call looks before it returns what it has, with a cursor.
const searchTime = 2 * time.Second

// Events lists the events that match. A page may be short, or empty, and still
// have a next one. Those of one process or key come process by process.
func (e *Engine) Events(ctx context.Context, q Query, page Page) (List[audit.Event], error) {
	m, err := q.Matcher()
	if err != nil {
		return List[audit.Event]{}, err
	}
	if byProcess(&m) {
		return e.eventsByProcess(ctx, &m, q.Newest, page)
	}
	list, ended, err := e.search(ctx, &m, q.Newest, page)
	if ended {
		list.Next = ""
	}
	return list, err
}

// FeedEnd is the cursor from which a feed gives only what is yet to come.
const FeedEnd = "end"

// Feed lists the events that match after a cursor, waiting for one if there is
// none. Next is never empty: keep it, and ask again. An event gets its place in
// the feed after its commit, so a late commit is never skipped, and a cursor is
// still good after a dump and restore.
func (e *Engine) Feed(ctx context.Context, filter audit.Filter, page Page, wait time.Duration) (list List[audit.Event], err error) {
	m, err := filter.Matcher()
	if err != nil {
		return list, err
	}
	list.Items, err = longPoll(ctx, e.node, wait, nil, func() ([]audit.Event, error) {
		found, _, err := e.search(ctx, &m, false, page)
		list.Next, page.After = found.Next, found.Next
		return found.Items, err
	})
	return list, err
}

// place is where an event stands in the feed. A cursor is the last place passed.
type place struct {
	page         int64
	entry, event int
}

func (p place) String() string { return fmt.Sprintf("%d-%d-%d", p.page, p.entry, p.event) }

func (p place) compare(q place) int {
	return slices.Compare([]int64{p.page, int64(p.entry), int64(p.event)}, []int64{q.page, int64(q.entry), int64(q.event)})
}

// beyond is past every entry of a page, and every event of an entry.
const beyond = 1 << 30

// search is one walk through the feed.
type search struct {
	store   sql.Store
	matcher *audit.Matcher
	// step is 1 forwards and -1 backwards.
	step   int
	at     place
	limit  int
	events []audit.Event
}

func (e *Engine) search(ctx context.Context, m *audit.Matcher, newest bool, page Page) (_ List[audit.Event], ended bool, err error) {
	last, err := e.lastPage(ctx)
	if err != nil {
		return List[audit.Event]{}, false, err
	}
	s := search{store: e.store, matcher: m, step: 1, limit: page.limit(), events: []audit.Event{}}
	end := place{page: last, entry: beyond}
	if newest {
		s.step, s.at, end = -1, end, place{}
	}
	if page.After == FeedEnd {
		s.at = place{page: last, entry: beyond}
	} else if page.After != "" {
		if _, err := fmt.Sscanf(page.After, "%d-%d-%d", &s.at.page, &s.at.entry, &s.at.event); err != nil || s.at.String() != page.After {
			return List[audit.Event]{}, false, page.badCursor()
		} else if s.at.page > last {
			return List[audit.Event]{}, false, ErrInvalidData.Errorf("cursor %q is past the end of the feed: it is from another database, or from after the backup that this one was restored from", page.After)
		}
	}
	began := time.Now()
	for size := 2; !ended && len(s.events) < s.limit && time.Since(began) < searchTime; size = min(4*size, 64) {
		pages, err := e.store.Pages(ctx, m, min(s.at.page, end.page), max(s.at.page, end.page), newest, size)
		if err == nil {
			err = s.read(ctx, pages)
		}
		if err != nil {
			return List[audit.Event]{}, false, unavailable(err)
		}
		if ended = len(pages) < size && len(s.events) < s.limit; ended {
			s.at = end
		}
	}
	return List[audit.Event]{Items: s.events, Next: s.at.String()}, ended, nil
}

// lastPage first files what has been committed, so that a caller reads its own
// writes. With a role that may only read, that is left to the engine nodes.
func (e *Engine) lastPage(ctx context.Context) (int64, error) {
	if err := e.node.store.File(ctx); err != nil && !sql.Forbidden(err) {
		return 0, unavailable(err)
	}
	last, err := e.store.LastPage(ctx)
	return last, unavailable(err)
}

func (s *search) passed(p place) bool { return p.compare(s.at)*s.step <= 0 }

func (s *search) read(ctx context.Context, pages []sql.FeedPage) error {
	var entries []audit.IndexEntry
	var places []place
	for _, page := range pages {
		if page.Damage != nil {
			return page.Damage
		}
		candidates := page.Candidates(s.matcher)
		if s.step < 0 {
			slices.Reverse(candidates)
		}
		for _, i := range candidates {
			if page.Number != s.at.page || (i-s.at.entry)*s.step >= 0 {
				entries, places = append(entries, page.Entries[i]), append(places, place{page: page.Number, entry: i})
			}
		}
	}
	for size := s.limit/2 + 1; len(entries) > 0; size = min(2*size, 4096) {
		size = min(size, len(entries))
		rows, err := s.store.Rows(ctx, entries[:size])
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := s.take(row, places[row.Place]); err != nil || len(s.events) == s.limit {
				return err
			}
		}
		entries, places = entries[size:], places[size:]
	}
	if len(pages) > 0 {
		if s.at = (place{page: pages[len(pages)-1].Number, entry: beyond}); s.step < 0 {
			s.at.page--
		}
	}
	return nil
}

func (s *search) take(row sql.SubjectRow, at place) error {
	events, err := row.DecodeAbout(row.Subject)
	for n := 0; n < len(events) && len(s.events) < s.limit; n++ {
		if at.event = n; s.step < 0 {
			at.event = len(events) - 1 - n
		}
		if event := &events[at.event]; !s.passed(at) && s.matcher.Matches(event) {
			s.events, s.at = append(s.events, *event), at
		}
	}
	return err
}

// byProcess reports whether the filter names a few processes. Only the feed knows
// which requester each of the engine's own events is about.
func byProcess(m *audit.Matcher) bool {
	if m.ProcessID == audit.System {
		return m.Requester == ""
	}
	return m.ProcessID != uuid.Nil || m.Key != ""
}

// eventsByProcess reads the few processes that an id or a key names. A cursor is an event's id.
func (e *Engine) eventsByProcess(ctx context.Context, m *audit.Matcher, newest bool, page Page) (List[audit.Event], error) {
	processes, err := e.processesOf(ctx, m)
	var items []audit.Event
	for _, p := range processes {
		_, events, err := e.history(ctx, p.ID, 0)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return List[audit.Event]{}, err
		}
		for event, err := range events {
			if err != nil {
				return List[audit.Event]{}, err
			}
			if m.Matches(event) {
				items = append(items, *event)
			}
		}
	}
	if newest {
		slices.Reverse(items)
	}
	if page.After != "" && err == nil {
		i := slices.IndexFunc(items, func(event audit.Event) bool { return event.ID == page.After })
		if items = items[i+1:]; i < 0 {
			return List[audit.Event]{}, page.badCursor()
		}
	}
	return listOf(items, page, func(event audit.Event) string { return event.ID }), err
}

func (e *Engine) processesOf(ctx context.Context, m *audit.Matcher) ([]sql.ProcessInfo, error) {
	if m.ProcessID == uuid.Nil {
		found, err := e.store.Processes(ctx, sql.ProcessFilter{Key: m.Key, Requester: m.Requester}, math.MaxInt32)
		slices.Reverse(found)
		return found, unavailable(err)
	}
	if m.ProcessID == audit.System {
		return []sql.ProcessInfo{{ID: audit.System}}, nil
	}
	info, err := e.info(ctx, m.ProcessID)
	if err == nil && m.Requester != "" {
		info.Requester, err = e.Owner(ctx, info.ID)
	}
	if err != nil || m.Requester != "" && info.Requester != m.Requester {
		return nil, err
	}
	return []sql.ProcessInfo{info}, nil
}
