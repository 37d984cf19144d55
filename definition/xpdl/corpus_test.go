package xpdl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/xpdl"
)

// corpus reads the real files that match a pattern, as one set.
func corpus(t *testing.T, pattern string) []*definition.Package {
	t.Helper()
	return xpdl.Read(corpusFiles(t, pattern), xpdl.Options{})
}

func corpusFiles(t *testing.T, pattern string) []definition.File {
	t.Helper()
	const root = "../../../shared/corpus/xpdl"
	if _, err := os.Stat(root); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the XPDL corpus is absent: ", err)
	}
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no corpus file matches %s: %v", pattern, err)
	}
	var files []definition.File
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, definition.File{Name: path, Content: content})
	}
	return files
}

func TestCorpusIsRunnable(t *testing.T) {
	t.Parallel()
	for folder, percent := range map[string]int{
		"shark": 90, "together-1.0": 90, "together-2.1": 90, "joget": 90, "bonita": 90, "ofbiz": 90, "zope-shoobx": 90, "bizagi": 90,
		// One of its six processes passes nothing to a sub-flow that takes four parameters.
		"wfmc-spec": 83,
	} {
		var alone []*definition.Package
		for _, f := range corpusFiles(t, folder+"/*") {
			alone = append(alone, xpdl.Read([]definition.File{f}, xpdl.Options{})...)
		}
		for how, packages := range map[string][]*definition.Package{"alone": alone, "together": corpus(t, folder+"/*")} {
			var can, all int
			for _, pkg := range packages {
				for _, p := range pkg.Processes {
					all += min(len(p.Activities), 1)
					if pkg.Runnable(p) {
						can++
					}
				}
			}
			if t.Logf("%s, %s: %d of %d", folder, how, can, all); can*100 < all*percent {
				t.Errorf("%s, %s: under %d%% of the processes can run", folder, how, percent)
			}
		}
	}
}

func TestCorpusIsRead(t *testing.T) {
	t.Parallel()
	broken := map[string]bool{"testManagementAPIWithParsingError.xpdl": true, "IKR.xpdl": true}
	for _, pkg := range corpus(t, "*/*") {
		equal(t, pkg.File+" read", pkg.Read, !broken[filepath.Base(pkg.File)])
		if !pkg.Read {
			problem(t, pkg, definition.Error, "not well-formed")
		}
		for _, p := range pkg.Problems {
			if p.Line < 1 || p.Hint == "" || pkg.Read && p.Severity == definition.Error && p.Process == "" {
				t.Errorf("a problem lacks its line, hint or process: %v", p)
			}
		}
	}
}

func TestCorpusDialects(t *testing.T) {
	t.Parallel()
	for folder, want := range map[string]string{
		"shark": "shark", "joget": "shark", "together-*": "shark", "zope-shoobx": "zope", "bizagi": "standard", "wfmc-spec": "standard",
	} {
		for _, pkg := range corpus(t, folder+"/*") {
			equal(t, pkg.File, pkg.Dialect, want)
		}
	}
}

func TestOFBizOrder(t *testing.T) {
	t.Parallel()
	pkg := corpus(t, "ofbiz/orderProcessXPDL.xml")[0]
	p := runnable(t, pkg)
	problem(t, pkg, definition.Warning, "ValidTo")
	problem(t, pkg, definition.Warning, "approvalCode")
	equal(t, "entries", fmt.Sprint(p.Entries), "[receiveOrder]")
	equal(t, "open data", p.OpenData, true)
	equal(t, "approval", steps(p.Activity("approveSalesOrder")), "person")
	reject := p.Activity("rejectOrder")
	equal(t, "rejection", steps(reject), "changeOrderStatus(IN orderId)(IN statusId) changeOrderItemStatus(IN orderId)(IN statusId)")
	equal(t, "constant", fmt.Sprint(reject.Steps[0].Parameters[1].Actual), `"ORDER_REJECTED"`)
}

func TestZopeAndBonitaSamples(t *testing.T) {
	t.Parallel()
	zope := runnable(t, corpus(t, "zope-shoobx/publication-1.0.xpdl")[0])
	equal(t, "a BOOLEAN that holds a list", zope.Field("tech_changes").Type.Kind, "")
	equal(t, "start", steps(zope.Activity("start")), "")
	equal(t, "first exit", zope.Activity("review").Outgoing[0].To, "reject")

	bonita := runnable(t, corpus(t, "bonita/testTransitionCondition.xpdl")[0])
	equal(t, "entries", fmt.Sprint(bonita.Entries), "[initial]")
	equal(t, "initial value", bonita.Field("str1").Initial.String(), `"initial value"`)
}
