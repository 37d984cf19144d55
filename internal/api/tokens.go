package api

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wfmc-go/engine/wfmc"
)

type tokenBody struct {
	Name         string    `json:"name" doc:"The actor in history"`
	Role         wfmc.Role `json:"role" enum:"requester,worker,user,auditor,admin"`
	Requester    string    `json:"requester,omitempty" doc:"A requester token's; by default its name"`
	Applications []string  `json:"applications,omitempty" doc:"A worker token's"`
	Roles        []string  `json:"roles,omitempty" doc:"The performers that a user stands for"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
}

type newToken struct {
	wfmc.Token
	Secret string `json:"token" doc:"Shown only this once"`
}

func (s *server) tokenRoutes() {
	route(s, endpoint{"getMe", "GET /v1/me", "Show the caller's token", anyToken},
		func(c call, _ *none) (wfmc.Token, error) { return c.token, nil })

	create := command(s, endpoint{"createToken", "POST /v1/tokens", "Make a token", admins}, s.createToken)
	mayCreate(create)
	delete(create.Responses, "200")

	route(s, endpoint{"listTokens", "GET /v1/tokens", "List the tokens, without their secrets", overseers},
		func(c call, p *Paged) (wfmc.List[wfmc.Token], error) {
			all, err := s.engine.Tokens(c)
			list, pageErr := pageOf(all, *p)
			return list, cmp.Or(err, pageErr)
		})
	route(s, endpoint{"revokeToken", "DELETE /v1/tokens/{name}", "Revoke a token", admins},
		func(c call, p *ByName) (none, error) { return none{}, s.engine.RevokeToken(c, p.Name, c.by("")) })
}

func (s *server) createToken(c call, _ *none, b tokenBody) (out newToken, err error) {
	if b.Name == adminActor && b.Role != admin {
		return out, wfmc.ErrInvalidData.Errorf("the name %q is reserved for an admin's token", b.Name)
	}
	c.status = http.StatusCreated
	out.Token, out.Secret, err = s.engine.CreateToken(c, wfmc.Token{
		Name: b.Name, Role: b.Role, Requester: b.Requester, Applications: b.Applications, Roles: b.Roles, ExpiresAt: b.ExpiresAt,
	}, c.by(""))
	return out, err
}
