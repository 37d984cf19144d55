package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// defaultRequester stands in for an admin who names none.
const defaultRequester = "cli"

var filter = []param{
	{flag: "state", usage: "only those in this `state`, such as open, suspended or completed", offers: states},
	{flag: "definition", usage: "only those of the definition with this `ID`", offers: definitions},
	{flag: "requester", usage: "only those of the requester with this `name`", offers: requesters},
	{flag: "key", usage: "only those started with this `key`"},
	{flag: "since", usage: "only those created from this `time` on, such as 2030-01-31 or 7d", parse: asFilterTime},
	{flag: "before", usage: "only those created before this `time`", parse: asFilterTime},
}

func processCalls() []call {
	return []call{{
		use: "deploy FILE...", short: "Make the files' processes the next version of their definitions",
		example: "wfmc deploy order.xpdl",
		flags:   func(r *request, flags *pflag.FlagSet) { r.dialect.addFlag(flags) },
		run:     deploy,
	}, {
		use: "start DEFINITION", short: "Start a process", offers: definitions,
		example: "wfmc start order --key SO-1 --set order=SO-1 --set amount=250.00\nwfmc start order --requester erp --wait --timeout 1m",
		params: []param{
			{flag: "key", usage: "a `key` that makes the start safe to repeat"},
			{flag: "requester", usage: "the `name` of who hears how it ends (default: the token's, or " + defaultRequester + " for an admin)", offers: requesters},
			{flag: "version", usage: "the definition's `version` (default: the latest)", parse: asNumber},
			reason,
		},
		flags: func(r *request, flags *pflag.FlagSet) {
			dataFlags("context")(r, flags)
			flags.BoolVar(&r.wait, "wait", false, "wait for its end or an incident, and exit with 1 unless it completes")
			flags.DurationVar(&r.timeout, "timeout", 0, "wait, but for no longer than this")
		},
		run: start,
	}, {
		use: "list", short: "List processes, newest first",
		example: "wfmc list --state open --definition order\nwfmc list --since '2030-01-31 08:00' --json",
		params:  filter, flags: limitFlag,
		run: listing("/v1/processes", "ID DEFINITION VERSION STATE REQUESTER KEY CREATED", func(p wfmc.Process) []string {
			return []string{p.ID.String(), p.Definition, strconv.Itoa(p.Version), p.State.Short(), p.Requester, p.Key, when(p.CreatedAt)}
		}),
	}, {
		use: "show ID", short: "Show a process, and why it is waiting", offers: anyProcess,
		example: "wfmc show $ID\nwfmc show $ID --at 3",
		params:  []param{{flag: "at", usage: "as it was just after the event with this `SEQ`; needs no server", parse: asNumber}},
		run: func(ctx context.Context, r *request) error {
			id, err := uuid.Parse(r.args[0])
			if err != nil {
				return fmt.Errorf("%.100q is not a process's id; wfmc list --key finds one by its key", r.args[0])
			}
			if w := (wfmc.Waiting{}); id != ids.Root(id) && r.get(ctx, r.path("/v1/activities/{}"), &w) == nil {
				r.stderr.linef("That is activity %s of this process:", w.Activity)
				return r.show(ctx, w.ProcessID.String())
			}
			return r.show(ctx, r.args[0])
		},
	}, {
		use: "history ID", short: "List all that has happened in a process", offers: anyProcess,
		example: "wfmc history $ID",
		run: listing("/v1/processes/{}/events", "SEQ TIME ACTOR ACTIVITY EVENT", func(e audit.Event) []string {
			return []string{strconv.FormatInt(e.Seq, 10), when(e.Time), e.Actor, e.Activity, e.Describe()}
		}),
	}, {
		use: "set ID NAME=VALUE...", short: "Fix an open process's data", offers: openProcess,
		example: "wfmc set $ID amount=260.00 --reason 'a typing error'",
		params:  []param{reason},
		run: func(ctx context.Context, r *request) error {
			types, err := r.typesIn(ctx, r.args[0])
			if err == nil {
				err = r.assignAll(r.args[1:], types)
			}
			if err != nil {
				return err
			}
			r.body["context"] = r.values
			return posting("/v1/processes/{}/context", "The data of %s is changed.")(ctx, r)
		},
	}, {
		use: "timer ID TIME", short: "Move a deadline or another timer",
		long:    "Timer gives a timer a new time. wfmc show lists a process's timers with their ids.",
		example: "wfmc timer $TIMER '2030-01-31 17:00' --reason 'the customer asked'\nwfmc timer $TIMER +48h",
		params:  []param{reason},
		run: func(ctx context.Context, r *request) (err error) {
			if r.body["due"], err = asTime(r.args[1], nil); err != nil {
				return usageError{err}
			}
			return posting("/v1/timers/{}", "Timer %s is moved.")(ctx, r)
		},
	}}
}

