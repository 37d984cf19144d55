package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// rewriting gets past the trigger that guards history against accidents.
const rewriting = `set_config('wfmc_audit.rewriting', 'on', true)`

// rewrite sends a batch that may change history, and closes the guard again,
// since the transaction may be a caller's.
func (s Store) rewrite(ctx context.Context, build func(*batch)) error {
	b := s.batch("")
	b.add(`SELECT ` + rewriting)
	build(b)
	b.add(`SELECT set_config('wfmc_audit.rewriting', '', true)`)
	return b.send(ctx)
}

// sentToRoot says that the message m has a key of the process p, which is the root $1:
// its own, its id, or one of $2.
const sentToRoot = `p.root_id = $1 AND p.id = $1 AND m.requester IN ('', p.requester)
	AND substr(m.address, strpos(m.address, E'\n') + 1) = ANY ($2::text[] || ARRAY[p.key, p.id::text])`

// KeyedPatches returns those of a tree's patches that may have a correlation key.
func (s Store) KeyedPatches(ctx context.Context, root uuid.UUID) ([][]byte, error) {
	return list(ctx, s, byIndex, pgx.RowTo[[]byte], `SELECT patch FROM wfmc.history WHERE root_id = $1 AND patch LIKE '%"key":%'`, root)
}

// Erase replaces a tree's events with the given ones, drops all else that holds
// its data, and appends rows. The keys are those that it listened for. Call it in
// ChangeCatalog.
func (s Store) Erase(ctx context.Context, blanked []*HistoryRow, appended *Commit, keys []string) error {
	root := appended.Root
	return s.rewrite(ctx, func(b *batch) {
		b.add(`
			UPDATE wfmc.history h SET events = r.events FROM unnest($2::bigint[], $3::text[]) AS r (version, events)
			WHERE h.root_id = $1 AND h.version = r.version`, root,
			column(blanked, func(r *HistoryRow) int64 { return r.Version }), column(blanked, func(r *HistoryRow) string { return string(r.Events) }))
		b.add(`UPDATE wfmc.history SET patch = NULL WHERE root_id = $1 AND patch IS NOT NULL`, root)
		// A message that came too late has the key too. From now on it goes with the tree.
		b.add(`
			UPDATE wfmc.message m SET address = split_part(address, E'\n', 1) || E'\n', given_id = '', data = NULL, sender_id = $1
			FROM wfmc.process p
			WHERE m.state IN ('expired', 'refused') AND m.process_id IS NULL AND `+sentToRoot, root, keys)
		b.add(`UPDATE wfmc.process SET key = NULL WHERE root_id = $1`, root)
		b.add(`UPDATE wfmc.start_key SET fingerprint = '' WHERE root_id = $1`, root)
		b.add(`DELETE FROM wfmc.snapshot WHERE root_id = $1`, root)
		b.add(`
			UPDATE wfmc.message SET address = split_part(address, E'\n', 1) || E'\n', given_id = '', data = NULL
			WHERE (process_id = $1 OR sender_id = $1) AND state <> 'waiting'`, root)
		b.insertHistory(gather([]*Commit{appended}, func(c *Commit) []HistoryRow { return c.History }), nil)
		b.writeRest([]*Commit{appended})
	})
}

// freeKeys deletes the rows by which a repeated start or message is known, and counts them.
const freeKeys = `
	WITH starts AS (DELETE FROM wfmc.start_key WHERE root_id = ANY ($1) RETURNING 1),
	consumed AS (DELETE FROM wfmc.message WHERE process_id = ANY ($1) RETURNING 1),
	unconsumed AS (DELETE FROM wfmc.message WHERE sender_id = ANY ($1) AND process_id IS NULL AND state || '' <> 'waiting' RETURNING 1)
	SELECT (SELECT count(*) FROM starts) + (SELECT count(*) FROM consumed) + (SELECT count(*) FROM unconsumed)`

// FreeKeys makes a repeat of a tree's start or messages count as new. It reports
// whether there was any to know. Call it in ChangeCatalog.
func (s Store) FreeKeys(ctx context.Context, root uuid.UUID) (bool, error) {
	freed, _, err := first(list(ctx, s, "", pgx.RowTo[int], freeKeys, []uuid.UUID{root}))
	return freed > 0, err
}

// Obstacles is what keeps a tree from being erased or purged.
type Obstacles struct {
	Held bool
	// Undelivered counts its notifications, and the messages it sent, that still wait.
	Undelivered int
	Version     int64
	// MailUntil is when the last waiting message with its key expires. It may be for another.
	MailUntil *time.Time
}

