package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
)

// pageSize is the number of entries after which a page of the feed is full.
const pageSize = 1024

// insertUnfiled lists a transaction's rows of history for the feed.
func (b *batch) insertUnfiled(commits []*Commit) {
	index := audit.Index{Entries: make([]audit.IndexEntry, 0, len(commits))}
	for _, c := range commits {
		for i := range c.History {
			if row := &c.History[i]; row.Tags != "" {
				index.Add(row.Time, row.Time, audit.IndexEntry{Root: c.Root, Version: row.Version, Tags: row.Tags})
			}
		}
	}
	if len(index.Entries) > 0 {
		body, _ := index.Encode()
		b.add(`INSERT INTO wfmc.unfiled (first_time, last_time, entries, tally) VALUES ($1, $2, $3, $4)`, index.First, index.Last, body, tallyOf(commits))
	}
}

// FeedPage is a page of the feed.
type FeedPage struct {
	Number int64
	audit.Index
	// Damage says why the entries could not be read.
	Damage error
}

func rowToFeedPage(row pgx.CollectableRow) (p FeedPage, err error) {
	var body []byte
	err = row.Scan(&p.Number, &p.First, &p.Last, &body)
	p.Entries, p.Damage = audit.DecodeEntries(body)
	return p, err
}

// File gives their place in the feed to the rows of history that have committed
// by now. Places are given after the commit and one filer at a time, so a reader
// that has passed a place has missed nothing before it.
func (s Store) File(ctx context.Context) error {
	const most = 500
	newest, _, err := first(list(ctx, s, byIndex, pgx.RowTo[int64], `SELECT coalesce(max(id), 0) FROM wfmc.unfiled`))
	for more := newest > 0; more && err == nil; {
		err = s.transact(ctx, durable+`, `+byIndex+`, `+impatient, func(s Store, _ pgx.Tx) error {
			var parts []FeedPage
			b := s.batch("")
			b.add(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "wfmc feed "+s.schema)
			collect(b, &parts, rowToFeedPage, `
				WITH taken AS (
					DELETE FROM wfmc.unfiled WHERE id = ANY (ARRAY(SELECT id FROM wfmc.unfiled WHERE id <= $1 ORDER BY id LIMIT $2))
					RETURNING id, first_time, last_time, entries, tally), `+addTallies+`
				SELECT id, first_time, last_time, entries FROM taken ORDER BY id`, newest, most)
			if err := b.send(ctx); err != nil {
				return err
			}
			more = len(parts) == most
			return s.insertPages(ctx, parts)
		})
	}
	return err
}

func (s Store) insertPages(ctx context.Context, parts []FeedPage) error {
	b := s.batch("")
	var page audit.Index
	for i, part := range parts {
		if len(part.Entries) > 0 {
			page.Add(part.First, part.Last, part.Entries...)
		}
		if len(page.Entries) == 0 || len(page.Entries) < pageSize && i < len(parts)-1 {
			continue
		}
		body, sets := page.Encode()
		b.add(`
			INSERT INTO wfmc.feed (page, first_time, latest_time, tags, entries)
			SELECT coalesce(max(page), 0) + 1, $1::timestamptz, greatest(max(latest_time), $2::timestamptz), $3::integer[], $4::bytea FROM wfmc.feed`,
			page.First, page.Last, audit.Union(sets), body)
		page = audit.Index{Entries: page.Entries[:0]}
	}
	return b.send(ctx)
}

// LastPage returns the number of the feed's last page, or zero.
func (s Store) LastPage(ctx context.Context) (int64, error) {
	last, _, err := first(list(ctx, s, byIndex, pgx.RowTo[int64], `SELECT coalesce(max(page), 0) FROM wfmc.feed`))
	return last, err
}

// Pages returns the pages between two numbers that may have a match; with a nil
// matcher, all of them.
func (s Store) Pages(ctx context.Context, m *audit.Matcher, from, to int64, newestFirst bool, limit int) ([]FeedPage, error) {
	var all, oneOf []int32
	var since, before pgtype.Timestamptz
	if m != nil {
		all, oneOf = m.Tags()
		since, before = pgtype.Timestamptz{Time: m.Since, Valid: !m.Since.IsZero()}, pgtype.Timestamptz{Time: m.Before, Valid: !m.Before.IsZero()}
	}
	order := `page`
	if newestFirst {
		order = `page DESC`
	}
	return list(ctx, s, eachTime, rowToFeedPage, `
		SELECT page, first_time, latest_time, entries FROM wfmc.feed
		WHERE page BETWEEN $1 AND $2 AND ($3 OR tags <> '{}')
			AND (coalesce(cardinality($4::integer[]), 0) = 0 OR tags @> $4) AND ($5::integer[] IS NULL OR tags && $5)
			AND ($6::timestamptz IS NULL OR page >= (SELECT page FROM wfmc.feed WHERE latest_time >= $6 ORDER BY latest_time, page LIMIT 1))
			AND ($7::timestamptz IS NULL OR first_time < $7)
		ORDER BY `+order+` LIMIT $8`, from, to, m == nil, all, oneOf, since, before, limit)
}

