package wfmc

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/sql"
)

// spans is how many parts a checkpoint has at most.
const spans = 16

// Checkpoint returns a small commitment to all history so far. It says nothing of
// what was altered before it was made, so run [Engine.Verify] first.
func (e *Engine) Checkpoint(ctx context.Context) (audit.Checkpoint, error) {
	c := audit.Checkpoint{Format: audit.CheckpointFormat, Time: e.node.now(), Spans: []audit.Span{}}
	last, err := e.lastPage(ctx)
	if err != nil {
		return c, err
	}
	var ends []int64
	for i := int64(1); i <= spans && last > 0; i++ {
		ends = append(ends, (i*last+spans-1)/spans)
	}
	found, err := e.hashFeed(ctx, new(audit.Report), slices.Compact(ends))
	c.Spans = append(c.Spans, found...)
	return c, err
}

// hashFeed returns the spans that end at the given pages. On the way it reports
// the rows that the feed lists and history lacks.
func (e *Engine) hashFeed(ctx context.Context, report *audit.Report, ends []int64) (found []audit.Span, err error) {
	named := map[uuid.UUID]bool{}
	for _, finding := range report.Findings {
		named[finding.ProcessID] = true
	}
	sum, expected := sha256.New(), int64(1)
	err = e.eachPage(ctx, nil, func(page sql.FeedPage) error {
		if page.Number != expected || page.Damage != nil {
			report.Add(uuid.Nil, "page %d of the feed is missing or damaged", expected)
		}
		expected = page.Number + 1
		hashes, err := e.store.RowHashes(ctx, page.Entries)
		var input []byte
		for i, hash := range hashes {
			entry := &page.Entries[i]
			if len(hash) == 0 && !named[entry.Root] {
				named[entry.Root] = true
				report.Add(entry.Root, "commit %d of its history is gone, and no purge is recorded", entry.Version)
			}
			input = append(binary.BigEndian.AppendUint64(append(input, entry.Root[:]...), uint64(entry.Version)), hash...)
		}
		sum.Write(input)
		for ; len(ends) > 0 && page.Number >= ends[0]; ends = ends[1:] {
			found = append(found, audit.Span{Through: page.Number, Until: page.Last.UTC(), Hash: audit.Hash(sum.Sum(nil))})
			sum.Reset()
		}
		return err
	})
	return found, err
}

func (e *Engine) verifyFeed(ctx context.Context, report *audit.Report, c *audit.Checkpoint) error {
	var kept []audit.Span
	if c != nil {
		kept = c.Spans
	}
	found, err := e.hashFeed(ctx, report, each(kept, func(s audit.Span) int64 { return s.Through }))
	from := "the beginning"
	for i := 0; i < len(kept) && err == nil; i++ {
		until := kept[i].Until.Format(time.RFC3339Nano)
		if i >= len(found) || found[i].Hash != kept[i].Hash {
			report.Add(uuid.Nil, "history from %s to %s is not what the checkpoint has: some was rewritten or deleted", from, until)
		}
		from = until
	}
	return err
}
