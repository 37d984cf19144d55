package sql

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/requester"
)

// AddRequester stores a requester, and reports whether it is new.
func (s Store) AddRequester(ctx context.Context, name string, now time.Time) (bool, error) {
	rows, err := s.exec(ctx, durable, `INSERT INTO wfmc.requester (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, now)
	return rows > 0, err
}

// HasRequester reports whether a requester is stored.
func (s Store) HasRequester(ctx context.Context, name string) (bool, error) {
	rows, err := s.exec(ctx, "", `SELECT FROM wfmc.requester WHERE name = $1`, name)
	return rows > 0, err
}

// SetWebhook stores a requester's URL. It keeps the secret that there is, unless
// told to replace it. Call it in ChangeCatalog.
func (s Store) SetWebhook(ctx context.Context, name string, w requester.Webhook, replace bool) (oldURL, secret string, err error) {
	found, _, err := first(list(ctx, s, "", pgx.RowToStructByPos[requester.Webhook], `
		UPDATE wfmc.requester r SET webhook_url = $2, secret = CASE WHEN r.secret = '' OR $4 THEN $3 ELSE r.secret END
		FROM wfmc.requester was WHERE r.name = $1 AND was.name = $1 RETURNING was.webhook_url, r.secret`, name, w.URL, w.Secret, replace))
	return found.URL, found.Secret, err
}

// WebhookRow is a requester's webhook, and whether anything is due for it.
type WebhookRow struct {
	Name string
	requester.Webhook
	Due bool
}

// Webhooks returns the webhooks for which something is due, and those named.
func (s Store) Webhooks(ctx context.Context, now time.Time, named []string) ([]WebhookRow, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[WebhookRow], `
		SELECT name, webhook_url, secret, n.due IS NOT NULL FROM wfmc.requester r
		LEFT JOIN LATERAL (SELECT due FROM wfmc.notification WHERE requester = r.name AND due <= $1 LIMIT 1) n ON true
		WHERE webhook_url <> '' AND (n.due IS NOT NULL OR name = ANY ($2))`, now, named)
}

// RequesterRow is a requester with its backlog.
type RequesterRow struct {
	Name, WebhookURL string
	CreatedAt        time.Time
	Backlog, Failing int
	Oldest           *time.Time
	LastError        string
}

// Requesters lists the requesters after a name, or only the one that is named.
func (s Store) Requesters(ctx context.Context, only, after string, limit int) ([]RequesterRow, error) {
	return list(ctx, s, byIndex, pgx.RowToStructByPos[RequesterRow], `
		SELECT r.name, r.webhook_url, r.created_at, n.*,
			coalesce((SELECT last_error FROM wfmc.notification WHERE n.failing > 0 AND requester = r.name AND failures > 0 ORDER BY due DESC LIMIT 1), '')
		FROM wfmc.requester r,
		LATERAL (SELECT count(*), count(*) FILTER (WHERE failures > 0) AS failing, min(created_at) 
			FROM (SELECT failures, created_at FROM wfmc.notification WHERE requester = r.name ORDER BY due LIMIT 100000) due) n
		WHERE $1 IN ('', r.name) AND r.name > $2 ORDER BY r.name LIMIT $3`, only, after, limit)
}

// NotPerformers returns those of the processes that are not the requester's.
func (s Store) NotPerformers(ctx context.Context, name string, processes []uuid.UUID) ([]uuid.UUID, error) {
	return list(ctx, s, byIndex, pgx.RowTo[uuid.UUID], `
		SELECT r.id FROM unnest($2::uuid[]) AS r (id)
		WHERE (SELECT requester FROM wfmc.process WHERE root_id = r.id AND id = r.id) IS DISTINCT FROM $1`,
		name, column(processes, func(id uuid.UUID) [16]byte { return id }))
}
