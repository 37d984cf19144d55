package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/wfmc"
)

const (
	bearer     = "bearer"
	adminActor = "admin"
)

const (
	requester = wfmc.RoleRequester
	worker    = wfmc.RoleWorker
	user      = wfmc.RoleUser
	auditor   = wfmc.RoleAuditor
	admin     = wfmc.RoleAdmin
)

// roles says who may call a route. An empty list admits no one.
type roles []wfmc.Role

// stranger is the role of a request that needs no token.
const stranger wfmc.Role = ""

var (
	public    = roles{stranger}
	anyToken  = roles{requester, worker, user, auditor, admin}
	readers   = roles{requester, auditor, admin}
	owners    = roles{requester, admin}
	overseers = roles{auditor, admin}
	admins    = roles{admin}
)

// Authenticator knows the secrets that the server accepts.
type Authenticator struct {
	Engine *wfmc.Engine
	// AdminToken is as in [Options].
	AdminToken string
}

// Authenticate returns the token that has this secret, or [wfmc.ErrUnauthenticated].
func (a Authenticator) Authenticate(ctx context.Context, secret string) (wfmc.Token, error) {
	// Digests are compared so that the time taken does not give away the length.
	given, known := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(a.AdminToken))
	if a.AdminToken != "" && subtle.ConstantTimeCompare(given[:], known[:]) == 1 {
		return wfmc.Token{Name: adminActor, Role: admin}, nil
	}
	return a.Engine.Authenticate(ctx, secret)
}

// admit runs before anything is parsed, so a caller who is turned away learns nothing.
func (s *server) admit(x *exchange, allowed roles) (err error) {
	if slices.Contains(allowed, stranger) {
		return nil
	}
	if s.operator != "" {
		x.token = wfmc.Token{Name: s.operator, Role: admin}
		return checkURL(x.request.URL)
	}
	scheme, secret, _ := strings.Cut(x.request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, bearer) {
		return wfmc.ErrUnauthenticated.Errorf("send a token in the header Authorization: Bearer TOKEN")
	}
	ctx, cancel := context.WithTimeout(x.request.Context(), workTime)
	defer cancel()
	if x.token, err = s.auth.Authenticate(ctx, strings.TrimSpace(secret)); err != nil {
		return err
	}
	if !slices.Contains(allowed, x.token.Role) {
		return errForbidden.Errorf("%s is for the roles %s, and token %q has the role %s", x.request.Pattern, allowed, x.token.Name, x.token.Role)
	}
	return checkURL(x.request.URL)
}

// scope returns the requester to act for: the one named, which for a requester's
// token is its own and no other.
func (c call) scope(named string) (string, error) {
	if c.token.Role == requester && named != "" && named != c.token.Requester {
		return "", errForbidden.Errorf("token %q acts for requester %q only", c.token.Name, c.token.Requester)
	}
	return cmp.Or(named, c.token.Requester), nil
}

func (c call) resource() wfmc.Resource {
	return wfmc.Resource{Name: c.token.Name, Roles: c.token.Roles}
}

// owns gives a requester the same error for another's process or activity as for
// one that does not exist. Other roles pass.
func (s *server) owns(c call, id uuid.UUID) error {
	if c.token.Role != requester {
		return nil
	}
	owner, err := s.engine.Owner(c, id)
	if err == nil && owner != c.token.Requester {
		return errUnknown(id)
	}
	return err
}

// errUnknown has the words of [wfmc.Engine.Owner].
func errUnknown(id uuid.UUID) error {
	return wfmc.ErrNotFound.Errorf("there is no process or activity %s", id)
}
