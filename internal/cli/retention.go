package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/wfmc"
)

func yesFlag(r *request, flags *pflag.FlagSet) {
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask first")
}

func retentionCalls() []call {
	return []call{{
		use: "erase ID", short: "Erase a closed process's personal data, and keep its trail", offers: anyProcess,
		example: "wfmc audit erase $ID --reason 'the customer asked'",
		params:  []param{reason}, run: anywhere(erase),
		flags: func(r *request, flags *pflag.FlagSet) {
			yesFlag(r, flags)
			flags.BoolVar(&r.freeKeys, "free-keys", false, "also delete the hashes of its key and its messages' ids, so that a repeat counts as new")
		},
	}, {
		use: "purge", short: "Delete old closed processes with their history",
		long:    "Purge keeps processes under a legal hold, and those whose requester has not heard how they ended.",
		example: "wfmc audit purge --older-than 90d --dry-run",
		params: []param{
			{flag: "older-than", field: "older_than", usage: "those that closed more than this `age` ago, such as 90d", parse: func(text string, _ any) (any, error) {
				_, err := api.ParseAge(text)
				return text, err
			}},
			{flag: "definition", usage: "only those of the definition with this `ID`", offers: definitions},
			reason,
		},
		flags: func(r *request, flags *pflag.FlagSet) {
			yesFlag(r, flags)
			flags.BoolVar(&r.dryRun, "dry-run", false, "count the processes and change nothing")
		},
		run: func(ctx context.Context, r *request) error {
			if r.body["older_than"] == nil {
				return usagef("give --older-than, such as 90d")
			}
			return anywhere(purge)(ctx, r)
		},
	}, {
		use: "hold ID", short: "Keep a process from being erased or purged", offers: anyProcess,
		example: "wfmc audit hold $ID --reason 'a dispute'",
		params:  []param{reason}, run: anywhere(posting("/v1/processes/{}/hold", "%s is under a legal hold.")),
	}, {
		use: "unhold ID", short: "Lift a legal hold", offers: anyProcess,
		example: "wfmc audit unhold $ID",
		params:  []param{reason}, run: anywhere(posting("/v1/processes/{}/unhold", "%s is under no legal hold.")),
	}, {
		use: "holds", short: "List the processes under a legal hold", example: "wfmc audit holds",
		run: anywhere(listing("/v1/audit/holds", "ID", func(id string) []string { return []string{id} })),
	}}
}

func erase(ctx context.Context, r *request) error {
	if !r.yes {
		terminal := r.terminal()
		if terminal == nil {
			return usagef("an erasure cannot be undone, and there is no terminal to ask on; give --yes")
		}
		var p wfmc.Process
		if err := r.get(ctx, r.path("/v1/processes/{}"), &p); err != nil {
			return err
		}
		if err := terminal.confirm(ctx, fmt.Sprintf("erase the data of %s %s", p.Definition, label(p.ID.String(), p.Key))); err != nil {
			return err
		}
	}
	r.body["free_keys"] = r.freeKeys
	keys := either(r.freeKeys, "Its keys are free.", "Hashes of its keys stay, to tell a repeat; --free-keys deletes them.")
	return posting("/v1/processes/{}/erase", "The data of %s is erased. "+keys)(ctx, r)
}

func purge(ctx context.Context, r *request) error {
	asks, terminal := !r.yes && !r.dryRun, r.terminal()
	if asks && terminal == nil {
		return usagef("a purge cannot be undone, and there is no terminal to ask on; look with --dry-run, then give --yes")
	}
	var done api.PurgeReply
	send := func(dryRun bool) error {
		r.body["dry_run"] = dryRun
		return r.do(ctx, http.MethodPost, "/v1/audit/purge", r.body, &done)
	}
	what := func() string {
		return count(done.Processes, "process", "processes") + " that closed before " + done.Before.Local().Format(time.DateTime+" MST")
	}
	err := send(!r.yes || r.dryRun)
	if err == nil && asks && done.Processes > 0 {
		if err = terminal.confirm(ctx, "delete "+what()); err == nil {
			err = send(false)
		}
	}
	if err != nil {
		return err
	}
	return r.answer(done, "%s %s; kept %d under a legal hold and %d with something yet to be delivered.",
		either(r.dryRun, "Would purge", "Purged"), what(), done.Held, done.Undelivered)
}

// retain purges now and then hourly, until ctx ends.
func retain(ctx context.Context, engine *wfmc.Engine, age time.Duration, log *slog.Logger) {
	for more := true; more; more = poll.Sleep(ctx.Done(), time.Hour) {
		done, err := engine.Purge(ctx, wfmc.PurgeOptions{Before: time.Now().Add(-age), By: wfmc.By{Actor: "retention"}})
		if err == nil {
			log.Info("purged", "processes", done.Processes, "held", done.Held, "undelivered", done.Undelivered)
		} else if ctx.Err() == nil {
			log.Warn("the purge failed, and is tried again in an hour", "processes", done.Processes, "error", err)
		}
	}
}
