package wfmc

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Role says what the server lets a token do. The library itself checks no role.
type Role string

// The roles.
const (
	RoleRequester Role = "requester" // its own processes only
	RoleWorker    Role = "worker"    // its applications only
	RoleUser      Role = "user"      // their own tasks
	RoleAuditor   Role = "auditor"   // reads all, changes nothing
	RoleAdmin     Role = "admin"
)

var roles = []Role{RoleRequester, RoleWorker, RoleUser, RoleAuditor, RoleAdmin}

// Token is a way in to the server. Its secret is not stored, only a hash.
type Token struct {
	// Name is the actor in history.
	Name string `json:"name"`
	Role Role   `json:"role"`

	// Requester is a requester token's; it defaults to the Name. Applications are
	// a worker token's, and Roles are the performers that a user stands for.
	Requester    string   `json:"requester,omitempty"`
	Applications []string `json:"applications,omitempty"`
	Roles        []string `json:"roles,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

func tokenOf(row sql.TokenRow) Token {
	return Token{
		Name: row.Name, Role: Role(row.Role), Requester: row.Requester, Applications: row.Applications, Roles: row.Roles,
		CreatedAt: row.CreatedAt.UTC(), ExpiresAt: orZero(row.ExpiresAt), RevokedAt: orZero(row.RevokedAt),
	}
}

func (t Token) check(now time.Time) error {
	switch {
	case !slices.Contains(roles, t.Role):
		return ErrInvalidData.Errorf("the role %q is none of %q", t.Role, roles)
	case t.Name == audit.Engine || t.Name == process.Anonymous:
		return ErrInvalidData.Errorf("the name %q is reserved", t.Name)
	case (t.Role == RoleWorker) != (len(t.Applications) > 0):
		return ErrInvalidData.Errorf("a worker's token, and no other, names its applications")
	case t.Role != RoleRequester && t.Requester != "":
		return ErrInvalidData.Errorf("only a requester's token names a requester")
	case t.Role != RoleUser && t.Role != RoleAdmin && len(t.Roles) > 0:
		return ErrInvalidData.Errorf("only a user's or an admin's token names roles")
	case !t.ExpiresAt.IsZero() && !t.ExpiresAt.After(now):
		return ErrInvalidData.Errorf("the token would have expired already")
	}
	err := checkName("token's name", t.Name)
	for _, name := range slices.Concat(t.Applications, t.Roles) {
		err = cmp.Or(err, checkName("application or role", name))
	}
	return err
}

// CreateToken stores a token and returns its secret, which cannot be read again.
// A requester's token registers its requester.
func (e *Engine) CreateToken(ctx context.Context, t Token, by By) (_ Token, secret string, err error) {
	if t.CreatedAt, t.RevokedAt = e.node.now(), (time.Time{}); t.Role == RoleRequester {
		t.Requester = cmp.Or(t.Requester, t.Name)
	}
	if err := t.check(t.CreatedAt); err != nil {
		return Token{}, "", err
	}
	row := sql.TokenRow{Name: t.Name, Role: string(t.Role), Requester: t.Requester, Applications: t.Applications, Roles: t.Roles, CreatedAt: t.CreatedAt}
	if !t.ExpiresAt.IsZero() {
		row.ExpiresAt = &t.ExpiresAt
	}
	secret = "wfmc_" + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	err = e.administer(ctx, by, func(a *admin) error {
		added, err := a.store.AddToken(ctx, hash[:], row)
		if err == nil && !added {
			return ErrAlreadyExists.Errorf("there is a token named %q; revoke it first", t.Name)
		}
		if err == nil && t.Requester != "" {
			_, err = a.RegisterRequesterBy(ctx, t.Requester, by)
		}
		if err != nil {
			return err
		}
		return a.record(t.Requester, a.change(audit.TokenCreated, nil, t))
	})
	if err != nil {
		return Token{}, "", unavailable(err)
	}
	return t, secret, nil
}

// RevokeToken ends a token, on every node at once. Its name may then be used again.
func (e *Engine) RevokeToken(ctx context.Context, name string, by By) error {
	if err := checkName("token's name", name); err != nil {
		return err
	}
	return e.administer(ctx, by, func(a *admin) error {
		if revoked, err := a.store.RevokeToken(ctx, name, e.node.now()); !revoked {
			return cmp.Or(err, ErrNotFound.Errorf("there is no token named %q", name))
		}
		return a.record("", a.change(audit.TokenRevoked, map[string]string{"name": name}, nil))
	})
}

// Tokens lists all tokens by name, revoked ones too.
func (e *Engine) Tokens(ctx context.Context) ([]Token, error) {
	rows, err := e.store.Tokens(ctx)
	return append([]Token{}, each(rows, tokenOf)...), unavailable(err)
}

// Authenticate returns the token that has this secret, or [ErrUnauthenticated].
func (e *Engine) Authenticate(ctx context.Context, secret string) (Token, error) {
	view, err := e.view(ctx)
	if err != nil {
		return Token{}, err
	}
	hash := sha256.Sum256([]byte(secret))
	known, ok := view.tokens.Load(hash)
	if !ok {
		row, found, err := e.store.Token(ctx, hash[:])
		if err != nil {
			return Token{}, unavailable(err)
		} else if !found {
			return Token{}, ErrUnauthenticated.Errorf("the token is unknown or revoked")
		}
		known, _ = view.tokens.LoadOrStore(hash, tokenOf(row))
	}
	t := known.(Token)
	if !t.ExpiresAt.IsZero() && !t.ExpiresAt.After(e.node.now()) {
		return Token{}, ErrUnauthenticated.Errorf("the token expired at %s", t.ExpiresAt.Format(time.RFC3339))
	}
	return t, nil
}
