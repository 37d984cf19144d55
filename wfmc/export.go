package wfmc

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/sql"
)

// rowsAtOnce keeps each of an export's or a verification's transactions short, so
// that it does not hold vacuum back, and its memory small.
const rowsAtOnce = 5000

// ExportOptions says what to export. Its zero value is all history as JSON Lines.
type ExportOptions struct {
	Filter audit.Filter
	Format audit.Format
	// Progress, unless it is nil, is told how many events are written so far.
	Progress func(events int)
}

// Export writes the events that match, process by process. Each process is as of
// one moment. [audit.VerifyExport] checks JSON Lines with no database.
func (e *Engine) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	m, err := options.Filter.Matcher()
	if err != nil {
		return err
	}
	out, err := audit.NewExporter(w, options.Format, m.WholeProcesses())
	if err != nil {
		return err
	}
	x := export{ExportOptions: options, out: out, matcher: &m}
	if m.Filter == (audit.Filter{}) {
		err = e.eachRange(ctx, func(r sql.Range) error { return x.write(e.store.Trees(ctx, r, nil)) })
	} else {
		err = e.exportMatching(ctx, &x)
	}
	if err != nil {
		return err
	}
	return out.Close()
}

func (e *Engine) eachRange(ctx context.Context, visit func(sql.Range) error) (err error) {
	for r := (sql.Range{}); r.Through != uuid.Max && err == nil; {
		if r, err = e.store.NextRange(ctx, r.Through, rowsAtOnce); err != nil {
			return unavailable(err)
		}
		err = visit(r)
	}
	return err
}

// exportMatching finds the trees by the index, and then reads them whole: an
// event's hash follows from those before it.
func (e *Engine) exportMatching(ctx context.Context, x *export) error {
	roots, err := e.rootsMatching(ctx, x)
	for len(roots) > 0 && err == nil {
		size := min(len(roots), 256)
		err, roots = x.write(e.store.Trees(ctx, sql.Range{}, roots[:size])), roots[size:]
	}
	return err
}

func (e *Engine) rootsMatching(ctx context.Context, x *export) ([]uuid.UUID, error) {
	m := x.matcher
	if byProcess(m) {
		processes, err := e.processesOf(ctx, m)
		return slices.Compact(each(processes, func(p sql.ProcessInfo) uuid.UUID { return ids.Root(p.ID) })), err
	}
	roots := map[uuid.UUID]struct{}{}
	if m.Requester != "" {
		x.only = map[audit.IndexEntry]bool{}
	}
	err := e.eachPage(ctx, m, func(page sql.FeedPage) error {
		for _, i := range page.Candidates(m) {
			entry := page.Entries[i]
			if roots[entry.Root] = struct{}{}; x.only != nil {
				x.only[audit.IndexEntry{Root: entry.Root, Version: entry.Version}] = true
			}
		}
		return page.Damage
	})
	return slices.SortedFunc(maps.Keys(roots), func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }), err
}

// eachPage visits the pages that the feed has now. A nil matcher takes them all.
func (e *Engine) eachPage(ctx context.Context, m *audit.Matcher, visit func(sql.FeedPage) error) error {
	last, err := e.lastPage(ctx)
	for from := int64(1); err == nil; {
		var pages []sql.FeedPage
		if pages, err = e.store.Pages(ctx, m, from, last, false, 32); len(pages) == 0 {
			break
		}
		for i := 0; i < len(pages) && err == nil; i++ {
			from, err = pages[i].Number+1, visit(pages[i])
		}
	}
	return unavailable(err)
}

type export struct {
	ExportOptions
	out     audit.Exporter
	matcher *audit.Matcher
	// only, unless it is nil, has the requester's rows, which events cannot tell.
	only    map[audit.IndexEntry]bool
	written int
}

func (x *export) write(rows []sql.SubjectRow, readErr error) error {
	var process uuid.UUID
	var chain audit.Chain
	for _, row := range rows {
		if row.ProcessID != process {
			process, chain = row.ProcessID, audit.Chain{}
		}
		events, err := row.DecodeAbout(row.Subject)
		wanted := x.only == nil || x.only[audit.IndexEntry{Root: ids.Root(process), Version: row.Version}]
		// The stored hashes go out, not fresh ones, so an altered history stays altered.
		for i := 0; i < len(events) && err == nil; i++ {
			previous := chain.Head.Hash
			if chain.Follow(&events[i], new(audit.Report)); wanted && x.matcher.Matches(&events[i]) {
				x.written++
				err = x.out.Write(&events[i], previous)
			}
		}
		if err != nil {
			return err
		}
	}
	if x.Progress != nil {
		x.Progress(x.written)
	}
	return unavailable(readErr)
}