func deploy(ctx context.Context, r *request) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, path := range r.args {
		content, err := readBounded(path)
		if err != nil {
			return err
		}
		part, _ := form.CreateFormFile("file", path) // a buffer takes all
		_, _ = part.Write(content)
	}
	_ = form.Close()
	var deployment wfmc.Deployment
	reply, err := r.send(ctx, http.MethodPost, "/v1/definitions?dialect="+url.QueryEscape(string(r.dialect)), form.FormDataContentType(), body.Bytes())
	if refused, ok := errors.AsType[*refusal](err); ok && len(refused.Problems) > 0 {
		deployment, err = wfmc.Deployment{Definitions: []wfmc.Deployed{}, Problems: refused.Problems}, errors.New("nothing was deployed")
	} else if err != nil {
		return err
	} else if err := decode(reply, &deployment); err != nil {
		return err
	}
	for _, problem := range deployment.Problems {
		r.stderr.problem(problem)
		if err == nil && problem.Severity == definition.Error {
			err = errors.New("the processes with errors were left out")
		}
	}
	if r.json {
		return errors.Join(err, r.stdout.json(deployment))
	}
	for _, d := range deployment.Definitions {
		r.stdout.linef("%s version %d is %s.", d.ID, d.Version, either(d.New, "deployed", "unchanged"))
	}
	return err
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// types returns a definition's variables. Version zero is the latest.
func (r *request) types(ctx context.Context, id string, version int) (map[string]data.Type, error) {
	var manager wfmc.Manager
	err := r.get(ctx, at("/v1/definitions/{}?version=", id)+strconv.Itoa(version), &manager)
	return manager.ContextSignature, err
}

func (r *request) typesIn(ctx context.Context, process string) (map[string]data.Type, error) {
	var p wfmc.Process
	if err := r.get(ctx, at("/v1/processes/{}", process), &p); err != nil {
		return nil, err
	}
	return r.types(ctx, p.Definition, p.Version)
}

func start(ctx context.Context, r *request) error {
	version, _ := r.body["version"].(int)
	types, err := r.types(ctx, r.args[0], version)
	if err == nil {
		err = r.assignAll(r.set, types)
	}
	if err == nil && r.body["requester"] == nil {
		r.body["requester"], err = r.ownRequester(ctx)
	}
	if err != nil {
		return err
	}
	r.body["definition"], r.body["context"] = r.args[0], r.values
	var p wfmc.Process
	if err := r.do(ctx, http.MethodPost, "/v1/processes", r.body, &p); err != nil {
		return err
	}
	if p.State.Closed() && p.State != lifecycle.Completed {
		r.stderr.linef("The process with this key is %s.", p.State.Short())
	}
	if !r.wait && r.timeout <= 0 {
		return r.answer(p, "%s", p.ID)
	}
	r.stderr.linef("Waiting for %s.", p.ID)
	outcome := r.await(ctx, p)
	return cmp.Or(r.show(ctx, p.ID.String()), outcome)
}

