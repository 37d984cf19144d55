package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // --zone must work where the system has no zones

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/internal/poll"
	"github.com/wfmc-go/engine/wfmc"
)

func eventFilter(more ...param) []param {
	var types []string
	for _, t := range audit.Types {
		types = append(types, string(t))
	}
	return append([]param{
		{flag: "since", usage: "only events from this `time` on, such as 2030-01-31, '2030-01-31 08:00' or 7d"},
		{flag: "before", usage: "only events before this `time`"},
		{flag: "zone", usage: "the `zone` in which times are read and shown, such as UTC or Europe/Berlin (default: yours)"},
		{flag: "process", usage: "only events of the process with this `ID`", offers: anyProcess},
		{flag: "definition", usage: "only events of the definition with this `ID`", offers: definitions},
		{flag: "requester", usage: "only events of the requester with this `name`", offers: requesters},
		{flag: "key", usage: "only events of processes started with this `key`"},
		{flag: "activity", usage: "only events of the activity with this `ID` in its definition"},
		{flag: "actor", usage: "only what the actor with this `name` did"},
		{flag: "type", usage: "only events of this `type`, such as processStateChanged", offers: source{words: types}},
		{flag: "state", usage: "only changes to this `state`, such as closed or aborted", offers: states},
	}, more...)
}

func auditCalls() []call {
	calls := slices.Concat([]call{{
		use: "query", short: "Search history across processes",
		example: "wfmc audit query --since 7d --state aborted\nwfmc audit query --actor ann --since 2030-01-01 --zone Europe/Berlin --json",
		params:  eventFilter(param{flag: "after", usage: "go on from this `cursor`, the next of an earlier --json reply"}),
		flags: func(r *request, flags *pflag.FlagSet) {
			limitFlag(r, flags)
			flags.BoolVar(&r.newest, "newest", false, "list the newest first")
		},
		run: zoned(queryEvents),
	}, {
		use: "tail", short: "Follow history as it is made",
		long:    "Tail prints events until Ctrl-C, and on standard error the cursor to resume from.",
		example: "wfmc audit tail --state aborted\nwfmc audit tail --after $CURSOR --json",
		params:  eventFilter(param{flag: "after", usage: "resume from this `cursor` (default: the end of the feed)"}),
		flags: func(r *request, flags *pflag.FlagSet) {
			flags.BoolVar(&r.all, "from-start", false, "begin with the first event")
		},
		run: zoned(tail),
	}}, proofCalls(), retentionCalls())
	for i := range calls {
		calls[i].serverless = true
	}
	return []call{{
		use: "audit", short: "Query, prove, export, erase and purge history", calls: calls,
		long: "These commands work straight on the database, or through a server if --url or $WFMC_URL names one.",
	}}
}

// zoned reads the filter's times, which has to wait until --zone is known.
func zoned(run action) action {
	return func(ctx context.Context, r *request) (err error) {
		if r.zone, err = parseZone(r.take("zone")); err != nil {
			return usageError{err}
		}
		for _, name := range []string{"since", "before"} {
			if text := r.take(name); text != "" {
				if r.body[name], err = filterTime(text, r.zone); err != nil {
					return usagef("--%s: %w", name, err)
				}
			}
		}
		return anywhere(run)(ctx, r)
	}
}

func filterTime(text string, zone *time.Location) (any, error) {
	t, err := api.ParseTime(text, zone)
	return t.UTC().Format(time.RFC3339Nano), err
}

func parseZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if t, err := time.Parse("Z07:00", cmp.Or(strings.TrimPrefix(strings.ToUpper(name), "UTC"), "Z")); err == nil {
		_, offset := t.Zone()
		return time.FixedZone("UTC"+strings.TrimPrefix(t.Format("Z07:00"), "Z"), offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("--zone: %q is not a zone such as UTC, Europe/Berlin or +01:00", name)
	}
	return zone, nil
}

func (r *request) zoneName() string {
	if r.zone == time.Local {
		return time.Now().Format("the local zone, now MST (UTC-07:00)")
	}
	return r.zone.String()
}

func (r *request) sayZone() {
	out := r.stdout
	if r.json {
		out = r.stderr
	}
	out.linef("Times are in %s.", r.zoneName())
}

func (r *request) eventRow(e audit.Event) []string {
	process := either(e.ProcessID == audit.System, "(the engine)", e.ProcessID.String())
	return []string{e.Time.In(r.zone).Format(time.DateTime), process, strconv.FormatInt(e.Seq, 10), e.Definition, e.Key, e.Actor, e.Activity, e.Describe()}
}

func queryEvents(ctx context.Context, r *request) error {
	r.body["newest"] = r.newest
	r.sayZone()
	return listing("/v1/audit/events", "TIME PROCESS SEQ DEFINITION KEY ACTOR ACTIVITY EVENT", r.eventRow)(ctx, r)
}

// tail moves its cursor only past what it has printed.
func tail(ctx context.Context, r *request) (err error) {
	cursor := r.take("after")
	if r.all && cursor != "" {
		return usagef("give --after or --from-start, not both")
	} else if !r.all {
		cursor = cmp.Or(cursor, wfmc.FeedEnd)
	}
	r.sayZone()
	query, begun := r.query(), false
	sayCursor := func() { r.stderr.linef("Resume with --after %s", cursor) }
	// The first call does not wait, so that there is a cursor at once.
	for query.Set("limit", "1000"); ; query.Set("wait", "30s") {
		var page wfmc.List[audit.Event]
		query.Set("after", cursor)
		if err = r.get(ctx, "/v1/audit/feed?"+query.Encode(), &page); err == nil {
			err = r.printEvents(page.Items)
		}
		if refused, ok := errors.AsType[*refusal](err); ok && begun && refused.Status == http.StatusServiceUnavailable {
			if r.stderr.linef("Trying again: %v", err); poll.Sleep(ctx.Done(), 2*time.Second) {
				continue
			}
		}
		if err != nil {
			break
		}
		if cursor = page.Next; !begun || r.json && len(page.Items) > 0 {
			sayCursor()
		}
		begun = true
	}
	if begun {
		sayCursor()
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

func (r *request) printEvents(events []audit.Event) (err error) {
	for i := 0; i < len(events) && err == nil; i++ {
		if r.json {
			err = r.stdout.json(events[i])
		} else {
			cells := slices.DeleteFunc(r.eventRow(events[i]), func(cell string) bool { return cell == "" })
			_, err = fmt.Fprintln(r.stdout.w, escape(strings.Join(cells, "  ")))
		}
	}
	return err
}
