package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/wfmc"
)

func adminCalls() []call {
	return []call{
		{use: "task", short: "See and do people's tasks", calls: taskCalls()},
		{use: "incident", short: "See and resolve what went wrong", calls: incidentCalls()},
		{use: "requester", short: "Manage who hears how processes end", calls: requesterCalls()},
		{use: "definition", short: "See, enable and disable what is deployed", calls: definitionCalls()},
		{use: "token", short: "Manage access to the server", calls: tokenCalls()},
		{
			use: "message NAME", short: "Send a message to the process that waits for it",
			example: "wfmc message paid --key SO-1 --set amount=250.00",
			params: append([]param{
				{flag: "key", usage: "the receiver's `key`: by default that of its start, or else its id"},
				{flag: "ttl", usage: "the `duration` for which it waits for a receiver (default 168h)", parse: asDuration},
			}, sender...),
			flags: dataFlags("data"),
			run: func(ctx context.Context, r *request) error {
				var sent wfmc.SentMessage
				if err := r.emit(ctx, "/v1/messages", &sent); err != nil {
					return err
				}
				return r.answer(sent, "Message %s is %s.", sent.ID, sent.State)
			},
		}, {
			use: "signal NAME", short: "Send a signal to all processes that wait for it",
			example: "wfmc signal priceChanged --set rate=1.08",
			params:  sender, flags: dataFlags("data"),
			run: func(ctx context.Context, r *request) error {
				var sent struct {
					Reached int `json:"reached"`
				}
				if err := r.emit(ctx, "/v1/signals", &sent); err != nil {
					return err
				}
				return r.answer(sent, "The signal reached %s.", count(sent.Reached, "process", "processes"))
			},
		},
	}
}

var sender = []param{
	{flag: "id", usage: "an `ID` that makes it safe to send again"},
	{flag: "requester", usage: "reach only the processes of the requester with this `name`", offers: requesters},
}

func (r *request) emit(ctx context.Context, path string, reply any) error {
	if err := r.assignAll(r.set, nil); err != nil {
		return err
	}
	r.body["name"], r.body["data"] = r.args[0], r.values
	return r.do(ctx, http.MethodPost, path, r.body, reply)
}

func taskCalls() []call {
	tasks := source{path: "/v1/tasks", field: "activity_id"}
	return []call{{
		use: "list", short: "List tasks, oldest first", example: "wfmc task list --user ann --role sales", flags: limitFlag,
		params: []param{
			{flag: "user", usage: "the work list of the user with this `name`"},
			{flag: "role", usage: "the work list of who has this `role`"},
		},
		run: listing("/v1/tasks", "ID TASK DEFINITION KEY OFFERED ASSIGNEE CHOICES", func(w wfmc.Waiting) []string {
			return []string{w.ActivityID.String(), label(w.Activity, w.Name), w.Definition, w.Key,
				cmp.Or(strings.Join(w.Offered, ", "), "anyone"), w.Assignee, strings.Join(w.Choices, ", ")}
		}),
	}, {
		use: "claim ID", short: "Take a task that is offered to you", example: "wfmc task claim $TASK", offers: tasks,
		run: posting("/v1/activities/{}/claim", "Task %s is claimed."),
	}, {
		use: "release ID", short: "Give a task back", example: "wfmc task release $TASK", offers: tasks, params: []param{reason},
		run: posting("/v1/activities/{}/release", "Task %s is released."),
	}, {
		use: "reassign ID USER", short: "Give a task to a user", example: "wfmc task reassign $TASK ann", offers: tasks, params: []param{reason},
		run: func(ctx context.Context, r *request) error {
			r.body["user"] = r.args[1]
			return posting("/v1/activities/{}/reassign", "Task %s is reassigned.")(ctx, r)
		},
	}, {
		use: "complete ID", short: "Complete a task, or as an admin any step", offers: tasks, params: []param{reason}, flags: dataFlags("result"),
		example: "wfmc task complete $TASK --set approved=yes\nwfmc task complete $TASK --set choice=Reject",
		run:     completeTask,
	}}
}

func completeTask(ctx context.Context, r *request) error {
	types := map[string]data.Type{process.ChoiceName: {Kind: data.String}}
	if len(r.set) > 0 {
		var w wfmc.Waiting
		if err := r.get(ctx, r.path("/v1/activities/{}"), &w); err != nil {
			return err
		}
		// A user may see the task and not its process.
		variables, err := r.typesIn(ctx, w.ProcessID.String())
		if refused, ok := errors.AsType[*refusal](err); err != nil && (!ok || refused.Status/100 != 4) {
			return err
		}
		maps.Copy(types, variables)
		for _, field := range w.Outputs {
			types[field.Name] = field.Type
		}
	}
	if err := r.assignAll(r.set, types); err != nil {
		return err
	}
	r.body["result"] = r.values
	return posting("/v1/activities/{}/complete", "Task %s is completed.")(ctx, r)
}

func incidentCalls() []call {
	incidents := source{path: "/v1/incidents", field: "activity_id"}
	return []call{{
		use: "list", short: "List open incidents, oldest first", example: "wfmc incident list", flags: limitFlag,
		run: listing("/v1/incidents", "ID PROCESS DEFINITION KEY ACTIVITY CAUSE", func(w wfmc.Waiting) []string {
			return []string{w.ActivityID.String(), w.ProcessID.String(), w.Definition, w.Key, w.Activity, w.Incident}
		}),
	}, {
		use: "retry ID", short: "Run what failed again, on the present data", offers: incidents, params: []param{reason},
		example: "wfmc incident retry $INCIDENT",
		run:     posting("/v1/activities/{}/retry", "Activity %s is retried."),
	}, {
		use: "skip ID", short: "Go on without the activity's result", offers: incidents,
		example: "wfmc incident skip $INCIDENT --choice no --reason 'done by hand'",
		params:  []param{reason, {flag: "choice", usage: "the `transition` to take (default: the conditions decide)"}},
		run:     posting("/v1/activities/{}/skip", "Activity %s is skipped."),
	}}
}

