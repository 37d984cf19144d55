package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/wfmc"
)

// call declares a command that talks to a server, or a group of them.
type call struct {
	// use names the arguments, and so says how many there are: [OPTIONAL], MANY...
	use, short, long, example string
	// offers completes the arguments.
	offers source
	params []param
	// flags declares those that are not fields of the request.
	flags func(*request, *pflag.FlagSet)
	run   func(context.Context, *request) error
	calls []call
	// serverless says that run needs no server, and finds its own way.
	serverless bool
}

// request is one use of a call.
type request struct {
	*app
	*client
	args []string
	// body holds the params that were given.
	body fields

	url                                            string
	json, wait, yes, all, dryRun, freeKeys, direct bool
	limit                                          int
	timeout                                        time.Duration
	set                                            []string
	values                                         data.Values
	dialect                                        dialect
	newest                                         bool
	output                                         string
	zone                                           *time.Location
}

// param is a flag that sets a field of the request.
type param struct {
	flag, usage string
	// field defaults to the flag's name.
	field string
	// parse is given the field's value so far. By default the field is the text.
	parse  func(text string, old any) (any, error)
	offers source
	// files leaves completion to the shell.
	files bool
}

var reason = param{flag: "reason", usage: "why, as `text` for the history"}

func asFilterTime(text string, _ any) (any, error) { return filterTime(text, time.Local) }

// asTime is for a time that may well lie ahead, so a span needs its sign.
func asTime(text string, _ any) (any, error) {
	if _, err := api.ParseSpan(text); err == nil {
		return nil, fmt.Errorf("write +%s to count from now", text)
	}
	return filterTime(text, time.Local)
}

func asNumber(text string, _ any) (any, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return nil, errors.New("give a whole number from 1")
	}
	return n, nil
}

func asDuration(text string, _ any) (any, error) {
	_, err := time.ParseDuration(text)
	return text, err
}

func asList(text string, old any) (any, error) {
	list, _ := old.([]string)
	return append(list, text), nil
}

func (p param) declare(r *request, cmd *cobra.Command) {
	field := cmp.Or(p.field, p.flag)
	cmd.Flags().Func(p.flag, p.usage, func(text string) (err error) {
		switch {
		case text == "":
			// A shell variable that is unset must not widen a filter.
			return errors.New("it is empty")
		case p.parse != nil:
			r.body[field], err = p.parse(text, r.body[field])
		case r.body[field] != nil:
			return errors.New("it is given twice")
		default:
			r.body[field] = text
		}
		return err
	})
	if !p.files {
		_ = cmd.RegisterFlagCompletionFunc(p.flag, p.offers.complete(r)) // the flag is there
	}
}

func (a *app) commands(calls []call) (commands []*cobra.Command) {
	for _, c := range calls {
		cmd := &cobra.Command{Use: c.use, Short: c.short, Long: c.long, Example: "  " + strings.ReplaceAll(c.example, "\n", "\n  "), Args: c.checkArgs}
		commands = append(commands, cmd)
		if c.calls != nil {
			cmd.Args, cmd.Example = cobra.NoArgs, ""
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			for _, sub := range a.commands(c.calls) {
				cmd.AddCommand(sub)
				cmd.Example = strings.TrimPrefix(cmd.Example+"\n"+sub.Example, "\n")
			}
			continue
		}
		r := &request{app: a, body: fields{}, values: data.Values{}}
		cmd.Flags().StringVar(&r.url, "url", "", "the server's `URL` (default: $WFMC_URL, else "+either(c.serverless, "none is used)", "the one that serve recorded)"))
		cmd.Flags().BoolVar(&r.json, "json", false, "print JSON")
		for _, p := range c.params {
			p.declare(r, cmd)
		}
		if c.flags != nil {
			c.flags(r, cmd.Flags())
		}
		if !strings.Contains(c.use, "FILE") {
			cmd.ValidArgsFunction = c.offers.complete(r)
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if r.args = args; r.direct || c.serverless {
				return c.run(cmd.Context(), r)
			}
			err := r.onServer(cmd.Context(), c.run)
			// The past is the auditors', who need no server.
			if errors.Is(err, errNoServer) && r.body["at"] != nil {
				return r.onDatabase(cmd.Context(), c.run)
			}
			return err
		}
	}
	return commands
}

func (c call) checkArgs(_ *cobra.Command, args []string) error {
	names := strings.Fields(c.use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > len(names) && !strings.Contains(c.use, "..."):
		return fmt.Errorf("%q is one argument too many", args[len(names)])
	case slices.Contains(args, ""):
		return errors.New("an argument is empty")
	}
	return nil
}

// source is where completions come from: a field of a list's items, or words.
type source struct {
	path, field string
	words       []string
}

