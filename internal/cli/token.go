package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/wfmc"
)

func tokenCalls() []call {
	return []call{{
		use: "create NAME", short: "Make a token and print its secret, once",
		long: `Create makes a token and prints its secret, once. The name is the actor in history.
With --direct it needs the database and no token, which is the way back in when
every admin's token is lost or revoked.`,
		example: `wfmc token create erp --role requester
wfmc token create stock --role worker --application reserveStock
wfmc token create ann --role user --performer sales --expires 2030-12-31
wfmc token create rescue --role admin --direct --database-url postgres://localhost/erp`,
		params: []param{
			{flag: "role", usage: "the token's `role`: requester, worker, user, auditor or admin",
				offers: source{words: []string{"requester", "worker", "user", "auditor", "admin"}}},
			{flag: "requester", usage: "the `name` of a requester token's requester (default: the token's)", offers: requesters},
			{flag: "application", field: "applications", usage: "the `name` of an application that a worker serves; may be repeated", parse: asList},
			{flag: "performer", field: "roles", usage: "the `name` of a performer that a user stands for; may be repeated", parse: asList},
			{flag: "expires", field: "expires_at", usage: "the `time` at which it ends, such as 2030-12-31 or +720h", parse: asTime},
		},
		flags: func(r *request, flags *pflag.FlagSet) {
			flags.BoolVar(&r.direct, "direct", false, "write to the database, not through a server")
		},
		run: createToken,
	}, {
		use: "list", short: "List tokens, without their secrets", example: "wfmc token list",
		run: listing("/v1/tokens", "NAME ROLE FOR CREATED EXPIRES REVOKED", func(t wfmc.Token) []string {
			scope := t.Requester + strings.Join(append(t.Applications, t.Roles...), ", ")
			return []string{t.Name, string(t.Role), scope, when(t.CreatedAt), when(t.ExpiresAt), when(t.RevokedAt)}
		}),
	}, {
		use: "revoke NAME", short: "End a token at once", example: "wfmc token revoke erp", offers: source{path: "/v1/tokens", field: "name"},
		run: func(ctx context.Context, r *request) error {
			if err := r.do(ctx, http.MethodDelete, r.path("/v1/tokens/{}"), nil, new(struct{})); err != nil {
				return err
			}
			return r.answer(fields{"name": r.args[0]}, "Token %s is revoked.", r.args[0])
		},
	}}
}

func createToken(ctx context.Context, r *request) (err error) {
	role, ok := r.body["role"].(string)
	if !ok {
		return usagef("give the token a --role: requester, worker, user, auditor or admin")
	}
	r.body["name"], r.body["role"] = r.args[0], strings.ToLower(role)
	var made struct {
		wfmc.Token
		Secret string `json:"token"`
	}
	if r.direct {
		err = r.withEngine(ctx, r.database.schema, func(engine *wfmc.Engine) error {
			body, err := json.Marshal(r.body)
			if err = cmp.Or(err, json.Unmarshal(body, &made)); err == nil {
				made.Token, made.Secret, err = engine.CreateToken(ctx, made.Token, wfmc.By{})
			}
			return err
		})
	} else {
		err = r.do(ctx, http.MethodPost, "/v1/tokens", r.body, &made)
	}
	if err != nil {
		return err
	}
	r.stderr.linef("Token %s is made. Keep its secret now; it cannot be shown again.", made.Name)
	return r.answer(made, "%s", made.Secret)
}
