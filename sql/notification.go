package sql

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/requester"
)

// NotificationRow is a row of the notification table.
type NotificationRow struct {
	Root         uuid.UUID
	Seq, Version int64
	Requester    string
	// Due is later than Time for one that is claimed as it is stored.
	Time, Due time.Time
}

func (b *batch) insertNotifications(rows []*NotificationRow) {
	if len(rows) == 0 {
		return
	}
	b.add(`
		INSERT INTO wfmc.notification (root_id, seq, version, requester, due, created_at)
		SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::text[], $5::timestamptz[], $6::timestamptz[])`,
		column(rows, func(r *NotificationRow) pgtype.UUID { return pgID(r.Root) }),
		column(rows, func(r *NotificationRow) int64 { return r.Seq }),
		column(rows, func(r *NotificationRow) int64 { return r.Version }),
		column(rows, func(r *NotificationRow) string { return r.Requester }),
		column(rows, func(r *NotificationRow) time.Time { return r.Due }),
		column(rows, func(r *NotificationRow) time.Time { return r.Time }))
}

func (b *batch) handOver(root uuid.UUID, to string, now time.Time) {
	b.add(`UPDATE wfmc.notification SET requester = $2, due = $3, failures = 0, last_error = NULL WHERE root_id = $1`, root, to, now)
}

// Outbox is one requester's notifications. It implements [requester.Outbox].
type Outbox struct {
	store   Store
	name    string
	webhook requester.Webhook
}

// Outbox returns the notifications of the requester of that name.
func (s Store) Outbox(name string) Outbox { return Outbox{store: s, name: name} }

// For returns an outbox that claims only while that is the requester's webhook,
// so that no node posts a later event to an old URL or with an old secret.
func (o Outbox) For(webhook requester.Webhook) Outbox {
	o.webhook = webhook
	return o
}

// Claim implements [requester.Outbox].
func (o Outbox) Claim(ctx context.Context, limit int, now, until time.Time) ([]requester.Notification, error) {
	return list(ctx, o.store, hinting, rowToNotification, `
		WITH picked AS MATERIALIZED (
			SELECT root_id, seq FROM wfmc.notification n
			WHERE requester = $1 AND due <= $2
				AND ($5 = '' OR EXISTS (SELECT FROM wfmc.requester WHERE name = $1 AND webhook_url = $5 AND secret = $6))
				AND seq = (SELECT min(seq) FROM wfmc.notification WHERE root_id = n.root_id)
			ORDER BY due LIMIT $4 FOR UPDATE SKIP LOCKED),
		claimed AS (
			UPDATE wfmc.notification n SET due = $3 FROM picked WHERE n.root_id = picked.root_id AND n.seq = picked.seq
			RETURNING n.*)
		`+selectClaimed, o.name, now, until, limit, o.webhook.URL, o.webhook.Secret)
}

const selectClaimed = `
	SELECT ` + historyColumns + `, n.seq, n.failures, coalesce(n.last_error, ''), d.id, d.version, coalesce(p.key, '')
	FROM claimed n
	JOIN wfmc.history h ON h.root_id = n.root_id AND h.version = n.version
	JOIN (` + processTables + `) ON p.root_id = n.root_id AND p.id = n.root_id`

// Pending returns notifications without hiding them. With one of a process come
// all its earlier ones, in order.
func (o Outbox) Pending(ctx context.Context, limit int) ([]requester.Notification, error) {
	return list(ctx, o.store, byIndex, rowToNotification, `
		WITH claimed AS MATERIALIZED (
			SELECT n.* FROM (SELECT DISTINCT root_id FROM (SELECT root_id FROM wfmc.notification WHERE requester = $1 ORDER BY due LIMIT $2) due) r
			JOIN wfmc.notification n ON n.root_id = r.root_id
			ORDER BY n.root_id, n.seq LIMIT $2)
		`+selectClaimed+` ORDER BY n.root_id, n.seq`, o.name, limit)
}

// Hasten makes the notifications that have failed due now, and returns how many.
func (o Outbox) Hasten(ctx context.Context, now time.Time) (int64, error) {
	return o.store.exec(ctx, "", `
		UPDATE wfmc.notification SET due = $2
		WHERE requester = $1 AND root_id IN (SELECT root_id FROM wfmc.notification WHERE requester = $1 AND failures > 0)`, o.name, now)
}

