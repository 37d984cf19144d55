package integration

import (
	"fmt"
	"strings"
)

// deploy adds an XPDL 2.2 package of processes made by flow.
func (w *world) deploy(processes ...string) {
	w.t.Helper()
	d, err := w.Deploy(w.ctx, "more.xpdl", []byte(`<Package xmlns="http://www.wfmc.org/2009/XPDL2.2" Id="more">
<Participants><Participant Id="clerk"><ParticipantType Type="ROLE"/></Participant></Participants>
<Applications><Application Id="app"/></Applications>
<WorkflowProcesses>`+strings.Join(processes, "\n")+`</WorkflowProcesses></Package>`))
	w.ok(err)
	equal(w.t, fmt.Sprint("processes deployed despite ", d.Problems), len(d.Definitions), len(processes))
}

// flow writes a process with one INOUT variable, "note". Edges are "a>b", or
// "a>b!Late" for an exception.
func flow(id, edges string, activities ...string) string {
	var transitions string
	for edge := range strings.FieldsSeq(edges) {
		ends, exception, raised := strings.Cut(edge, "!")
		from, to, _ := strings.Cut(ends, ">")
		if raised {
			exception = `<Condition Type="EXCEPTION">` + exception + `</Condition>`
		}
		transitions += fmt.Sprintf(`<Transition Id="%[1]s-%[2]s" From=%[1]q To=%[2]q>%s</Transition>`, from, to, exception)
	}
	return fmt.Sprintf(`<WorkflowProcess Id=%q><FormalParameters><FormalParameter Id="note" Mode="INOUT"/></FormalParameters>
<Activities>%s</Activities><Transitions>%s</Transitions></WorkflowProcess>`, id, strings.Join(activities, "\n"), transitions)
}

func node(id string, parts ...string) string {
	return fmt.Sprintf(`<Activity Id=%q>%s</Activity>`, id, strings.Join(parts, ""))
}

const (
	manual = `<Implementation><Task><TaskManual/></Task></Implementation>`
	app    = `<Implementation><Task><TaskApplication Id="app"/></Task></Implementation>`
	fork   = `<Route GatewayType="Parallel"/>`
)

func calling(process, execution string) string {
	return fmt.Sprintf(`<Implementation><SubFlow Id=%q Execution=%q><ActualParameters><ActualParameter>note</ActualParameter></ActualParameters></SubFlow></Implementation>`, process, execution)
}

func deadline(duration string) string {
	return `<Deadline Execution="SYNCHR"><DeadlineDuration>` + duration + `</DeadlineDuration><ExceptionName>Late</ExceptionName></Deadline>`
}

// event writes a Start or Intermediate event that catches or throws a Message or Signal.
func event(position, direction, kind, name string) string {
	trigger := fmt.Sprintf(`<TriggerResultSignal CatchThrow=%q Name=%q/>`, direction, name)
	if kind == "Message" {
		trigger = fmt.Sprintf(`<TriggerResultMessage CatchThrow=%q><Message Id=%[2]q Name=%[2]q/></TriggerResultMessage>`, direction, name)
	}
	return fmt.Sprintf(`<Event><%[1]sEvent Trigger=%[2]q>%[3]s</%[1]sEvent></Event>`, position, kind, trigger)
}

func catching(kind, name string) string { return event("Intermediate", "CATCH", kind, name) }

func attribute(name, value string) string {
	return fmt.Sprintf(`<ExtendedAttributes><ExtendedAttribute Name=%q Value=%q/></ExtendedAttributes>`, name, value)
}