func requesterCalls() []call {
	return []call{{
		use: "list", short: "List requesters and their backlogs", example: "wfmc requester list", flags: limitFlag,
		run: listing("/v1/requesters", "NAME WEBHOOK BACKLOG FAILING OLDEST ERROR", func(s wfmc.RequesterStatus) []string {
			return []string{s.Name, s.WebhookURL, strconv.Itoa(s.Backlog), strconv.Itoa(s.Failing), when(s.Oldest), s.LastError}
		}),
	}, {
		use: "set NAME", short: "Register a requester or change its webhook, and print the signing secret", offers: requesters,
		example: "wfmc requester set erp --webhook https://erp.example/hooks/wfmc",
		flags: func(r *request, flags *pflag.FlagSet) {
			flags.Func("webhook", "post its events to this `URL`; with an empty one they wait to be pulled", func(text string) error {
				r.body["webhook_url"] = text
				return nil
			})
			flags.BoolFunc("new-secret", "replace the signing secret", func(text string) (err error) {
				r.body["new_secret"], err = strconv.ParseBool(text)
				return err
			})
		},
		run: setRequester,
	}, {
		use: "show NAME", short: "Show a requester's webhook, backlog and last error", example: "wfmc requester show erp", offers: requesters,
		run: func(ctx context.Context, r *request) error {
			var s wfmc.RequesterStatus
			if err := r.get(ctx, r.path("/v1/requesters/{}"), &s); err != nil {
				return err
			} else if r.json {
				return r.stdout.json(s)
			}
			r.stdout.facts([][]string{
				{"Requester", s.Name}, {"Webhook", cmp.Or(s.WebhookURL, "none")}, {"Backlog", strconv.Itoa(s.Backlog)},
				{"Failing", strconv.Itoa(s.Failing)}, {"Oldest", when(s.Oldest)}, {"Last error", s.LastError},
			})
			return nil
		},
	}, {
		use: "ack NAME", short: "Print a requester's notifications and acknowledge them, in its stead", offers: requesters,
		example: "wfmc requester ack cli", run: acknowledge,
	}, {
		use: "resend NAME", short: "Send the notifications that have failed again now", offers: requesters,
		example: "wfmc requester resend erp\nwfmc requester resend erp --process $ID",
		params:  []param{{flag: "process", field: "process_id", usage: "send all those of the process with this `ID` instead", offers: anyProcess}},
		run: func(ctx context.Context, r *request) error {
			var reply struct {
				Count int `json:"count"`
			}
			if err := r.do(ctx, http.MethodPost, r.path("/v1/requesters/{}/notifications/resend"), r.body, &reply); err != nil {
				return err
			}
			return r.answer(reply, "%s due again.", count(reply.Count, "notification is", "notifications are"))
		},
	}}
}

// acknowledge prints first, so that nothing is acknowledged unseen.
func acknowledge(ctx context.Context, r *request) error {
	for path := r.path("/v1/requesters/{}/notifications"); ; {
		var pending wfmc.List[wfmc.Notification]
		if err := r.get(ctx, path+"?limit=1000", &pending); err != nil || len(pending.Items) == 0 {
			return err
		}
		var ids []string
		for _, n := range pending.Items {
			if err := r.answer(n, "%s  %s  %s", when(n.Time), n.ProcessID, n.Describe()); err != nil {
				return err
			}
			ids = append(ids, n.ID)
		}
		if err := r.do(ctx, http.MethodPost, path+"/ack", fields{"ids": ids}, new(struct{})); err != nil {
			return err
		}
	}
}

func setRequester(ctx context.Context, r *request) error {
	var reply struct {
		Name   string `json:"name"`
		Secret string `json:"secret"`
	}
	if err := r.do(ctx, http.MethodPut, r.path("/v1/requesters/{}"), r.body, &reply); err != nil {
		return err
	}
	r.stderr.linef("Requester %s is set.%s", r.args[0], either(reply.Secret == "", "", " Its webhook calls are signed with this secret."))
	return r.answer(reply, "%s", reply.Secret)
}

func definitionCalls() []call {
	return []call{{
		use: "list", short: "List the latest version of each definition", example: "wfmc definition list",
		run: listing("/v1/definitions", "ID VERSION NAME ENABLED DEPLOYED BY", func(m wfmc.Manager) []string {
			return []string{m.ID, strconv.Itoa(m.Version), m.Name, either(m.Enabled, "yes", "no"), when(m.DeployedAt), m.DeployedBy}
		}),
	}, {
		use: "enable ID", short: "Allow new processes again", example: "wfmc definition enable order", offers: definitions, params: []param{reason},
		run: posting("/v1/definitions/{}/enable", "%s is enabled."),
	}, {
		use: "disable ID", short: "Refuse new processes; open ones go on", example: "wfmc definition disable order", offers: definitions, params: []param{reason},
		run: posting("/v1/definitions/{}/disable", "%s is disabled."),
	}}
}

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
