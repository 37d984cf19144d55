package wfmctest_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
	"github.com/wfmc-go/engine/wfmc/wfmctest"
)

type values = map[string]any

// story is a run of an unchanged file, as its producer's own tests or texts state it.
type story struct {
	*wfmctest.Process
	t      *testing.T
	engine *wfmctest.Engine
}

// begin starts a process, with the named applications done at once.
func begin(t *testing.T, file, id string, initial values, automatic ...string) story {
	t.Helper()
	engine, err := wfmctest.Load("../../../shared/corpus/xpdl/" + file)
	if errors.Is(err, os.ErrNotExist) && os.Getenv("CI") != "true" {
		t.Skipf("the corpus file %s is absent", file)
	}
	s := story{t: t, engine: engine}
	s.ok(err)
	for _, name := range automatic {
		wfmctest.Handle(engine, name, func(context.Context, values) (values, error) { return nil, nil }, nil)
	}
	s.Process, err = engine.Start(wfmc.Request{Definition: id, Context: initial})
	s.ok(err)
	return s
}

func (s story) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s story) do(activity string, result values) { s.t.Helper(); s.ok(s.Complete(activity, result)) }

func (s story) is(what string, got []string, want string) {
	s.t.Helper()
	if strings.Join(got, " ") != want {
		s.t.Fatalf("%s %q, want %q; incidents %v", what, got, want, s.Incidents())
	}
}

func (s story) waits(open string) { s.t.Helper(); s.is("open", s.Open(), open) }

func (s story) ended(trace string) {
	s.t.Helper()
	s.is("trace", s.Trace(), trace)
	s.is("state", []string{string(s.State())}, string(lifecycle.Completed))
}

func (s story) has(name, want string) {
	s.t.Helper()
	s.is(name, []string{s.Data()[name].String()}, want)
}

func TestPublication(t *testing.T) {
	t.Parallel()
	for file, trace := range map[string]string{
		"publication-1.0.xpdl": "start" + strings.Repeat(" prepare tech1 tech2 review", 2) + " final rfinal publish",
		"publication-2.1.xpdl": "start" + strings.Repeat(" prepare review0 tech1 tech2 review1 review review2", 2) + " final rfinal rfinal1 publish finish",
	} {
		s, none := begin(t, "zope-shoobx/"+file, "Publication", values{"author": "bob"}, "publish"), []string{}
		for _, changes := range [][2][]string{{{"a change"}, none}, {none, {"an edit"}}} {
			s.do("prepare", nil)
			s.do("tech1", values{"publish": true, "tech_changes": changes[0]})
			s.do("tech2", values{"publish": true, "tech_changes": changes[0]})
			s.do("review", values{"publish": true, "tech_changes": changes[0], "ed_changes": changes[1]})
		}
		s.do("final", nil)
		s.do("rfinal", values{"ed_changes": none})
		s.ended(trace)
		s.has("publish", "true")
	}
}

func TestSubflows(t *testing.T) {
	t.Parallel()
	s := begin(t, "zope-shoobx/subflow.xpdl", "mainflow", nil, "output")
	s.waits("mainflow_run_subflow subflow_run_innerflow innerflow_first")
	s.do("innerflow_first", values{"result": "inner"})
	inputs, err := s.Inputs("subflow_second")
	s.ok(err)
	s.is("message", []string{inputs["message"].String()}, `"Hello Parameter"`)
	s.do("subflow_second", values{"result": "completed"})
	s.do("innerflow_first", values{"result": "inner"})
	s.is("starts", slices.DeleteFunc(s.Trace(), func(id string) bool { return !strings.HasSuffix(id, "_start") }),
		"mainflow_start subflow_start innerflow_start innerflow_start")
	s.has("subflow_result", `"completed"`)
	if _, leaked := s.Data()["value"]; leaked || s.State() != lifecycle.Completed {
		t.Errorf("%s with %v", s.State(), s.Data())
	}
}

