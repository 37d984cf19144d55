package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// control is a command for processes that are named or that match a filter.
type control struct {
	action      wfmc.Action
	done, short string
	// final says that it cannot be undone.
	final bool
}

func controlCalls() (calls []call) {
	for _, c := range []control{
		{wfmc.ActionSuspend, "suspended", "Halt processes, losing nothing", false},
		{wfmc.ActionResume, "resumed", "Let suspended processes go on", false},
		{wfmc.ActionTerminate, "terminated", "Close processes as terminated", true},
		{wfmc.ActionAbort, "aborted", "Close processes as aborted", true},
	} {
		calls = append(calls, call{
			use: string(c.action) + " [ID...]", short: c.short, offers: openProcess,
			long:    c.short + ".\nName them by id, or select them with the filter flags. The status is 1 if any is refused.",
			example: fmt.Sprintf("wfmc %s $ID --reason 'credit check'\nwfmc %[1]s --definition order --before 2030-01-31 --dry-run", c.action),
			params:  append([]param{reason}, filter...),
			flags: func(r *request, flags *pflag.FlagSet) {
				flags.BoolVar(&r.all, "all", false, "select every process that this applies to")
				flags.BoolVar(&r.dryRun, "dry-run", false, "list the processes and change nothing")
				flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask before a bulk abort or terminate")
			},
			run: c.run,
		})
	}
	return calls
}

// outcome is what became of one process.
type outcome struct {
	ID         string          `json:"id"`
	Definition string          `json:"definition,omitempty"`
	Key        string          `json:"key,omitempty"`
	State      lifecycle.State `json:"state,omitempty"`
	Code       string          `json:"code,omitempty"`
	Error      string          `json:"error,omitempty"`
}

// bulkLine is a line of a bulk action's reply: the total, an outcome, or the last.
type bulkLine struct {
	outcome
	Total *int `json:"total"`
	Done  *int `json:"done"`
}

func (c control) run(ctx context.Context, r *request) error {
	selection, by := maps.Clone(r.body), fields{}
	if why, ok := selection["reason"]; ok {
		by["reason"] = why
		delete(selection, "reason")
	}
	bulk := len(selection) > 0 || r.all
	switch {
	case bulk && len(r.args) > 0:
		return usagef("give ids or a filter, not both")
	case !bulk && len(r.args) == 0:
		return usagef("name the processes to %s: by id, with filter flags, or with --all", c.action)
	}
	tally := &tally{request: r, control: c, total: len(r.args), shown: time.Now()}
	if !bulk {
		return tally.end(c.byID(ctx, tally, by))
	}
	if c.final && !r.yes && !r.dryRun {
		if err := c.confirm(ctx, r, selection); err != nil {
			return err
		}
	}
	return tally.end(c.bulk(ctx, r, selection, by, r.dryRun, func(line bulkLine) bool {
		if line.Total != nil {
			tally.total = *line.Total
		} else {
			tally.add(line.outcome)
		}
		return true
	}))
}

func (c control) byID(ctx context.Context, t *tally, by fields) (err error) {
	for _, id := range t.args {
		o := outcome{ID: id}
		if path := at("/v1/processes/{}", id); t.dryRun {
			err = t.get(ctx, path, &o)
		} else {
			err = t.do(ctx, http.MethodPost, path+"/"+string(c.action), by, &o)
		}
		if refused, ok := errors.AsType[*refusal](err); ok && refused.Status != http.StatusUnauthorized {
			o.Code, o.Error = refused.Code, refused.Detail
		} else if err != nil {
			return err
		}
		t.add(o)
	}
	return nil
}

// bulk gives the total and each outcome to yield, until that returns false.
func (c control) bulk(ctx context.Context, r *request, selection, by fields, dryRun bool, yield func(bulkLine) bool) error {
	body := fields{"action": c.action, "filter": selection, "all": len(selection) == 0, "dry_run": dryRun}
	maps.Copy(body, by)
	reply, err := r.stream(ctx, http.MethodPost, "/v1/bulk", body)
	if err != nil {
		return err
	}
	defer reply.Close()
	for lines := json.NewDecoder(reply); ; {
		var line bulkLine
		err := lines.Decode(&line)
		if err == nil && line.ID == "" && line.Error != "" {
			err = errors.New(line.Error)
		}
		if err != nil {
			return fmt.Errorf("it was cut short, and can be given again: %w", err)
		} else if line.Done != nil || !yield(line) {
			return nil
		}
	}
}

// confirm also narrows the selection, so that the answer does not cover
// processes that are created while the question is open.
func (c control) confirm(ctx context.Context, r *request, selection fields) error {
	terminal := r.terminal()
	if terminal == nil {
		return usagef("a bulk %s cannot be undone, and there is no terminal to ask on; look with --dry-run, then give --yes", c.action)
	}
	var newest wfmc.List[wfmc.Process]
	if err := r.get(ctx, "/v1/processes?limit=1", &newest); err != nil {
		return err
	}
	bound := time.Unix(1, 0)
	if len(newest.Items) > 0 {
		bound = newest.Items[0].CreatedAt.Add(time.Millisecond)
	}
	given, _ := selection["before"].(string)
	if before, err := time.Parse(time.RFC3339Nano, given); err != nil || before.After(bound) {
		selection["before"] = bound
	}
	total := 0
	err := c.bulk(ctx, r, selection, nil, true, func(line bulkLine) bool {
		if line.Total != nil {
			total = *line.Total
		}
		return false
	})
	if err != nil || total == 0 {
		return err
	}
	return terminal.confirm(ctx, fmt.Sprintf("%s %s", c.action, count(total, "process", "processes")))
}

// tally prints outcomes as they come, and the progress once a second.
type tally struct {
	*request
	control
	total, passed, failed int
	shown                 time.Time
}

func (t *tally) add(o outcome) {
	verdict, detail := either(t.dryRun, o.State.Short(), t.done), o.Definition+"  "+o.Key
	if o.Error == "" {
		t.passed++
	} else {
		t.failed++
		verdict, detail = "refused", (&refusal{Code: o.Code, Detail: o.Error}).Error()
	}
	// A closed pipe does not stop what the server is doing.
	_ = t.answer(o, "%s  %-11s  %s", o.ID, verdict, detail)
	if time.Since(t.shown) >= time.Second {
		t.shown = time.Now()
		t.stderr.linef("%d of %d…", t.passed+t.failed, t.total)
	}
}

func (t *tally) end(err error) error {
	passed := count(t.passed, "process", "processes")
	switch {
	case err != nil && t.passed+t.failed == 0:
	case t.dryRun:
		t.stderr.linef("%s selected; nothing was changed.", passed)
	default:
		t.stderr.linef("%s %s, %d refused.", passed, t.done, t.failed)
	}
	if err == nil && t.failed > 0 {
		return errReported
	}
	return err
}
