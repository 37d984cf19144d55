package integration

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/scenario"
	"github.com/wfmc-go/engine/wfmc"
)

func TestScenariosShowTheSameOnPostgreSQL(t *testing.T) {
	t.Parallel()
	for _, path := range must(filepath.Glob("../process/testdata/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s, stage := must(scenario.Load(path)), &staged{}
			stage.world = newWorld(t, "process unused; route r", func(c *wfmc.Config) {
				c.Now = func() time.Time { return scenario.Epoch.Add(time.Duration(stage.passed.Load())) }
			})
			must(stage.Deploy(stage.ctx, "scenario.xpdl", s.XPDL))
			got, err := s.Run(stage)
			if err != nil || got != s.Text {
				t.Fatalf("error: %v; the engine shows:\n%s", err, got)
			}
		})
	}
}

// staged is the engine as a scenario sees it, on a clock that only it moves.
type staged struct {
	*world
	passed   atomic.Int64
	patience time.Time
}

func (s *staged) Histories() (all [][]audit.Event) {
	for _, p := range must(s.Processes(s.ctx, wfmc.Filter{}, wfmc.Page{})).Items {
		all = append(all, s.history(p.ID))
	}
	return all
}

func (s *staged) Pause() bool { return (<-time.After(10 * time.Millisecond)).Before(s.patience) }

func (s *staged) Do(c scenario.Command) error {
	s.patience = time.Now().Add(20 * time.Second)
	ctx, user := s.ctx, wfmc.Resource{Name: c.Word, Roles: c.Roles}
	request := wfmc.Request{Definition: c.Name, Requester: "erp", Key: scenario.Key, Context: c.Values}
	switch c.Verb {
	case "create":
		return errOf(s.Create(ctx, request))
	case "start":
		return errOf(s.Start(ctx, request))
	case "begin":
		return s.StartCreated(ctx, c.ID, admin)
	case "wait":
		s.passed.Add(int64(must(time.ParseDuration(c.Name))))
		return nil
	case "message":
		return errOf(s.SendMessage(ctx, wfmc.Message{Name: c.Name, Key: scenario.Key, ID: c.Word, Requester: "erp", Data: c.Values}))
	case "signal":
		return errOf(s.Signal(ctx, wfmc.Signal{Name: c.Name, Requester: "erp", Data: c.Values}))
	case "complete":
		if c.Word != "" {
			return s.CompleteAs(ctx, c.ID, c.Values, user)
		}
		return s.Complete(ctx, c.ID, c.Values, wfmc.By{})
	case "set":
		return s.SetContext(ctx, c.ID, c.Values, admin)
	case "fail":
		return s.Fail(ctx, c.ID, c.Word, "it failed", wfmc.By{})
	case "suspend":
		return s.Suspend(ctx, c.ID, admin)
	case "resume":
		return s.Resume(ctx, c.ID, admin)
	case "terminate":
		return s.Terminate(ctx, c.ID, admin)
	case "abort":
		return s.Abort(ctx, c.ID, admin)
	case "retry":
		return s.Retry(ctx, c.ID, admin)
	case "skip":
		return s.Skip(ctx, c.ID, c.Word, admin)
	case "accept":
		return s.Accept(ctx, c.ID, user)
	case "release":
		return s.Release(ctx, c.ID, c.Word, admin)
	case "reassign":
		return s.Reassign(ctx, c.ID, c.Word, admin)
	}
	return fmt.Errorf("there is no command %q", c.Verb)
}
