// Package wfmctest lets you test your definitions on the engine's own kernel,
// with no database, with stubs for applications and a clock that you move.
//
// Nothing runs in the background: when a call returns, all that follows from it
// has happened. Refusals are the errors of package wfmc. An [Engine] is for one
// goroutine, so each test loads its own.
package wfmctest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/formats"
	"github.com/wfmc-go/engine/definition/xpdl"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/process/dryrun"
	"github.com/wfmc-go/engine/wfmc"
)

// Engine runs processes in memory.
type Engine struct {
	library *dryrun.Library
	world   *dryrun.World
	stubs   map[string]stub
}

type stub struct {
	run   activity.Handler
	retry activity.RetryPolicy
}

// Load reads XPDL and rule files together. A process that cannot run says why when it is started.
func Load(paths ...string) (*Engine, error) {
	var files []definition.File
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, definition.File{Name: path, Content: content})
	}
	packages := formats.Read(files, xpdl.Options{})
	for _, pkg := range packages {
		if !pkg.Read {
			return nil, wfmc.ErrInvalidDefinition.Errorf("%v", pkg.Problems)
		}
	}
	e := &Engine{library: dryrun.NewLibrary(packages), stubs: map[string]stub{}}
	e.world = dryrun.NewWorld(e.library)
	e.world.Work = e.work
	return e, nil
}

// Handle is [wfmc.Handle] for a test. Of the options only Retry counts, and its
// delays pass on the engine's clock. An application with no handler waits for
// [Process.Complete] or [Process.Fail], or for the next call after it gets one.
func Handle[In, Out any](e *Engine, application string, f func(context.Context, In) (Out, error), options *wfmc.HandlerOptions) {
	s := stub{run: activity.Typed(f)}
	if options != nil {
		s.retry = options.Retry
	}
	e.stubs[application] = s
	e.world.Reoffer()
}

func (e *Engine) work(x dryrun.Waiter) error {
	application := x.Wait().Name
	s, bound := e.stubs[application]
	if !bound {
		return nil
	}
	if err := e.world.Apply(x.In, process.Claim{ID: x.ID(), Application: application, Retry: s.retry, Node: "test"}, process.By{}); err != nil {
		return err
	}
	work := x.Work()
	result, err := s.run(activity.NewContext(context.Background(), &work), work)
	if !x.Attempting(work.Attempt) || x.State.Closed() {
		return nil // the handler itself has ended its activity
	}
	if err == nil {
		if err = e.world.Apply(x.In, process.Complete{ID: x.ID(), Attempt: work.Attempt, Result: result}, process.By{}); wfmc.ErrorCode(err) == "" {
			return err
		}
		err = activity.Permanent(err)
	}
	return e.world.Apply(x.In, process.Fail{ID: x.ID(), Attempt: work.Attempt, Failure: activity.FailureOf(err)}, process.By{})
}

// Start starts a process. It uses the request's Definition, Key and Context.
func (e *Engine) Start(request wfmc.Request) (*Process, error) {
	p, err := e.library.Callee(nil, &definition.Step{Name: request.Definition})
	if err != nil {
		return nil, fmt.Errorf("process %q: %w", request.Definition, err)
	}
	values, err := valuesOf(request.Context)
	if err != nil {
		return nil, err
	}
	in, err := e.world.Start(process.Create{Definition: p, Requester: cmp.Or(request.Requester, "test"), Key: request.Key, Context: values}, "")
	if err != nil {
		return nil, err
	}
	return &Process{e, in}, e.world.Settle()
}

// Processes returns the root processes of a definition, oldest first. It finds
// those that a message, a signal or an asynchronous sub-flow started.
func (e *Engine) Processes(definition string) (found []*Process) {
	for _, in := range e.world.Instances() {
		if in.Tree.Root().Definition().ID == definition {
			found = append(found, &Process{e, in})
		}
	}
	return found
}

// SendMessage sends a message, which is kept until a process waits for its name and key.
func (e *Engine) SendMessage(name, key string, payload any) error {
	values, err := valuesOf(payload)
	if err != nil {
		return err
	}
	return e.settled(e.world.Send(name, key, values))
}

// Signal reaches every process that waits for it now.
func (e *Engine) Signal(name string, payload any) error {
	values, err := valuesOf(payload)
	if err != nil {
		return err
	}
	return e.settled(e.world.Signal(name, values))
}

// Now returns the engine's time, which starts on 1 January 2030 in UTC.
func (e *Engine) Now() time.Time { return e.world.Now() }

// Advance moves the clock on. Timers and retries happen in order, each at its own time.
func (e *Engine) Advance(d time.Duration) error {
	if d < 0 {
		return wfmc.ErrInvalidData.Errorf("the clock cannot go back by %s", -d)
	}
	return e.world.Advance(d)
}

func (e *Engine) settled(err error) error {
	if err != nil {
		return err
	}
	return e.world.Settle()
}

func valuesOf(v any) (data.Values, error) {
	values, err := data.ValuesOf(v)
	if err != nil {
		return nil, wfmc.ErrInvalidData.Errorf("%w", err)
	}
	return values, nil
}