func TestZopeDeadline(t *testing.T) {
	t.Parallel()
	late := begin(t, "zope-shoobx/deadline.xpdl", "deadline", nil)
	late.ok(late.engine.Advance(3 * time.Second))
	late.waits("exception")
	late.do("exception", nil)
	late.do("step3", nil)
	late.ended("start exception step3 finish")

	prompt := begin(t, "zope-shoobx/deadline.xpdl", "deadline", nil)
	prompt.ok(prompt.engine.Advance(2999 * time.Millisecond))
	for _, id := range []string{"step1", "step2", "step3"} {
		prompt.do(id, nil)
	}
	prompt.ended("start step1 step2 step3 finish")
}

func TestBonita(t *testing.T) {
	t.Parallel()
	bonita := func(id string, initial values) story {
		return begin(t, "bonita/"+id+".xpdl", id, initial, "org.ow2.bonita.hook.DefaultTestHook")
	}
	bonita("testTransitionCondition", nil).ended("initial a b d")
	bonita("testTransitionCondition", values{"str1": "modified value"}).ended("initial a c d")

	s := bonita("arbitraryCycle", nil)
	s.do("a4", values{"cont": "0"})
	s.do("a5", values{"cont2": "0"})
	s.ended("init a1 a3 a2 a4 a1 a3 a2 a6 a5 a3 a2 a6 BonitaEnd")

	s = bonita("simpleCycleProEd", nil)
	s.do("a4", nil)
	s.ok(s.Set(values{"cont": "0"}))
	s.do("a4", nil)
	s.ended("init a1 a4 a2 a1 a4 a2 BonitaEnd")

	s = bonita("joinXorCancel", nil)
	s.waits("r2 r1")
	s.do("r1", nil)
	s.ended("r1 end")
}

func TestSharkDeadlines(t *testing.T) {
	t.Parallel()
	shark := func(id string) story { return begin(t, "shark/deadlineexamples.xpdl", id, nil) }
	after := func(s story, seconds int, want string) {
		t.Helper()
		before := strings.Join(s.Open(), " ")
		s.ok(s.engine.Advance(time.Duration(seconds)*time.Second - time.Millisecond))
		s.waits(before)
		s.ok(s.engine.Advance(time.Millisecond))
		s.waits(want)
	}
	s := shark("simple_sync_deadline")
	after(s, 3600, "do_something")
	s.ok(s.Claim("do_something", "user1", "somerole"))
	after(s, 15, "timeout")

	s = shark("simple_async_and_sync_deadline")
	after(s, 15, "do_something async_timeout")
	s.ok(s.Claim("do_something", "user1", "somerole"))
	after(s, 30, "async_timeout sync_timeout")

	after(shark("block_sync_deadline"), 60, "timeout")
	after(shark("subflow_sync_deadline"), 60, "timeout")
}

func TestOFBizOrder(t *testing.T) {
	t.Parallel()
	order := func(kind string) story {
		s := begin(t, "ofbiz/orderProcessXPDL.xml", "ProcessOrder", values{"orderId": "10000"})
		s.do("receiveOrder", values{"orderTypeId": kind, "statusId": "ORDER_PROCESSING"})
		return s
	}
	finish := func(s story, task, code string) {
		for len(s.Open()) > 0 {
			if next := s.Open()[0]; next == task {
				s.do(next, values{"approvalCode": code})
			} else {
				s.do(next, nil)
			}
		}
	}
	s := order("SALES_ORDER")
	finish(s, "approveSalesOrder", "2")
	s.ended("receiveOrder checkSalesOrder approveSalesOrder approveOrderEvent")
	s = order("PURCHASE_ORDER")
	finish(s, "approvePurchaseOrder", "1")
	s.ended("receiveOrder approvePurchaseOrder rejectOrder")
}

func TestRequesterHearsOfAdmins(t *testing.T) {
	t.Parallel()
	s := begin(t, "zope-shoobx/deadline.xpdl", "deadline", nil)
	s.ok(s.Suspend())
	s.ok(s.engine.Advance(time.Hour))
	s.waits("step1")
	s.ok(s.Resume())
	s.waits("exception")
	s.ok(s.Abort())
	var heard []string
	for _, e := range s.Notifications() {
		heard = append(heard, e.NewState.Short())
	}
	s.is("notifications", heard, "suspended running aborted")
	if err := s.Complete("exception", nil); !errors.Is(err, wfmc.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
