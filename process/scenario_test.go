package process_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wfmc-go/engine/internal/scenario"
)

var rewrite = flag.Bool("rewrite", false, "write what the kernel shows into the scenario files")

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := must(scenario.Load(path))
			kernel, err := scenario.NewKernel(s.XPDL)
			if err != nil {
				t.Fatal(err)
			}
			got, err := s.Run(kernel)
			if err == nil && *rewrite {
				err = os.WriteFile(path, []byte(got), 0o644)
			} else if got != s.Text {
				t.Errorf("the kernel shows this; -rewrite puts it in the file:\n%s", got)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestDocsListEveryPatternWithItsScenario(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile("../docs/patterns.md")))
	rows := regexp.MustCompile(`(?m)^\| (\d+) \|.*\| (XPDL|Extension|No) \|(.*)\|$`).FindAllStringSubmatch(page, -1)
	count := map[string]int{}
	for i, row := range rows {
		files := must(filepath.Glob(fmt.Sprintf("testdata/pattern-%02d-*.txt", i+1)))
		runs := "No"
		if len(files) == 1 && strings.Contains(row[3], "(../process/"+files[0]+")") {
			runs = "XPDL"
			if strings.Contains(string(must(scenario.Load(files[0])).XPDL), `Name="wfmc:`) {
				runs = "Extension"
			}
		}
		if count[runs]++; row[1] != fmt.Sprint(i+1) || row[2] != runs || runs == "No" && files != nil {
			t.Errorf("row %d is %s, but its scenarios %q say %s", i+1, row[0], files, runs)
		}
	}
	claim := fmt.Sprintf("%d of the %d", count["XPDL"]+count["Extension"], len(rows))
	split := fmt.Sprintf("%d in plain XPDL and %d with", count["XPDL"], count["Extension"])
	if len(rows) != 43 || !strings.Contains(page, claim) || !strings.Contains(page, split) {
		t.Errorf("the page must have 43 rows, and say %q and %q", claim, split)
	}
}
