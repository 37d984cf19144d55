package cli

import (
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/wfmc"
)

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
	if reply.Secret == "" && !r.json {
		return nil
	}
	return r.answer(reply, "%s", reply.Secret)
}