// Obstacles looks at one tree, which has listened for the keys.
func (s Store) Obstacles(ctx context.Context, root uuid.UUID, keys []string) (Obstacles, error) {
	o, _, err := first(list(ctx, s, byIndex, pgx.RowToStructByPos[Obstacles], `
		SELECT EXISTS (SELECT FROM wfmc.hold WHERE root_id = $1),
			(SELECT count(*) FROM wfmc.notification WHERE root_id = $1) + (SELECT count(*) FROM wfmc.message WHERE sender_id = $1 AND state || '' = 'waiting'),
			(SELECT coalesce(max(version), 0) FROM wfmc.history WHERE root_id = $1),
			(SELECT max(m.expires_at) FROM wfmc.message m, wfmc.process p WHERE m.state = 'waiting' AND `+sentToRoot+`)`, root, keys))
	return o, err
}

// SetHold places or lifts a legal hold, and reports whether that changed anything.
// Call it in ChangeCatalog.
func (s Store) SetHold(ctx context.Context, root uuid.UUID, held bool) (bool, error) {
	query := `DELETE FROM wfmc.hold WHERE root_id = $1`
	if held {
		query = `INSERT INTO wfmc.hold VALUES ($1) ON CONFLICT DO NOTHING`
	}
	rows, err := s.exec(ctx, "", query, root)
	return rows > 0, err
}

// Holds lists the roots under a legal hold.
func (s Store) Holds(ctx context.Context) ([]uuid.UUID, error) {
	return list(ctx, s, "", pgx.RowTo[uuid.UUID], `SELECT root_id FROM wfmc.hold ORDER BY root_id`)
}

// Aged is a closed root, and what keeps it.
type Aged struct {
	Root              [16]byte
	Held, Undelivered bool
}

// Aged lists the roots after one that closed before a time. An empty definition is any.
func (s Store) Aged(ctx context.Context, before time.Time, definition string, after uuid.UUID, limit int) ([]Aged, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[Aged], `
		SELECT root_id, (SELECT count(*) > 0 FROM wfmc.hold WHERE root_id = p.root_id),
			(SELECT count(*) > 0 FROM wfmc.notification WHERE root_id = p.root_id)
				OR (SELECT count(*) > 0 FROM wfmc.message WHERE sender_id = p.root_id AND state || '' = 'waiting')
		FROM wfmc.process p
		WHERE root_id > $1 AND root_id < $2 AND parent_id IS NULL AND state || '' LIKE 'closed.%' AND changed_at < $3
			AND ($4 = '' OR serial + 0 IN (SELECT serial FROM wfmc.definition WHERE id = $4))
		ORDER BY root_id LIMIT $5`, after, ids.Earliest(before.Add(time.Millisecond)), before, definition, limit)
}

// Purge deletes trees, and keeps of each only its rows' hashes and the number of
// the event that records the purge. Call it in ChangeCatalog.
func (s Store) Purge(ctx context.Context, trees []uuid.UUID, seq int64) error {
	roots := column(trees, pgID)
	return s.rewrite(ctx, func(b *batch) {
		b.add(`
			WITH gone AS (DELETE FROM wfmc.history WHERE root_id = ANY ($1) RETURNING root_id, version, hash)
			INSERT INTO wfmc.purged (root_id, seq, hashes)
			SELECT root_id, $2, string_agg(substring(hash || decode(repeat('00', 32), 'hex') FOR 32), '' ORDER BY version) FROM gone GROUP BY root_id`, roots, seq)
		b.add(`
			WITH gone AS (DELETE FROM wfmc.process WHERE root_id = ANY ($1) RETURNING serial, state)
			INSERT INTO wfmc.unfiled (first_time, last_time, entries, tally)
			SELECT now(), now(), '', ARRAY[serial, array_position($2::text[], state COLLATE "default"), -count(*)] FROM gone GROUP BY serial, state`,
			roots, column(lifecycle.States[:], func(s lifecycle.State) string { return string(s) }))
		b.add(freeKeys, roots)
	})
}

// PurgeMessages deletes the messages that no process consumed and that expired before a time.
func (s Store) PurgeMessages(ctx context.Context, before time.Time) error {
	_, err := s.exec(ctx, durable, `DELETE FROM wfmc.message WHERE state IN ('expired', 'refused') AND expires_at < $1`, before)
	return err
}

// PurgeBatch is the trees that one event says were purged.
type PurgeBatch struct {
	Seq   int64
	Roots []uuid.UUID
}

// PurgeBatches lists the next batches after a sequence number, each in order of id.
func (s Store) PurgeBatches(ctx context.Context, after int64) ([]PurgeBatch, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[PurgeBatch],
		`SELECT seq, array_agg(root_id ORDER BY root_id) FROM wfmc.purged WHERE seq > $1 GROUP BY seq ORDER BY seq LIMIT 20`, after)
}

// PurgedBy returns the number of the event that records a tree's purge.
func (s Store) PurgedBy(ctx context.Context, root uuid.UUID) (int64, bool, error) {
	return first(list(ctx, s, byIndex, pgx.RowTo[int64], `SELECT seq FROM wfmc.purged WHERE root_id = $1`, root))
}
