package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
	"github.com/wfmc-go/engine/wfmc"
)

// terminal asks a person for results.
type terminal struct {
	in  *bufio.Scanner
	out printer
}

// terminal returns nil unless standard input is one.
func (a *app) terminal() *terminal {
	if f, ok := a.stdin.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return nil
	}
	return &terminal{in: bufio.NewScanner(a.stdin), out: a.stderr}
}

// askResult asks for a step's outputs. A step that declares none may set any
// variable, so it is asked for those that decide the way on, and then for others.
func (t *terminal) askResult(ctx context.Context, q dryrun.Question, w wfmc.Waiting) (data.Values, error) {
	t.out.linef("")
	t.out.linef("%s waits for %s. Enter alone leaves a value as it is.", label(w.Activity, w.Name), w.Why)
	if len(w.Inputs) > 0 {
		t.out.linef("  given %s", w.Inputs.Brief())
	}
	result, fields := data.Values{}, w.Outputs
	if len(fields) == 0 && q.Last() {
		fields = deciding(q)
	}
	for _, field := range fields {
		err := t.ask(ctx, fmt.Sprintf("%s (%s)", field.Name, field.Type), func(text string) error {
			if text == "" {
				return nil
			}
			v, err := field.Type.Parse(text)
			if err == nil {
				result[field.Name] = v
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(w.Outputs) == 0 && len(q.Activity.Steps) > 0 {
		if err := t.askOthers(ctx, q.Process, result); err != nil {
			return nil, err
		}
	}
	if choices := q.Choices(); len(choices) > 0 {
		return result, t.askChoice(ctx, choices, result)
	}
	return result, nil
}

func (t *terminal) askOthers(ctx context.Context, p *definition.Process, result data.Values) (err error) {
	for done := false; !done && err == nil; {
		err = t.ask(ctx, "NAME=VALUE, or Enter to complete", func(text string) error {
			if done = text == ""; done {
				return nil
			}
			return assign(result, p, text)
		})
	}
	return err
}

func (t *terminal) askChoice(ctx context.Context, choices []*definition.Transition, result data.Values) error {
	for i, choice := range choices {
		t.out.linef("  %d) %s", i+1, cmp.Or(choice.Name, choice.Target.Name, choice.To))
	}
	return t.ask(ctx, "which way", func(text string) error {
		if text == "" {
			return errors.New("give a number or a name")
		}
		if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(choices) {
			text = choices[n-1].ID
		}
		result[process.ChoiceName] = data.Text(text)
		return nil
	})
}

// confirm returns nil if the person agrees to a deed that cannot be undone.
func (t *terminal) confirm(ctx context.Context, deed string) error {
	agreed := false
	err := t.ask(ctx, "Really "+deed+"? This cannot be undone [y/N]", func(text string) error {
		agreed = strings.EqualFold(text, "y") || strings.EqualFold(text, "yes")
		return nil
	})
	if err != nil || !agreed {
		return errors.New("nothing was changed")
	}
	return nil
}

// ask repeats a prompt until take accepts the line.
func (t *terminal) ask(ctx context.Context, prompt string, take func(text string) error) error {
	for {
		t.out.printf("  %s: ", prompt)
		// A read from a terminal cannot be cancelled, so it is left behind.
		scanned := make(chan bool, 1)
		go func() { scanned <- t.in.Scan() }()
		select {
		case <-ctx.Done():
			t.out.linef("")
			return ctx.Err()
		case ok := <-scanned:
			if !ok {
				t.out.linef("")
				return cmp.Or(t.in.Err(), errors.New("the input ended before the process did"))
			}
		}
		err := take(strings.TrimSpace(t.in.Text()))
		if err == nil {
			return nil
		}
		t.out.linef("  refused: %v", err)
	}
}

// deciding returns the variables that conditions read after an activity, up to
// the next work.
func deciding(q dryrun.Question) []definition.Field {
	var fields []definition.Field
	seen := map[*definition.Activity]bool{}
	for queue := []*definition.Activity{q.Activity}; len(queue) > 0; queue = queue[1:] {
		for _, tr := range queue[0].Outgoing {
			if len(tr.Target.Steps) == 0 && !seen[tr.Target] {
				queue, seen[tr.Target] = append(queue, tr.Target), true
			}
			if tr.Condition == nil {
				continue
			}
			for _, name := range tr.Condition.Names() {
				if !slices.ContainsFunc(fields, func(f definition.Field) bool { return f.Name == name }) {
					fields = append(fields, definition.Field{Name: name, Type: typeOf(q.Process, name)})
				}
			}
		}
	}
	return fields
}
