package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// Sent is the kind of wait row by which a message is matched, and then expired.
const Sent process.WaitKind = "sent"

// MessageRow is a row of the message table.
type MessageRow struct {
	ID                uuid.UUID
	Serial            int64
	State             string
	Address           string
	Requester         string
	GivenID           string
	Actor             string
	Data              []byte
	SentAt, ExpiresAt time.Time
	ProcessID         *uuid.UUID
}

const messageColumns = `m.id, m.serial, m.state, m.address, m.requester, m.given_id, m.actor, m.data, m.sent_at, m.expires_at, m.process_id`

// AddMessage stores a message unless its id is there and was not refused. Its wait
// row falls due at check, so that it is matched even if its sender goes no further.
func (s Store) AddMessage(ctx context.Context, m MessageRow, sender uuid.UUID, check time.Time) error {
	_, err := s.exec(ctx, durable, `
		WITH added AS (
			INSERT INTO wfmc.message AS m (id, state, address, requester, given_id, actor, data, sent_at, expires_at, sender_id)
			VALUES ($1, 'waiting', $2, $3, $4, $5, $6::text, $7, $8, $11)
			ON CONFLICT (id) DO UPDATE SET state = 'waiting', serial = DEFAULT, process_id = NULL, address = $2, given_id = $4,
				actor = $5, data = $6::text, sent_at = $7, expires_at = $8, sender_id = $11 WHERE m.state = 'refused'
			RETURNING id)
		INSERT INTO wfmc.wait (root_id, id, kind, name, key, due) SELECT $9, id, 'sent', '', $2, $10 FROM added`,
		m.ID, m.Address, m.Requester, m.GivenID, m.Actor, string(m.Data), m.SentAt, m.ExpiresAt, ids.Root(m.ID), check, pgID(sender))
	return err
}

// Message reads one message.
func (s Store) Message(ctx context.Context, id uuid.UUID) (MessageRow, bool, error) {
	return first(list(ctx, s, byIndex, pgx.RowToStructByPos[MessageRow], `SELECT `+messageColumns+` FROM wfmc.message m WHERE id = $1`, id))
}

// Messages lists the newest messages in some states below a serial.
func (s Store) Messages(ctx context.Context, states []string, requester string, below int64, limit int) ([]MessageRow, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[MessageRow], `
		SELECT m.* FROM unnest($1::text[]) AS s (state),
		LATERAL (SELECT `+messageColumns+` FROM wfmc.message m WHERE m.state = s.state AND serial < $3 AND $2 IN ('', requester)
			ORDER BY serial DESC LIMIT $4) m
		ORDER BY serial DESC LIMIT $4`, states, requester, below, limit)
}

// receivers finds the rows that wait for message m. One that is sent for a
// requester reaches no other requester's performers.
const receivers = `
	SELECT w.id, w.kind FROM wfmc.wait w JOIN wfmc.process p ON p.root_id = w.root_id AND p.id = w.root_id
	WHERE w.kind IN ('message', 'paused') AND w.key = m.address AND m.requester IN ('', coalesce(p.requester, m.requester))`

// matches gives each waiting message the oldest alarm that can take it. Only if
// there is none, not even a suspended one, does it look for a start event.
const matches = `
	wfmc.message m
	LEFT JOIN LATERAL (` + receivers + ` ORDER BY w.kind, w.id LIMIT 1) r ON true
	LEFT JOIN LATERAL (
		SELECT e.serial, e.place FROM wfmc.start_event e JOIN wfmc.manager g ON g.id = e.definition AND g.enabled
		WHERE e.kind = 'message' AND e.name = split_part(m.address, E'\n', 1) ORDER BY e.definition LIMIT 1) e ON r.id IS NULL
	WHERE m.state = 'waiting' AND (r.kind = 'message' OR e.serial IS NOT NULL)`

