package main

import (
	"os"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/internal/localpg/pgtest"
	"github.com/wfmc-go/engine/wfmc"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestOrderCompletesOnEveryRun(t *testing.T) {
	t.Parallel()
	config := wfmc.Config{DatabaseURL: pgtest.Database(t)}
	for range 2 {
		var out strings.Builder
		if err := run(config, &out); err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(out.String(), ": completed, paid 100.00\n") {
			t.Fatalf("the output is %q", out.String())
		}
	}
}
