package xpdl_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wfmc-go/engine/definition"
)

func deadline(text string) string {
	return "<Deadline><DeadlineDuration>" + text + "</DeadlineDuration></Deadline>"
}

func extended(name, value string) string {
	return fmt.Sprintf(`<ExtendedAttributes><ExtendedAttribute Name=%q Value=%q/></ExtendedAttributes>`, name, value)
}

func TestDeadlineSpellings(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"PT36H", "1 day 12 hours", "36", "'36h'", "R2/PT36H", "2030-01-02T12:00:00Z", "datetime.timedelta(1, hours=12)",
		"var d=new java.util.Date(); d.setTime(ACTIVITY_ACTIVATED_TIME.getTime()+(36*3600000)); d;",
	} {
		p := runnable(t, read("", pack(v2, "k", processes(process("p", `<ProcessHeader DurationUnit="h"/>`, activity("a", deadline(text)), "")))))
		due, err := p.Activities[0].Alarms[0].Timer.Due(now, nil)
		equal(t, text, fmt.Sprint(due.Sub(now), err), "36h0m0s <nil>")
	}
}

var events = pack(v2, "k", processes(process("p",
	`<ActivitySets><ActivitySet Id="s"><Activities>`+activity("stop", `<Event><EndEvent Result="Cancel"/></Event>`)+`</Activities></ActivitySet></ActivitySets>`,
	activity("a", `<BlockActivity ActivitySetId="s"/><Loop LoopType="MultiInstance"><LoopMultiInstance MI_Condition="3" MI_FlowCondition="One"/></Loop>`)+
		activity("any", `<Event><IntermediateEvent Trigger="Error" Target="a"/></Event>`)+
		activity("off", `<Event><IntermediateEvent Trigger="Cancel" Target="a"/></Event>`)+
		activity("late", `<Event><IntermediateEvent Trigger="Timer" Target="a" Interrupting="false"><TriggerTimer TimeCycle="R3/PT1H"/></IntermediateEvent></Event>`), "")))

func TestBoundaryEvents(t *testing.T) {
	t.Parallel()
	p := runnable(t, read("", events))
	a := p.Activity("a")
	var got string
	for _, out := range a.Outgoing {
		got += fmt.Sprintf("%s:%s ", out.To, out.Kind)
	}
	equal(t, "exits", got, "off:exception late:alarm any:exception ")
	equal(t, "alarm", fmt.Sprint(a.Alarms[0].Effect, " ", a.Alarms[0].Timer.Repeats), "branches 2")
	equal(t, "entries", fmt.Sprint(p.Entries, p.Blocks["s"].Entries), "[a] [stop]")
	equal(t, "quorum", a.Loop.Quorum, 1)
}

func TestProbabilitiesAreNoTests(t *testing.T) {
	t.Parallel()
	pkg := read("", pack(v2, "k", processes(process("p", "", routes("a", "b", "c"), edge("a", "b", when("0.3"))+edge("a", "c", when("70%"))))))
	equal(t, "split", runnable(t, pkg).Activity("a").Split, definition.SplitChoice)
	problem(t, pkg, definition.Warning, "probabilities")
}

func TestLanesAreStacked(t *testing.T) {
	t.Parallel()
	in := func(lane string) string {
		return activity(lane, extended("JaWE_GRAPH_PARTICIPANT_ID", lane)+extended("JaWE_GRAPH_OFFSET", "10,20.5"))
	}
	p := runnable(t, read("", pack(v1, "k", processes(process("p", extended("JaWE_GRAPH_WORKFLOW_PARTICIPANT_ORDER", "b;a"), in("a")+in("b"), "")))))
	equal(t, "tops", fmt.Sprint(p.Activity("a").Box.Y, p.Activity("b").Box.Y), "170.5 20.5")
}

func TestArchiveWithCarriageReturns(t *testing.T) {
	t.Parallel()
	zipped := func(content string) string {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		w, err := archive.Create("package.xpdl")
		if err == nil {
			_, err = w.Write([]byte(content))
		}
		if err != nil || archive.Close() != nil {
			t.Fatal("cannot write the archive: ", err)
		}
		return out.String()
	}
	equal(t, "line", runnable(t, read("", zipped(pack(v1, "k", processes(process("p", "", "\r\r"+routes("a"), "")))))).Activities[0].Line, 3)
	problem(t, read("", zipped(strings.Repeat(" ", definition.MaxFileSize+9))), definition.Error, "limit of 16 MiB")
}

// FuzzRead holds that whatever is runnable survives being stored.
func FuzzRead(f *testing.F) {
	f.Add("", events)
	f.Add("bonita", pack(v1, "k", processes(process("p", "", activity("a", deadline("50"))+routes("b"), edge("a", "b", when("x > 1"))+edge("b", "b", "")))))
	f.Fuzz(func(t *testing.T, dialect, content string) {
		pkg := read(dialect, content)
		for _, p := range pkg.Processes {
			if definition.Mermaid(p); !pkg.Runnable(p) {
				continue
			}
			stored, err := json.Marshal(p)
			loaded := &definition.Process{}
			if err == nil {
				err = json.Unmarshal(stored, loaded)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, problem := range definition.Check(loaded) {
				if problem.Severity == definition.Error {
					t.Error(problem)
				}
			}
		}
	})
}
