package process_test

import (
	"os"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/process"
)

func TestDocsShowTheDeclaredLifecycles(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, machine := range []*lifecycle.Machine{process.Lifecycle, activity.Lifecycle} {
		diagram, err := machine.Mermaid()
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(page), diagram) {
			t.Errorf("docs/architecture.md lacks this diagram:\n%s", diagram)
		}
	}
}
