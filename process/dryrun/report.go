package dryrun

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// Report is how a run went, as its events tell it. Scripts rely on the JSON names.
type Report struct {
	State lifecycle.State `json:"state"`
	// Trace holds the ids of the activities that completed, in order, with
	// routes and those of sub-processes.
	Trace     []string    `json:"trace"`
	Context   data.Values `json:"context"`
	Incidents []Incident  `json:"incidents"`

	root uuid.UUID
}

// Incident says why an activity cannot go on.
type Incident struct {
	Activity string `json:"activity"`
	Message  string `json:"message"`

	instance uuid.UUID
}

func (i Incident) String() string { return i.Activity + ": " + i.Message }

// NewReport returns the report of a root process that has no events yet.
func NewReport(root uuid.UUID) *Report {
	return &Report{Trace: []string{}, Context: data.Values{}, Incidents: []Incident{}, root: root}
}

// Apply takes in the next event of the root process or of a sub-process.
func (r *Report) Apply(e *audit.Event) {
	switch root := e.ProcessID == r.root; {
	case e.Type == audit.ActivityStateChanged && e.NewState == lifecycle.Completed:
		r.Trace = append(r.Trace, e.Activity)
	case e.Type == audit.ProcessStateChanged && root:
		r.State = e.NewState
	case e.Type == audit.ProcessContextChanged && root:
		maps.Copy(r.Context, e.NewData)
	case e.Type == audit.IncidentOpened && e.Origin == uuid.Nil: // not the root's copy of a sub-process's
		r.Incidents = append(r.Incidents, Incident{Activity: e.Activity, Message: e.Message, instance: e.ActivityID})
	case e.Type == audit.IncidentClosed:
		r.Incidents = slices.DeleteFunc(r.Incidents, func(i Incident) bool { return i.instance == e.ActivityID })
	}
}

// AddIncident records why whoever drives the run gave up on an activity.
func (r *Report) AddIncident(activity, message string) {
	r.Incidents = append(r.Incidents, Incident{Activity: activity, Message: message})
}

// InCausalOrder merges the events that one command left in the histories of a
// tree's processes. Each history keeps its order. A sub-process that was
// already open comes before its caller, which it may have released; a new one
// comes where its activity starts.
func InCausalOrder(events []audit.Event) []audit.Event {
	if !slices.ContainsFunc(events, func(e audit.Event) bool { return e.ProcessID != events[0].ProcessID }) {
		return events
	}
	histories := map[uuid.UUID][]audit.Event{}
	calledBy := map[uuid.UUID]uuid.UUID{}
	var older, created []uuid.UUID
	for _, e := range events {
		switch {
		case e.Type == audit.ProcessCreated && e.Origin != uuid.Nil:
			calledBy[e.Origin], created = e.ProcessID, append(created, e.ProcessID)
		case histories[e.ProcessID] == nil:
			older = append(older, e.ProcessID)
		}
		histories[e.ProcessID] = append(histories[e.ProcessID], e)
	}
	merged := make([]audit.Event, 0, len(events))
	var take func(process uuid.UUID)
	take = func(process uuid.UUID) {
		history := histories[process]
		delete(histories, process)
		for _, e := range history {
			merged = append(merged, e)
			if callee, ok := calledBy[e.ActivityID]; ok && e.NewState == lifecycle.Running {
				take(callee)
			}
		}
	}
	slices.SortFunc(older, func(a, b uuid.UUID) int { return cmp.Compare(ids.Number(b), ids.Number(a)) })
	for _, process := range append(older, created...) {
		take(process)
	}
	return merged
}
