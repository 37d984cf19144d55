package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/lifecycle"
)

// mostNodes is the size past which a flow is not drawn: it could not be read.
const mostNodes = 500

// course is what the events of one process, or of many, say of each activity.
type course struct {
	activities map[string]*passage
	instances  map[uuid.UUID]instance
	taken      map[string]bool
	// summary has the diagram show figures in place of states.
	summary bool
}

type passage struct {
	open, incidents, suspended int
	last                       lifecycle.State
	durations                  []time.Duration
	left                       bool
}

type instance struct {
	began time.Time
}

func newCourse() *course {
	return &course{activities: map[string]*passage{}, instances: map[uuid.UUID]instance{}, taken: map[string]bool{}}
}

func (c *course) apply(e *audit.Event) {
	if e.Activity == "" || e.Origin != uuid.Nil {
		return
	}
	p := c.activities[e.Activity]
	if p == nil {
		p = &passage{}
		c.activities[e.Activity] = p
	}
	for _, id := range e.Transitions {
		c.taken[id] = true
	}
	switch {
	case e.Type == audit.IncidentOpened:
		p.incidents++
	case e.Type == audit.IncidentClosed:
		p.incidents--
	case e.Type == audit.BranchEnded:
		p.left = false
	case e.NewState == "" || e.Type == audit.LoopStateChanged:
		p.left = p.left || e.NewState == lifecycle.Completed
	case e.OldState == "":
		p.open++
		c.instances[e.ActivityID] = instance{began: e.Time}
	case e.NewState.Closed():
		p.open--
		p.last, p.left = e.NewState, p.left || e.NewState == lifecycle.Completed
		if e.NewState == lifecycle.Completed {
			p.durations = append(p.durations, e.Time.Sub(c.instances[e.ActivityID].began))
		}
		delete(c.instances, e.ActivityID)
	}
	if e.NewState == lifecycle.Suspended {
		p.suspended++
	} else if e.OldState == lifecycle.Suspended {
		p.suspended--
	}
}

func (p *passage) state() string {
	switch {
	case p.incidents > 0:
		return "incident"
	case p.suspended > 0:
		return "suspended"
	case p.open > 0:
		return "running"
	}
	return p.last.Short()
}

func (p *passage) median() string {
	if len(p.durations) == 0 {
		return ""
	}
	slices.Sort(p.durations)
	return duration(p.durations[len(p.durations)/2])
}

// diagram is one flow, as the script draws it.
type diagram struct {
	Title string            `json:"-"`
	Nodes []*node           `json:"nodes"`
	Edges []edge            `json:"edges"`
	Lanes []definition.Lane `json:"lanes,omitempty"`
}

type node struct {
	ID     string            `json:"id"`
	Label  string            `json:"label"`
	Symbol definition.Symbol `json:"symbol,omitempty"`
	// Mark is a gateway's sign or a task's kind.
	Mark  string          `json:"mark,omitempty"`
	Box   *definition.Box `json:"box,omitempty"`
	State string          `json:"state,omitempty"`
	Sign  string          `json:"sign,omitempty"`
	Note  string          `json:"note,omitempty"`
	// Group says that the node is a frame around those that are Within it.
	Group  bool   `json:"group,omitempty"`
	Within string `json:"within,omitempty"`
}

type edge struct {
	From      string             `json:"from"`
	To        string             `json:"to"`
	Label     string             `json:"label,omitempty"`
	Points    []definition.Point `json:"points,omitempty"`
	Exception bool               `json:"exception,omitempty"`
	Taken     bool               `json:"taken,omitempty"`
}

// JSON is for the page's data attribute. It is empty for a flow too large to draw.
func (d diagram) JSON() (string, error) {
	if len(d.Nodes) > mostNodes {
		return "", nil
	}
	encoded, err := json.Marshal(d)
	return string(encoded), err
}

// diagramsOf draws the process's flow, and then each block that has a name of its own.
func diagramsOf(p *definition.Process, c *course) []diagram {
	all := []diagram{{Lanes: p.Lanes}}
	drawing{p, c, &all[0]}.flow(&p.Flow, "", true)
	drawn := map[string]bool{}
	for _, a := range p.AllActivities() {
		if block := blockOf(a); block != "" && !a.Operator && !drawn[block] {
			d := diagram{Title: cmp.Or(a.Name, a.ID)}
			drawing{p, c, &d}.flow(p.Blocks[block], "", true)
			all, drawn[block] = append(all, d), true
		}
	}
	return all
}

func blockOf(a *definition.Activity) string {
	if i := slices.IndexFunc(a.Steps, func(s definition.Step) bool { return s.Kind == definition.Block }); i >= 0 {
		return a.Steps[i].Name
	}
	return ""
}

type drawing struct {
	process *definition.Process
	*course
	*diagram
}

// inner is the flow that an operator's block is drawn around, or nil.
func (d drawing) inner(a *definition.Activity) *definition.Flow {
	if !a.Operator {
		return nil
	}
	return d.process.Blocks[blockOf(a)]
}

