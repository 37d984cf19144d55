package audit

import (
	"bufio"
	"encoding/xml"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/lifecycle"
)

const xesHeader = xml.Header + `<log xes.version="1.0" xmlns="http://www.xes-standard.org/">
<extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
<extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
<extension name="Lifecycle" prefix="lifecycle" uri="http://www.xes-standard.org/lifecycle.xesext"/>
<extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
<global scope="trace"><string key="concept:name" value=""/></global>
<global scope="event"><string key="concept:name" value=""/><string key="lifecycle:transition" value="complete"/><date key="time:timestamp" value="1970-01-01T00:00:00.000+00:00"/></global>
<classifier name="Activity" keys="concept:name"/>
<classifier name="Activity and transition" keys="concept:name lifecycle:transition"/>
<string key="lifecycle:model" value="standard"/>
`

// xesExporter writes a trace for each process, with the starts and ends of its
// activities: process miners would count every other event as a step too. A
// failed write shows at the next, since the buffer keeps its error.
type xesExporter struct {
	out     *bufio.Writer
	process uuid.UUID
}

func newXES(out *bufio.Writer) *xesExporter {
	x := &xesExporter{out: out}
	_ = x.write(xesHeader)
	return x
}

func xesTransition(e *Event) string {
	switch {
	case e.Type != ActivityStateChanged:
	case e.NewState == lifecycle.Completed:
		return "complete"
	case e.NewState == lifecycle.Running && e.OldState == lifecycle.NotStarted:
		return "start"
	case e.NewState.Closed() && e.OldState == lifecycle.NotStarted:
		return "withdraw"
	case e.NewState.Closed():
		return "ate_abort"
	}
	return ""
}

func (x *xesExporter) Write(e *Event, _ Hash) error {
	transition := xesTransition(e)
	if transition == "" {
		return nil
	}
	if e.ProcessID != x.process {
		_ = x.write(x.endOfTrace() + "<trace>")
		x.process = e.ProcessID
		x.attribute("concept:name", e.ProcessID.String())
		x.attribute("definition", e.Definition)
		x.attribute("key", e.Key)
	}
	_ = x.write("\n<event>")
	x.attribute("concept:name", e.Activity)
	x.attribute("concept:instance", e.ActivityID.String())
	x.attribute("lifecycle:transition", transition)
	x.attribute("org:resource", e.Actor)
	return x.write(`<date key="time:timestamp" value="` + e.Time.Format("2006-01-02T15:04:05.000-07:00") + `"/></event>`)
}

func (x *xesExporter) attribute(key, value string) {
	if value != "" {
		_ = x.write(`<string key="` + key + `" value="`)
		_ = xml.EscapeText(x.out, []byte(value))
		_ = x.write(`"/>`)
	}
}

func (x *xesExporter) endOfTrace() string {
	if x.process == uuid.Nil {
		return ""
	}
	return "\n</trace>\n"
}

func (x *xesExporter) write(text string) error {
	_, err := x.out.WriteString(text)
	return err
}

func (x *xesExporter) Close() error {
	_ = x.write(x.endOfTrace() + "</log>\n")
	return x.out.Flush()
}
