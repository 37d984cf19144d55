package scenario

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// view is what the histories show after a command.
type view struct {
	instances []*instance
	// read counts each process's events, and lines tells of those that were new.
	read  map[uuid.UUID]int
	lines []string
}

type instance struct {
	id       uuid.UUID
	name     string
	state    lifecycle.State
	incident bool
	// usual is the open state that goes without saying.
	usual lifecycle.State
}

func look(histories [][]audit.Event, before view) view {
	slices.SortFunc(histories, func(a, b []audit.Event) int {
		x, y := a[0].ProcessID, b[0].ProcessID
		return cmp.Or(cmp.Compare(a[0].Definition, b[0].Definition), cmp.Compare(ids.Number(x), ids.Number(y)), slices.Compare(x[:], y[:]))
	})
	v, news := view{read: map[uuid.UUID]int{}}, map[string][]string{}
	for _, events := range histories {
		p := events[0].ProcessID
		known := map[uuid.UUID]*instance{}
		for i := range events {
			e := &events[i]
			x := known[e.ActivityID]
			if x == nil && e.Type == audit.IncidentOpened {
				continue // it is a sub-process's, whose own history has it
			} else if x == nil {
				x = newInstance(e)
				known[e.ActivityID], v.instances = x, append(v.instances, x)
			}
			if heading, text := x.apply(e); heading != "" && i >= before.read[p] {
				news[heading] = append(news[heading], text)
			}
		}
		v.read[p] = len(events)
	}
	for _, x := range v.instances {
		switch {
		case x.state.Closed() || x.usual == lifecycle.Running && x.state == x.usual:
		case x.incident:
			news["open"] = append(news["open"], x.name+" halted")
		default:
			news["open"] = append(news["open"], x.as(x.usual))
		}
	}
	slices.Sort(news["open"])
	for _, heading := range []string{"set", "assigned", "overdue", "ended", "incident", "open"} {
		if news[heading] != nil {
			v.lines = append(v.lines, heading+": "+strings.Join(news[heading], ", "))
		}
	}
	return v
}

func newInstance(first *audit.Event) *instance {
	x := &instance{id: first.ActivityID, name: first.Activity, usual: lifecycle.NotStarted}
	switch first.Type {
	case audit.ProcessCreated:
		x.id, x.name, x.usual = first.ProcessID, first.Definition, lifecycle.Running
	case audit.LoopStateChanged:
		x.name += "*"
	}
	return x
}

func (x *instance) as(usual lifecycle.State) string {
	if x.state == usual {
		return x.name
	}
	return x.name + " " + x.state.Short()
}

// apply takes in an event about x, and says how to tell of it, if at all.
func (x *instance) apply(e *audit.Event) (heading, text string) {
	x.state = cmp.Or(e.NewState, x.state)
	switch {
	case e.NewState.Closed():
		return "ended", strings.TrimSpace(x.as(lifecycle.Completed) + " " + e.Exception)
	case e.Type == audit.IncidentOpened:
		x.incident = true
		return "incident", x.name + ": " + e.Message
	case e.Type == audit.IncidentClosed:
		x.incident = false
	case e.Type == audit.Overdue:
		return "overdue", x.name
	case e.Type == audit.ActivityAssignmentChanged:
		return "assigned", x.name + " to " + cmp.Or(e.NewResource, "anyone")
	case e.Type == audit.ActivityContextChanged, e.Type == audit.ProcessContextChanged && x.state != lifecycle.NotStarted:
		// What is handed to the shell is no variable.
		if _, spawns := e.NewData["serial"]; !spawns && e.NewData["kind"].IsZero() {
			return "set", x.name + string(e.NewData.AppendJSON(nil))
		}
	}
	return "", ""
}
