package wfmctest_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wfmc-go/engine/wfmc"
	"github.com/wfmc-go/engine/wfmc/wfmctest"
)

func TestAStubAnswersForADecidingNode(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules.xml")
	if err := os.WriteFile(file, []byte(`<flow><chain name="offer">SWITCH(router).to(vip, normal)</chain></flow>`), 0o600); err != nil {
		t.Fatal(err)
	}
	engine, err := wfmctest.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	wfmctest.Handle(engine, "router", func(context.Context, struct{}) (string, error) { return "vip", nil }, nil)
	p, err := engine.Start(wfmc.Request{Definition: "offer"})
	if err != nil {
		t.Fatal(err)
	}
	if open := p.Open(); !slices.Equal(open, []string{"vip"}) {
		t.Errorf("%v are open, with the incidents %v", open, p.Incidents())
	}
}
