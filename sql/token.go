package sql

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// TokenRow is a row of the token table, without its hash.
type TokenRow struct {
	Name, Role, Requester string
	Applications, Roles   []string
	CreatedAt             time.Time
	ExpiresAt, RevokedAt  *time.Time
}

const selectTokens = `SELECT name, role, requester, applications, roles, created_at, expires_at, revoked_at FROM wfmc.token`

// AddToken reports false if the name or the hash is taken. Call it in ChangeCatalog.
func (s Store) AddToken(ctx context.Context, hash []byte, t TokenRow) (bool, error) {
	rows, err := s.exec(ctx, "", `
		INSERT INTO wfmc.token (hash, name, role, requester, applications, roles, created_at, expires_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		hash, t.Name, t.Role, t.Requester, t.Applications, t.Roles, t.CreatedAt, t.ExpiresAt)
	return rows > 0, err
}

// RevokeToken reports whether there was such a token. Call it in ChangeCatalog.
func (s Store) RevokeToken(ctx context.Context, name string, now time.Time) (bool, error) {
	rows, err := s.exec(ctx, "", `UPDATE wfmc.token SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL`, name, now)
	return rows > 0, err
}

// Token finds a token that is not revoked.
func (s Store) Token(ctx context.Context, hash []byte) (TokenRow, bool, error) {
	return first(list(ctx, s, "", pgx.RowToStructByPos[TokenRow], selectTokens+` WHERE hash = $1 AND revoked_at IS NULL`, hash))
}

// Tokens lists all tokens.
func (s Store) Tokens(ctx context.Context) ([]TokenRow, error) {
	return list(ctx, s, "", pgx.RowToStructByPos[TokenRow], selectTokens+` ORDER BY name, created_at`)
}