var (
	anyProcess  = source{path: "/v1/processes", field: "id"}
	openProcess = source{path: "/v1/processes?state=open", field: "id"}
	definitions = source{path: "/v1/definitions", field: "id"}
	requesters  = source{path: "/v1/requesters", field: "name"}
	states      = source{words: []string{"open", "closed", "not_started", "running", "suspended", "completed", "terminated", "aborted"}}
)

func (s source) complete(r *request) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		words := slices.Clone(s.words)
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		var list wfmc.List[data.Value]
		if c, err := r.connect(r.url); s.path != "" && err == nil && c.get(ctx, s.path, &list) == nil {
			for _, item := range list.Items {
				// Some shells evaluate what they are offered.
				if word, _ := item.Member(s.field).Text(); word == escape(word) && !strings.ContainsAny(word, "$`\\\"'();&|<>") {
					words = append(words, word)
				}
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// path fills in the first argument.
func (r *request) path(pattern string) string {
	if len(r.args) == 0 {
		return pattern
	}
	return at(pattern, r.args[0])
}

// doubtFilter keeps a misspelt definition from passing for one that has no processes.
func (r *request) doubtFilter(ctx context.Context) {
	if id, ok := r.body["definition"].(string); ok {
		err := r.get(ctx, at("/v1/definitions/{}", id), new(struct{}))
		if refused, ok := errors.AsType[*refusal](err); ok && refused.Status == http.StatusNotFound {
			r.stderr.linef("No definition %q is deployed, so nothing matches.", id)
		}
	}
}

// take removes a param that is not for the server as it stands.
func (r *request) take(field string) string {
	text, _ := r.body[field].(string)
	delete(r.body, field)
	return text
}

func (r *request) query() url.Values {
	query := url.Values{}
	for name, value := range r.body {
		query.Set(name, fmt.Sprint(value))
	}
	return query
}

// answer prints v as JSON if that was asked for, and else a line.
func (r *request) answer(v any, format string, args ...any) error {
	if r.json {
		return r.stdout.json(v)
	}
	r.stdout.linef(format, args...)
	return nil
}

// posting sends the params, and says what became of the first argument.
func posting(path, done string) func(context.Context, *request) error {
	return func(ctx context.Context, r *request) error {
		reply := json.RawMessage("{}")
		if err := r.do(ctx, http.MethodPost, r.path(path), r.body, &reply); err != nil {
			return err
		}
		return r.answer(reply, done, r.args[0])
	}
}

func limitFlag(r *request, flags *pflag.FlagSet) {
	flags.IntVar(&r.limit, "limit", 100, "list at most this many; 0 lists all")
}

// listing prints a table of the items that the params select.
func listing[T any](path, heads string, row func(T) []string) func(context.Context, *request) error {
	return func(ctx context.Context, r *request) error {
		if r.limit < 0 {
			return usagef("--limit is negative")
		}
		all := wfmc.List[T]{Items: []T{}}
		for query := r.query(); ; query.Set("after", all.Next) {
			if r.limit > 0 {
				query.Set("limit", strconv.Itoa(min(r.limit-len(all.Items), 1000)))
			}
			var page wfmc.List[T]
			if err := r.get(ctx, r.path(path)+"?"+query.Encode(), &page); err != nil {
				return err
			}
			all.Items, all.Next = append(all.Items, page.Items...), page.Next
			if all.Next == "" || r.limit > 0 && len(all.Items) >= r.limit {
				break
			}
		}
		if r.json {
			return r.stdout.json(all)
		}
		rows := [][]string{strings.Fields(heads)}
		for _, item := range all.Items {
			rows = append(rows, row(item))
		}
		if r.stdout.table(rows); all.Next != "" {
			r.stderr.linef("These are the first %d; --limit 0 lists all.", len(all.Items))
		}
		return nil
	}
}

// dataFlags declares the two ways to give values.
func dataFlags(object string) func(*request, *pflag.FlagSet) {
	return func(r *request, flags *pflag.FlagSet) {
		flags.StringArrayVar(&r.set, "set", nil, "give a value, as `NAME=VALUE`")
		flags.Func(object, "give values as a `JSON` object", func(text string) error {
			v, err := data.Parse([]byte(text))
			members, ok := v.Members()
			if err == nil && !ok {
				err = errors.New(`give an object, such as {"approved":true}`)
			}
			for name, value := range members {
				r.values[name] = value
			}
			return err
		})
	}
}

// assignAll reads NAME=VALUE into r.values, by the types.
func (r *request) assignAll(assignments []string, types map[string]data.Type) error {
	for _, assignment := range assignments {
		if err := assignTyped(r.values, func(name string) data.Type { return types[name] }, assignment); err != nil {
			return usageError{err}
		}
	}
	return nil
}
