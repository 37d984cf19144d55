package wfmctest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/wfmc"
	"github.com/wfmc-go/engine/wfmc/wfmctest"
)

func load(t *testing.T, content string) *wfmctest.Engine {
	file := filepath.Join(t.TempDir(), "definition.xml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	engine, err := wfmctest.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func TestAStubAnswersForADecidingNode(t *testing.T) {
	engine := load(t, `<flow><chain name="offer">SWITCH(router).to(vip, normal)</chain></flow>`)
	wfmctest.Handle(engine, "router", func(context.Context, struct{}) (string, error) { return "vip", nil }, nil)
	p, err := engine.Start(wfmc.Request{Definition: "offer"})
	if err != nil {
		t.Fatal(err)
	}
	if open := p.Open(); !slices.Equal(open, []string{"vip"}) {
		t.Errorf("%v are open, with the incidents %v", open, p.Incidents())
	}
}

func TestMessagesSignalsAndFailures(t *testing.T) {
	engine := load(t, `<Package xmlns="http://www.wfmc.org/2009/XPDL2.2" Id="k"><WorkflowProcesses><WorkflowProcess Id="p"><Activities>
<Activity Id="open"><Event><StartEvent Trigger="Signal"><TriggerResultSignal Name="opening"/></StartEvent></Event></Activity>
<Activity Id="paid"><Event><IntermediateEvent Trigger="Message"><TriggerResultMessage CatchThrow="CATCH"><Message Id="m" Name="payment"/></TriggerResultMessage></IntermediateEvent></Event></Activity>
<Activity Id="ship"><Implementation><Task><TaskManual/></Task></Implementation></Activity>
</Activities><Transitions><Transition Id="a" From="open" To="paid"/><Transition Id="b" From="paid" To="ship"/></Transitions>
</WorkflowProcess></WorkflowProcesses></Package>`)
	began := engine.Now()
	if err := engine.Signal("opening", nil); err != nil || len(engine.Processes("p")) != 1 {
		t.Fatalf("the signal started %d processes: %v", len(engine.Processes("p")), err)
	}
	p := engine.Processes("p")[0]
	if err := errors.Join(engine.Advance(time.Hour), engine.SendMessage("payment", p.Key(), nil), p.Fail("ship", "NoBox")); err != nil {
		t.Fatal(err)
	}
	if incidents := p.Incidents(); len(incidents) != 1 || !strings.Contains(incidents[0].Message, "NoBox") || engine.Now().Sub(began) != time.Hour {
		t.Errorf("at %s the incidents are %v", engine.Now(), incidents)
	}
	if err := p.Retry("ship"); err != nil || len(p.Incidents()) > 0 {
		t.Errorf("after a retry the incidents are %v: %v", p.Incidents(), err)
	}
	if err := p.Skip("ship", ""); err != nil || !errors.Is(p.Terminate(), wfmc.ErrNotRunning) {
		t.Errorf("after a skip the process is %s: %v", p.State(), err)
	}
}
