package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process/dryrun"
)

// planFlags are the flags that simulate and run share.
type planFlags struct {
	dialect dialect
	process string
	set     []string
	answers []scripted
	json    bool
}

// scripted is one --result or --fail. They share a list, so that together they
// serve an activity's passes in the order in which they were typed.
type scripted struct {
	activity string
	answer   dryrun.Answer
}

func (f *planFlags) addFlags(flags *pflag.FlagSet) {
	f.dialect.addFlag(flags)
	flags.StringVar(&f.process, "process", "", "the `ID` of the process to start (default: the only one that no other calls)")
	flags.StringArrayVar(&f.set, "set", nil, "start with a variable set, as `NAME=VALUE`")
	flags.Func("result", "answer an activity's next pass, as `ACTIVITY=JSON`; the last answer repeats", f.addResult)
	flags.Func("fail", "raise an exception on an activity's next pass, as `ACTIVITY=EXCEPTION`", f.addFailure)
	flags.BoolVar(&f.json, "json", false, "print the outcome as JSON")
}

func (f *planFlags) addResult(text string) error {
	name, object, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New(`write ACTIVITY=JSON, such as 'review={"approved":true}'`)
	}
	v, err := data.Parse([]byte(object))
	if err != nil {
		return err
	}
	result := v.AsResult()
	f.answers = append(f.answers, scripted{name, dryrun.Answer{Result: result}})
	return nil
}

func (f *planFlags) addFailure(text string) error {
	name, exception, _ := strings.Cut(text, "=")
	if exception == "" {
		return errors.New("write ACTIVITY=EXCEPTION, such as reserve=OutOfStock")
	}
	failure := &activity.Failure{Exception: exception, Message: "raised by --fail"}
	f.answers = append(f.answers, scripted{name, dryrun.Answer{Failure: failure}})
	return nil
}

// plan reads the files and holds the flags against them.
func (a *app) plan(f *planFlags, paths []string) ([]definition.File, dryrun.Plan, error) {
	files, packages := f.dialect.read(paths)
	root, err := a.pick(packages, f.process)
	if err != nil {
		return nil, dryrun.Plan{}, err
	}
	plan := dryrun.Plan{Process: root, Library: dryrun.NewLibrary(packages), Context: data.Values{}}
	for _, assignment := range f.set {
		if err := assign(plan.Context, root, assignment); err != nil {
			return nil, dryrun.Plan{}, usagef("--set: %w", err)
		}
	}
	plan.Context = dryrun.AsTested(root, plan.Context)
	plan.Script = dryrun.NewScript(plan.Library.Reachable(root))
	for _, s := range f.answers {
		if err := plan.Script.Add(s.activity, s.answer); err != nil {
			return nil, dryrun.Plan{}, usageError{err}
		}
	}
	return files, plan, nil
}

// pick returns the process to start: the one named, else the only one that can
// run, else the only one that no other calls.
func (a *app) pick(packages []*definition.Package, id string) (*definition.Process, error) {
	if slices.ContainsFunc(packages, func(pkg *definition.Package) bool { return !pkg.Read }) {
		a.printErrors(packages, func(pkg *definition.Package, _ definition.Problem) bool { return !pkg.Read })
		return nil, errReported
	}
	var all, runnable []*definition.Process
	called := map[string]bool{}
	for _, pkg := range packages {
		for _, p := range pkg.Processes {
			all = append(all, p)
			if pkg.Runnable(p) && (id == "" || id == p.ID) {
				runnable = append(runnable, p)
			}
			for _, a := range p.AllActivities() {
				for _, call := range a.Calls() {
					called[call.Name] = called[call.Name] || call.Name != p.ID
				}
			}
		}
	}
	uncalled := slices.DeleteFunc(slices.Clone(runnable), func(p *definition.Process) bool { return called[p.ID] })
	switch {
	case len(runnable) == 1:
		return runnable[0], nil
	case len(runnable) > 1 && id != "":
		return nil, usagef("%d of the files define process %q; give only one of them", len(runnable), id)
	case len(uncalled) == 1:
		return uncalled[0], nil
	case len(runnable) > 1:
		return nil, usagef("say which process, with --process:%s", listed(runnable))
	case id != "" && !slices.ContainsFunc(all, func(p *definition.Process) bool { return p.ID == id }):
		return nil, usagef("there is no process %q; the files have:%s", id, listed(all))
	}
	a.printErrors(packages, func(_ *definition.Package, problem definition.Problem) bool {
		return id == "" || problem.Process == "" || problem.Process == id
	})
	if id != "" {
		return nil, fmt.Errorf("process %q cannot run", id)
	}
	return nil, errors.New("the files have no process that can run")
}

func (a *app) printErrors(packages []*definition.Package, concerns func(*definition.Package, definition.Problem) bool) {
	for _, pkg := range packages {
		for _, problem := range pkg.Problems {
			if problem.Severity == definition.Error && concerns(pkg, problem) {
				a.stderr.problem(problem)
			}
		}
	}
}

func listed(processes []*definition.Process) string {
	var list strings.Builder
	for _, p := range processes {
		list.WriteString("\n" + escape(label(p.ID, p.Name)))
	}
	return list.String()
}

// assign reads NAME=VALUE by the variable's type. A name that nothing declares
// has no type; whether it may be set is for the kernel to say.
func assign(values data.Values, p *definition.Process, assignment string) error {
	return assignTyped(values, func(name string) data.Type { return typeOf(p, name) }, assignment)
}

func assignTyped(values data.Values, typeOf func(name string) data.Type, assignment string) error {
	name, text, ok := strings.Cut(assignment, "=")
	if name = strings.TrimSpace(name); !ok || name == "" || data.CheckText(name) != nil {
		return fmt.Errorf("write NAME=VALUE, not %q", assignment)
	}
	v, err := typeOf(name).Parse(text)
	if err != nil {
		return fmt.Errorf("variable %q: %w", name, err)
	}
	values[name] = v
	return nil
}

func typeOf(p *definition.Process, variable string) data.Type {
	if field := p.Field(variable); field != nil {
		return field.Type
	}
	return data.Type{}
}