// ownRequester registers the default one for an admin, which leaves its webhook as it is.
func (r *request) ownRequester(ctx context.Context) (string, error) {
	var me wfmc.Token
	if err := r.get(ctx, "/v1/me", &me); err != nil || me.Role != wfmc.RoleAdmin {
		return me.Requester, err
	}
	return defaultRequester, r.do(ctx, http.MethodPut, "/v1/requesters/"+defaultRequester, fields{}, new(struct{}))
}

// await returns nil once the process has completed. The server's wait outlasts
// an incident, so it is kept short.
func (r *request) await(ctx context.Context, p wfmc.Process) error {
	path := at("/v1/processes/{}", p.ID.String())
	for end := time.Now().Add(r.timeout); !p.State.Closed(); {
		var waiting wfmc.List[wfmc.Waiting]
		if err := r.get(ctx, path+"/waiting", &waiting); err != nil {
			return err
		}
		if slices.ContainsFunc(waiting.Items, func(w wfmc.Waiting) bool { return w.Incident != "" }) {
			return errors.New("the process has an incident, and stays open")
		}
		wait := time.Second
		if r.timeout > 0 {
			if wait = min(wait, time.Until(end).Round(time.Millisecond)); wait <= 0 {
				return fmt.Errorf("the process is still open after %s", r.timeout)
			}
		}
		if err := r.get(ctx, path+"?wait="+wait.String(), &p); err != nil {
			return err
		}
	}
	if p.State != lifecycle.Completed {
		return fmt.Errorf("the process was %s", p.State.Short())
	}
	return nil
}

func (r *request) show(ctx context.Context, id string) error {
	var p wfmc.Process
	var waiting wfmc.List[wfmc.Waiting]
	var err error
	path := at("/v1/processes/{}", id)
	seq, past := r.body["at"].(int)
	if past {
		err = r.get(ctx, path+"?at="+strconv.Itoa(seq), &p)
	} else if err = r.get(ctx, path, &p); err == nil {
		err = r.get(ctx, path+"/waiting", &waiting)
	}
	if err != nil {
		return err
	}
	if r.json {
		return r.stdout.json(struct {
			wfmc.Process
			Waiting []wfmc.Waiting `json:"waiting,omitzero"`
		}{p, waiting.Items})
	}
	r.stdout.facts([][]string{
		{"Process", p.ID.String()},
		{"As of", either(past, "event "+strconv.Itoa(seq), "")},
		{"Definition", fmt.Sprintf("%s, version %d", p.Definition, p.Version)},
		{"State", fmt.Sprintf("%s since %s", p.State, when(p.ChangedAt))},
		{"Requester", p.Requester},
		{"Key", p.Key},
		{"Parent", either(p.ParentID == uuid.Nil, "", p.ParentID.String())},
		{"Created", when(p.CreatedAt)},
		{"Data", either(p.Erased, "erased", "")},
	})
	r.stdout.section("Data", valueRows(p.Context))
	r.stdout.section("Result", valueRows(p.Result))
	var rows [][]string
	for _, w := range waiting.Items {
		rows = append(rows, []string{either(w.ActivityID == uuid.Nil, "", w.ActivityID.String()), label(w.Activity, w.Name) + ": " + w.Why})
		for _, alarm := range w.Alarms {
			alarm.Due = alarm.Due.Local()
			rows = append(rows, []string{alarm.ID.String(), "  " + alarm.String()})
		}
	}
	r.stdout.section("Waiting", rows)
	if past {
		for _, a := range p.Activities {
			rows = append(rows, []string{a.ID.String(), a.Activity, a.State.Short()})
		}
		r.stdout.section("Activities", rows)
	}
	return nil
}

func valueRows(values data.Values) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		rows = append(rows, []string{name, values[name].String()})
	}
	return rows
}

// facts prints names and values, leaving out those that are empty.
func (p printer) facts(rows [][]string) {
	p.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func (p printer) section(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.linef("")
	p.linef("%s", title)
	for i, row := range rows {
		rows[i] = append([]string{""}, row...)
	}
	p.table(rows)
}