// Matchable returns those of the addresses at which a message can be consumed.
func (s Store) Matchable(ctx context.Context, addresses []string) ([]string, error) {
	return list(ctx, s, byIndex, pgx.RowTo[string], `
		SELECT a FROM (SELECT DISTINCT unnest($1::text[])) AS given (a)
		WHERE (SELECT true FROM `+matches+` AND m.address = a LIMIT 1)`, addresses)
}

// Match is a message and what is to consume it: an alarm, or else a start event.
type Match struct {
	MessageRow
	Alarm *uuid.UUID
	Start StartEventRow
}

// Match returns the oldest message at an address that can be consumed. It holds
// the address until the transaction ends, so that messages are taken in order.
func (s Store) Match(ctx context.Context, address string) (Match, bool, error) {
	var found []Match
	b := s.batch("")
	b.add(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, s.schema+address)
	collect(b, &found, func(row pgx.CollectableRow) (m Match, err error) {
		err = row.Scan(&m.ID, &m.Serial, &m.State, &m.Address, &m.Requester, &m.GivenID, &m.Actor, &m.Data, &m.SentAt, &m.ExpiresAt,
			&m.ProcessID, &m.Alarm, &m.Start.Serial, &m.Start.Place)
		return m, err
	}, `
		SELECT `+messageColumns+`, r.id, coalesce(e.serial, 0), coalesce(e.place, 0) FROM `+matches+` AND m.address = $1
		ORDER BY m.serial LIMIT 1 FOR UPDATE OF m`, address)
	err := b.send(ctx)
	return first(found, err)
}

// CloseMessage ends a message's wait. A message that no process consumed keeps its data.
func (s Store) CloseMessage(ctx context.Context, id uuid.UUID, state string, consumer uuid.UUID) error {
	b := s.batch(byIndex)
	b.add(`UPDATE wfmc.message SET state = $2, process_id = $3, data = CASE WHEN $3::uuid IS NULL THEN data END WHERE id = $1`, id, state, pgID(consumer))
	b.deleteWaits([]*uuid.UUID{&id})
	return b.send(ctx)
}

// ExpireMessages expires those of the messages that are past their time, and has
// the others looked at again then. One that a suspended process waits for is kept.
func (s Store) ExpireMessages(ctx context.Context, messages []uuid.UUID, now time.Time) (expired []string, err error) {
	b := s.batch(writing)
	roots := column(messages, func(id uuid.UUID) [16]byte { return ids.Root(id) })
	collect(b, &expired, pgx.RowTo[string], `
		WITH expired AS (
			UPDATE wfmc.message m SET state = 'expired'
			WHERE id = ANY ($1) AND state = 'waiting' AND expires_at <= $2 AND NOT EXISTS (`+receivers+`)
			RETURNING id, address),
		dequeued AS (DELETE FROM wfmc.wait WHERE root_id = ANY ($3::uuid[]) AND id IN (SELECT id FROM expired))
		SELECT address FROM expired`, messages, now, roots)
	b.add(`
		UPDATE wfmc.wait w SET due = CASE WHEN m.expires_at > $2 THEN m.expires_at ELSE $2 + interval '1 hour' END
		FROM unnest($3::uuid[], $1::uuid[]) AS r (root_id, id) JOIN wfmc.message m ON m.id = r.id
		WHERE w.root_id = r.root_id AND w.id = r.id`, messages, now, roots)
	err = b.send(ctx)
	return expired, err
}

// Listeners returns the alarms that wait for a signal. One that is sent for a
// requester reaches no other requester's performers.
func (s Store) Listeners(ctx context.Context, signal, requester string) ([]uuid.UUID, error) {
	return list(ctx, s, byIndex, pgx.RowTo[uuid.UUID], `
		SELECT w.id FROM wfmc.wait w JOIN wfmc.process p ON p.root_id = w.root_id AND p.id = w.root_id
		WHERE w.kind = 'signal' AND w.name = $1 AND $2 IN ('', coalesce(p.requester, $2)) ORDER BY w.id`, signal, requester)
}
