package cli

import (
	"context"
	"errors"
	"net/http"
	"strconv"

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
				if r.args[0] == "list" && r.body["key"] == nil {
					return usagef("wfmc messages lists them; to send one that is named list, give its --key")
				}
				var sent wfmc.SentMessage
				if err := r.emit(ctx, "/v1/messages", &sent); err != nil {
					return err
				}
				err := r.answer(sent, "Message %s is %s.", sent.ID, sent.State)
				if sent.State == wfmc.MessageRefused {
					err = errors.New("its data does not fit the process; see wfmc incident list, or the server's log")
				}
				return err
			},
		}, {
			use: "messages", short: "List messages and their fates, newest first", example: "wfmc messages --state waiting", flags: limitFlag,
			params: []param{{flag: "state", usage: "only those in this `state`", offers: source{words: []string{"waiting", "consumed", "expired", "refused"}}}},
			run: listing("/v1/messages", "ID NAME KEY STATE SENT EXPIRES", func(m wfmc.SentMessage) []string {
				return []string{m.ID, m.Name, m.Key, string(m.State), when(m.SentAt), when(m.ExpiresAt)}
			}),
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
