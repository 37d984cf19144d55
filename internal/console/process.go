package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

// Bounds on what one process's page lists, and on how often it is read.
const (
	mostEvents   = 200
	mostRows     = 50
	mostReadings = 3
)

type processPage struct {
	wfmc.Process
	surroundings
	Name     string
	Diagrams []diagram
	// Origin is the process that spawned this one.
	Origin   uuid.UUID
	Timeline []audit.Event
	Hidden   int

	graph  *definition.Process
	course *course
	seq    int64
}

// surroundings is what a process's own history does not tell.
type surroundings struct {
	Waiting, Incidents []wfmc.Waiting
	MoreWaiting        int
	Children           []wfmc.Process
	Undelivered        int
	LastError          string
}

// NameOf returns what a reader knows an activity by: its id may be a GUID.
func (p processPage) NameOf(id string) string {
	if a := p.graph.Activity(id); a != nil {
		return cmp.Or(a.Name, id)
	}
	return cmp.Or(id, "process")
}

// Allows reports whether an action makes sense in the process's state.
func (p processPage) Allows(action wfmc.Action) bool {
	needs := map[wfmc.Action]lifecycle.State{wfmc.ActionSuspend: lifecycle.Running, wfmc.ActionResume: lifecycle.Suspended}
	return !p.State.Closed() && cmp.Or(needs[action], p.State) == p.State
}

func (v *visit) process() error {
	summary, err := v.own(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	manager, err := v.engine.Manager(v.ctx, summary.Definition, summary.Version)
	if err != nil {
		return err
	}
	page := processPage{Process: summary, graph: manager.Graph, course: newCourse()}
	// The parts are of one moment if history did not grow while they were read. Of a
	// process that never rests, the diagram and the timeline are a little ahead.
	for readings := 0; ; readings++ {
		before := page.seq
		if err := v.catchUp(&page); err != nil {
			return err
		}
		if readings > 0 && page.seq == before || readings == mostReadings {
			break
		}
		if page.Process, err = v.engine.Process(v.ctx, summary.ID); err != nil {
			return err
		}
		if page.surroundings, err = v.surroundingsOf(summary.ID); err != nil {
			return err
		}
	}
	slices.Reverse(page.Timeline)
	page.Hidden += max(len(page.Timeline)-mostEvents, 0)
	page.Timeline = page.Timeline[:min(len(page.Timeline), mostEvents)]
	page.Name, page.Diagrams = cmp.Or(manager.Name, manager.ID), diagramsOf(manager.Graph, page.course)
	return v.show("process", page.Name, page)
}

// catchUp adds the events that the page has not seen.
func (v *visit) catchUp(page *processPage) error {
	all := v.Field("steps") != ""
	for {
		list, err := v.engine.History(v.ctx, page.ID, wfmc.Page{After: strconv.FormatInt(page.seq, 10), Limit: 10_000})
		for _, event := range list.Items {
			page.course.apply(&event)
			page.note(event, all)
			page.seq = event.Seq
		}
		if list.Next == "" {
			return err
		}
	}
}

// note leaves out, unless all are wanted, the engine's own comings and goings.
func (p *processPage) note(e audit.Event, all bool) {
	if e.Type == audit.ProcessCreated && p.ParentID == uuid.Nil && e.Origin != uuid.Nil {
		p.Origin = e.Origin
	}
	routine := e.Type == audit.OperatorStateChanged || e.Type == audit.ActivityContextChanged || e.NewState == lifecycle.NotStarted && e.OldState == "" ||
		e.Activity != "" && e.Actor == audit.Engine && e.NewState == lifecycle.Running
	if all || !routine {
		p.Timeline = append(p.Timeline, e)
	} else {
		p.Hidden++
	}
}

func (v *visit) surroundingsOf(id uuid.UUID) (s surroundings, err error) {
	waiting, err := v.engine.Waiting(v.ctx, id)
	if err != nil {
		return s, err
	}
	for _, w := range waiting {
		switch {
		case w.Incident != "" && len(s.Incidents) < mostRows:
			s.Incidents = append(s.Incidents, w)
		case w.Incident == "" && len(s.Waiting) < mostRows:
			s.Waiting = append(s.Waiting, w)
		default:
			s.MoreWaiting++
		}
	}
	family, err := v.engine.Processes(v.ctx, wfmc.Filter{Root: id}, wfmc.Page{Limit: 500})
	if err != nil {
		return s, err
	}
	s.Children = slices.DeleteFunc(family.Items, func(p wfmc.Process) bool { return p.ParentID != id })
	s.Children = s.Children[:min(len(s.Children), mostRows)]
	s.Undelivered, s.LastError, err = v.engine.Undelivered(v.ctx, id)
	return s, err
}

// resolve retries or skips an activity.
func (v *visit) resolve() error {
	id, err := parseID(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	w, err := v.engine.Activity(v.ctx, id)
	switch action := v.r.PathValue("action"); {
	case err != nil:
	case action == "retry":
		err = v.engine.Retry(v.ctx, id, v.by())
	case action == "skip":
		err = v.engine.Skip(v.ctx, id, v.Field("choice"), v.by())
	default:
		err = wfmc.ErrNotFound.Errorf("there is no such page")
	}
	if err != nil {
		return err
	}
	return v.redirect("/processes/" + w.ProcessID.String())
}