// rim returns the nodes by which edges enter or leave an activity.
func (d drawing) rim(a *definition.Activity, entering bool) (ids []string) {
	flow := d.inner(a)
	if flow == nil {
		return []string{a.ID}
	}
	for _, member := range flow.Activities {
		if entering && slices.Contains(flow.Entries, member.ID) || !entering && len(member.Outgoing) == 0 && (len(member.Incoming) > 0 || slices.Contains(flow.Entries, member.ID)) {
			ids = append(ids, d.rim(member, entering)...)
		}
	}
	return ids
}

func (d drawing) isTaken(t *definition.Transition) bool {
	from, to := d.activities[t.Source.Shown()], d.activities[t.Target.Shown()]
	// An alarm's branch leaves an activity that stays open, and is not recorded on it.
	return from != nil && (d.taken[t.ID] || from.left && len(t.Source.Outgoing) == 1 && t.Kind == definition.Normal ||
		to != nil && len(t.Target.Incoming) == 1 && t.Target.Alias == "" && t.Kind != definition.Normal && t.Kind != definition.Otherwise)
}

// reached tells apart the activities that share one name in history.
func (d drawing) reached(flow *definition.Flow) map[*definition.Activity]bool {
	reached := map[*definition.Activity]bool{}
	queue := slices.DeleteFunc(slices.Clone(flow.Activities), func(a *definition.Activity) bool { return len(a.Incoming) > 0 && !slices.Contains(flow.Entries, a.ID) })
	for ; len(queue) > 0; queue = queue[1:] {
		if a := queue[0]; !reached[a] {
			reached[a] = true
			for _, t := range a.Outgoing {
				if d.isTaken(t) {
					queue = append(queue, t.Target)
				}
			}
		}
	}
	return reached
}

func (d drawing) flow(flow *definition.Flow, within string, entered bool) {
	reached := d.reached(flow)
	for _, a := range flow.Activities {
		n := &node{ID: a.ID, Label: cmp.Or(a.Name, a.Shown()), Symbol: a.Symbol, Mark: markOf(a), Box: a.Box, Within: within, Group: d.inner(a) != nil}
		if len(a.Steps) == 0 && a.Symbol == "" {
			n.Symbol = definition.GatewaySymbol
		}
		if n.Symbol != "" && a.Name == "" || a.Operator && len(a.Outgoing) < 2 && !n.Group && len(a.Steps) == 0 {
			n.Label = ""
		}
		p := d.activities[a.Shown()]
		if p != nil && (entered && reached[a] || !d.process.FailuresRaise) {
			d.annotate(n, p)
		}
		if d.Nodes = append(d.Nodes, n); n.Group {
			d.flow(d.inner(a), a.ID, p != nil)
		}
	}
	for _, t := range flow.Transitions {
		e := edge{Label: labelOf(t), Points: t.Points, Taken: entered && d.isTaken(t) && (reached[t.Source] || !d.process.FailuresRaise)}
		e.Exception = t.Kind != definition.Normal && t.Kind != definition.Otherwise
		for _, e.From = range d.rim(t.Source, false) {
			for _, e.To = range d.rim(t.Target, true) {
				d.Edges = append(d.Edges, e)
			}
		}
	}
}

func (d drawing) annotate(n *node, p *passage) {
	times := len(p.durations) + p.open
	switch {
	case !d.summary:
		if n.State, n.Sign = p.state(), signs[p.state()]; times > 1 {
			n.Note = fmt.Sprint(times, "×")
		}
	case n.Symbol == "" && !n.Group && p.median() != "":
		n.Note = fmt.Sprintf("%d× · %s", times, p.median())
	case n.Symbol == "" && !n.Group:
		n.Note = fmt.Sprint(times, "×")
	}
}

func markOf(a *definition.Activity) string {
	for _, step := range a.Steps {
		if word := map[definition.StepKind]string{
			definition.Person: "person", definition.Call: "sub-process", definition.Spawn: "sub-process", definition.Block: "block",
		}[step.Kind]; word != "" {
			return word
		}
	}
	conditional := slices.ContainsFunc(a.Outgoing, func(t *definition.Transition) bool { return t.Condition != nil })
	switch forks := len(a.Outgoing) > 1; {
	case len(a.Steps) > 0 || !forks && len(a.Incoming) < 2:
		return ""
	case forks && a.Split == definition.SplitAll && !conditional, !forks && a.Join == definition.JoinAll:
		return "+"
	case forks && (a.Split == definition.SplitAll || a.Split == definition.SplitRace), !forks && a.Join != definition.JoinEach:
		return "○"
	}
	return "×"
}

func labelOf(t *definition.Transition) string {
	switch {
	case t.Kind == definition.OnException || t.Kind == definition.DefaultException:
		return cmp.Or(t.Exception, "on failure")
	case t.Kind == definition.OnAlarm || len(t.Source.Outgoing) < 2 && t.Condition == nil:
		return ""
	case t.Name != "" && t.Name != "Transition" && t.Name != t.ID:
		return t.Name
	case t.Kind == definition.Otherwise:
		return "else"
	case t.Condition != nil:
		return t.Condition.String()
	}
	return ""
}
