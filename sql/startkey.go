package sql

import (
	"context"
	"crypto/sha256"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// StartKey ties a requester's key to the one process that it started.
type StartKey struct {
	Root           uuid.UUID
	Key, Requester string
	// Fingerprint tells a repeated start from one with other input. It is empty
	// once the process is erased.
	Fingerprint []byte
}

func (s Store) hashKey(key string) pgtype.UUID {
	sum := sha256.Sum256(append(s.keySalt[:], key...))
	return pgID(uuid.UUID(sum[:16]))
}

// SharedKey derives a secret from the salt. No start key has a NUL, so none gives the same.
func (s Store) SharedKey(purpose string) [32]byte {
	return sha256.Sum256(append(s.keySalt[:], "\x00"+purpose...))
}

func (b *batch) insertKeys(commits []*Commit, won *[]uuid.UUID) {
	var keys []*StartKey
	for _, c := range commits {
		if c.Key != nil {
			keys = append(keys, c.Key)
		}
	}
	if len(keys) == 0 {
		return
	}
	b.guarded(won, `
		INSERT INTO wfmc.start_key (root_id, key, requester, fingerprint)
		SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::bytea[])`,
		column(keys, func(k *StartKey) pgtype.UUID { return pgID(k.Root) }),
		column(keys, func(k *StartKey) pgtype.UUID { return b.store.hashKey(k.Key) }),
		column(keys, func(k *StartKey) string { return k.Requester }),
		column(keys, func(k *StartKey) []byte { return k.Fingerprint }))
}

func (b *batch) deleteKey(k *StartKey) {
	b.add(`DELETE FROM wfmc.start_key WHERE key = $1 AND requester = $2`, b.store.hashKey(k.Key), k.Requester)
}

// StartKey finds a requester's key.
func (s Store) StartKey(ctx context.Context, requester, key string) (StartKey, bool, error) {
	return first(list(ctx, s, byIndex, pgx.RowToStructByPos[StartKey],
		`SELECT root_id, '', requester, fingerprint FROM wfmc.start_key WHERE key = $1 AND requester = $2`, s.hashKey(key), requester))
}
