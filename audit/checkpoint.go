package audit

import "time"

// Checkpoint commits to all history up to a place in the feed. An auditor keeps
// it out of the database owner's reach.
type Checkpoint struct {
	Format int       `json:"wfmc_checkpoint"`
	Time   time.Time `json:"time"`
	// Spans cover the feed without a gap, so that a change can be narrowed down.
	Spans []Span `json:"spans"`
}

// CheckpointFormat is the Format that this release writes and reads.
const CheckpointFormat = 1

// Span is a stretch of the feed.
type Span struct {
	// Through is the number of its last page, and Until the time of that page.
	Through int64     `json:"through"`
	Until   time.Time `json:"until"`
	// Hash is SHA-256 over each of its rows' root id, version as eight bytes with
	// the highest first, and hash.
	Hash Hash `json:"hash"`
}
