package main

import (
	"os"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestEachCustomerTakesTheirBranch(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), wfmc.Config{DatabaseURL: pgtest.URL(), Schema: pgtest.Schema(t)}, &out)
	if err != nil || out.String() != "router==>vip: 15% off\nrouter==>normal: 0% off\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