// Repeat queues a root's events again for its requester.
func (s Store) Repeat(ctx context.Context, root uuid.UUID, seqs []int64, now time.Time) error {
	_, err := s.exec(ctx, durable, `
		INSERT INTO wfmc.notification (root_id, seq, version, requester, due, created_at)
		SELECT $1, r.seq, (SELECT min(version) FROM wfmc.history WHERE root_id = $1 AND child_id IS NULL AND last_seq >= r.seq), p.requester, $3, $3
		FROM unnest($2::bigint[]) AS r (seq), wfmc.process p WHERE p.root_id = $1 AND p.id = $1
		ON CONFLICT (root_id, seq) DO UPDATE SET due = excluded.due`, root, seqs, now)
	return err
}

// Undelivered returns how many of a root's notifications are not acknowledged,
// and why the oldest last failed.
func (s Store) Undelivered(ctx context.Context, root uuid.UUID) (n int, lastError string, err error) {
	failures, err := list(ctx, s, byIndex, pgx.RowTo[string], `SELECT coalesce(last_error, '') FROM wfmc.notification WHERE root_id = $1 ORDER BY seq`, root)
	lastError, _, err = first(failures, err)
	return len(failures), lastError, err
}

// rowToNotification reports a damaged row as that notification's fault, so that
// it does not hold up the others.
func rowToNotification(row pgx.CollectableRow) (n requester.Notification, err error) {
	var r HistoryRow
	var subject audit.Subject
	if err := scanHistory(row, &r, &n.Event.Seq, &n.Failures, &n.LastError, &subject.Definition, &subject.Version, &subject.Key); err != nil {
		return n, err
	}
	n.Event.ProcessID = r.ProcessID
	events, err := r.DecodeAbout(subject)
	switch i := int64(len(events)) - 1 - (r.Head.Seq - n.Event.Seq); {
	case err != nil:
		n.Damage = err
	case i < 0 || i >= int64(len(events)):
		n.Damage = fmt.Errorf("history of process %s is damaged: event %d is missing", r.ProcessID, n.Event.Seq)
	default:
		n.Event = events[i]
	}
	return n, nil
}

func (o Outbox) args(events []*audit.Event, more ...any) []any {
	return append([]any{
		o.name,
		column(events, func(e *audit.Event) pgtype.UUID { return pgID(e.ProcessID) }),
		column(events, func(e *audit.Event) int64 { return e.Seq }),
	}, more...)
}

// Acknowledge implements [requester.Outbox].
func (o Outbox) Acknowledge(ctx context.Context, events []*audit.Event) (int64, error) {
	// The requester is compared as an expression, which keeps the planner on the key.
	return o.store.exec(ctx, byIndex, `
		DELETE FROM wfmc.notification n USING unnest($2::uuid[], $3::bigint[]) AS r (root_id, seq)
		WHERE n.root_id = r.root_id AND n.seq = r.seq AND n.requester || '' = $1`, o.args(events)...)
}

// Postpone implements [requester.Outbox]. A process's later notifications wait
// too, so that a claim need not step over them. One that a receiver's transaction
// holds is passed over: that hides it already, and the receiver may hang.
func (o Outbox) Postpone(ctx context.Context, events []*audit.Event, until time.Time, failure string) error {
	_, err := o.store.exec(ctx, hinting, `
		WITH picked AS MATERIALIZED (
			SELECT n.root_id, n.seq, n.seq = r.seq AND $5 <> '' AS failed
			FROM wfmc.notification n, unnest($2::uuid[], $3::bigint[]) AS r (root_id, seq)
			WHERE n.root_id = r.root_id AND (n.seq = r.seq OR n.seq > r.seq AND $5 <> '') AND n.requester || '' = $1
			FOR UPDATE OF n SKIP LOCKED)
		UPDATE wfmc.notification n
		SET due = $4, failures = failures + failed::int, last_error = CASE WHEN failed THEN $5 ELSE last_error END
		FROM picked WHERE n.root_id = picked.root_id AND n.seq = picked.seq`,
		o.args(events, until, failure)...)
	return err
}