// SubjectRow is a row of history with the process that it is about.
type SubjectRow struct {
	HistoryRow
	Subject audit.Subject
	// Place is that of its entry in the list that was asked for.
	Place int
}

const (
	subjectColumns = historyColumns + `, coalesce(d.id, ''), coalesce(d.version, 0), coalesce(p.key, '')`
	subjectTables  = `
		LEFT JOIN wfmc.process p ON p.root_id = h.root_id AND p.id = coalesce(h.child_id, h.root_id)
		LEFT JOIN wfmc.definition d ON d.serial = p.serial`
)

func scanSubject(row pgx.CollectableRow, r *SubjectRow, more ...any) error {
	return scanHistory(row, &r.HistoryRow, append([]any{&r.Subject.Definition, &r.Subject.Version, &r.Subject.Key}, more...)...)
}

func entryArgs(entries []audit.IndexEntry) []any {
	return []any{
		column(entries, func(e audit.IndexEntry) pgtype.UUID { return pgID(e.Root) }),
		column(entries, func(e audit.IndexEntry) int64 { return e.Version }),
	}
}

// Rows returns the rows of history that the entries stand for, in their order.
func (s Store) Rows(ctx context.Context, entries []audit.IndexEntry) ([]SubjectRow, error) {
	return list(ctx, s, byIndex, func(row pgx.CollectableRow) (r SubjectRow, err error) {
		err = scanSubject(row, &r, &r.Place)
		return r, err
	}, `
		SELECT `+subjectColumns+`, r.place - 1 FROM unnest($1::uuid[], $2::bigint[]) WITH ORDINALITY AS r (root_id, version, place)
		JOIN wfmc.history h ON h.root_id = r.root_id AND h.version = r.version `+subjectTables+`
		ORDER BY r.place`, entryArgs(entries)...)
}

// RowHashes returns the hash of each entry's row, from history or from what a
// purge left of it. It is nil for a row that is gone with no such record.
func (s Store) RowHashes(ctx context.Context, entries []audit.IndexEntry) ([][]byte, error) {
	return list(ctx, s, byIndex, pgx.RowTo[[]byte], `
		SELECT coalesce(
			(SELECT hash FROM wfmc.history h WHERE h.root_id = r.root_id AND h.version = r.version),
			(SELECT substring(hashes FROM (r.version::int - 1) * 32 + 1 FOR 32) FROM wfmc.purged g WHERE g.root_id = r.root_id AND g.seq > 0))
		FROM unnest($1::uuid[], $2::bigint[]) WITH ORDINALITY AS r (root_id, version, place) ORDER BY r.place`, entryArgs(entries)...)
}

// SweepFeed drops the tags of purged rows from the pages before a time, so that
// queries need not look for them. The entries stay, for cursors and checkpoints.
func (s Store) SweepFeed(ctx context.Context, before time.Time) error {
	for from := int64(1); ; {
		pages, err := s.Pages(ctx, &audit.Matcher{Filter: audit.Filter{Before: before}}, from, 1<<62, false, 16)
		if len(pages) == 0 {
			return err
		}
		for _, page := range pages {
			if err := s.sweepPage(ctx, page); err != nil {
				return err
			}
			from = page.Number + 1
		}
	}
}

func (s Store) sweepPage(ctx context.Context, page FeedPage) error {
	gone := map[uuid.UUID]bool{}
	var roots []pgtype.UUID
	for _, entry := range page.Entries {
		if _, seen := gone[entry.Root]; !seen && entry.Tags != "" {
			gone[entry.Root], roots = false, append(roots, pgID(ids.Root(entry.Root)))
		}
	}
	purged, err := list(ctx, s, byIndex, pgx.RowTo[[16]byte], `SELECT root_id FROM wfmc.purged WHERE root_id = ANY ($1)`, roots)
	if len(purged) == 0 {
		return err
	}
	for _, root := range purged {
		gone[root] = true
	}
	for i, entry := range page.Entries {
		if gone[entry.Root] {
			page.Entries[i].Tags = ""
		}
	}
	body, sets := page.Encode()
	_, err = s.exec(ctx, hinting+`, `+rewriting, `UPDATE wfmc.feed SET tags = $2, entries = $3 WHERE page = $1`, page.Number, audit.Union(sets), body)
	return err
}
