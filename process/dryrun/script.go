package dryrun

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// Script answers for people and applications. It counts the passes through
// each activity, so it serves one run.
type Script struct {
	byID, byName map[string][]Question

	answers  map[place][]Answer
	passes   map[place]int
	expiries map[place]int
	// current is the pass of each instance that has steps left.
	current map[uuid.UUID]int
}

// Question is a step, or a choice, at which an instance of an activity waits.
type Question struct {
	ID       uuid.UUID
	Process  *definition.Process
	Activity *definition.Activity
	Step     int
	// Choosing says that this instance picks its own way out, which a loop's pass does not.
	Choosing bool
}

// place names an activity, whether its graph was read from a file or a store.
type place struct{ process, activity string }

func (q Question) place() place { return place{q.Process.ID, q.Activity.Shown()} }

// Choices returns the transitions among which the answer must pick. The choice
// comes with an activity's last step.
func (q Question) Choices() []*definition.Transition {
	if !q.Choosing || !q.Last() && q.Activity.Loop == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.Activity.Outgoing), func(t *definition.Transition) bool {
		return !isExit(t)
	})
}

// Last reports whether no later step of the activity takes an answer.
func (q Question) Last() bool {
	later := q.Activity.Steps[min(q.Step+1, len(q.Activity.Steps)):]
	return !slices.ContainsFunc(later, func(step definition.Step) bool { return isWork(step) || isAwait(step) && !awaitsTimer(step) })
}

// Answer is a result or, if Failure is set, an exception.
type Answer struct {
	Result  data.Values
	Failure *activity.Failure
}

// NewScript returns an empty script for the activities of the processes.
func NewScript(processes []*definition.Process) *Script {
	s := &Script{
		byID:     map[string][]Question{},
		byName:   map[string][]Question{},
		answers:  map[place][]Answer{},
		passes:   map[place]int{},
		expiries: map[place]int{},
		current:  map[uuid.UUID]int{},
	}
	for _, p := range processes {
		for _, a := range p.AllActivities() {
			q := Question{Process: p, Activity: a}
			// Those that share an alias share their answers too.
			if slices.ContainsFunc(s.byID[a.Shown()], func(other Question) bool { return other.Process == p }) {
				continue
			}
			s.byID[a.Shown()] = append(s.byID[a.Shown()], q)
			if name := fold(a.Name); name != "" {
				s.byName[name] = append(s.byName[name], q)
			}
		}
	}
	return s
}

// fold lets a name be typed without the line breaks that it has in a diagram.
func fold(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }

// find returns the activities with an id, which stands for that id in every
// process, or the only one with a name.
func (s *Script) find(idOrName string) ([]Question, error) {
	if found := s.byID[idOrName]; found != nil {
		return found, nil
	}
	found := s.byName[fold(idOrName)]
	switch {
	case len(found) > 1:
		return nil, fmt.Errorf("%d activities are named %q; use an id: %s", len(found), idOrName, idsOf(found))
	case found == nil:
		return nil, fmt.Errorf("there is no activity %q in the process or its sub-flows", idOrName)
	}
	return found, nil
}

// Add appends the answer for the next pass of an activity, given by id or name.
func (s *Script) Add(idOrName string, answer Answer) error {
	found, err := s.find(idOrName)
	added := false
	for _, q := range found {
		a := q.Activity
		if slices.ContainsFunc(a.Steps, isWork) || answer.Failure == nil && (a.Split == definition.SplitChoice || slices.ContainsFunc(a.Steps, isAwait)) {
			fitted := Answer{Result: AsTested(q.Process, answer.Result), Failure: answer.Failure}
			s.answers[q.place()], added = append(s.answers[q.place()], fitted), true
		}
	}
	if err == nil && !added {
		return fmt.Errorf("activity %q is a route, an event, a block or a sub-flow, with no task or application to answer for", idOrName)
	}
	return err
}

// Expire has one more instance of an activity wait until its timers have passed.
func (s *Script) Expire(idOrName string) error {
	found, err := s.find(idOrName)
	added := false
	for _, q := range found {
		if slices.ContainsFunc(q.Activity.Alarms, isDeadline) || slices.ContainsFunc(q.Activity.Steps, awaitsTimer) {
			s.expiries[q.place()]++
			added = true
		}
	}
	if err == nil && !added {
		return fmt.Errorf("activity %q has no deadline or timer", idOrName)
	}
	return err
}

func (s *Script) expires(x *process.Execution) bool {
	return s.expiries[place{x.Definition().ID, x.Activity}] > 0
}

func (s *Script) takeExpiry(x *process.Execution) bool {
	expires := s.expires(x)
	if expires {
		s.expiries[place{x.Definition().ID, x.Activity}]--
	}
	return expires
}

// Names reports whether the activity has an answer or an expiry, and so is to win a race.
func (s *Script) Names(q Question) bool { return s.Covers(q) || s.expiries[q.place()] > 0 }

func isWork(step definition.Step) bool {
	return step.Kind == definition.Person || step.Kind == definition.Application
}

func isAwait(step definition.Step) bool { return step.Kind == definition.Await }

func awaitsTimer(step definition.Step) bool {
	return slices.ContainsFunc(step.Triggers, func(t definition.Trigger) bool { return t.Kind == definition.OnTimer })
}

// AsTested settles what a person meant by a number for a variable with no type.
// It is text if a condition on that variable alone has the same digits in quotes, as
// in code.equals("2"), which the number would never meet.
func AsTested(p *definition.Process, typed data.Values) data.Values {
	values := maps.Clone(typed)
	var transitions []*definition.Transition
	for _, flow := range p.Flows() {
		transitions = append(transitions, flow.Transitions...)
	}
	for name, v := range typed {
		if field := p.Field(name); field == nil || field.Type.Kind != data.Any || v.Kind() != data.Decimal {
			continue
		}
		if slices.ContainsFunc(transitions, func(t *definition.Transition) bool { return quotes(t, name, v.String()) }) {
			values[name] = data.Text(v.String())
		}
	}
	return values
}

func quotes(t *definition.Transition, variable, digits string) bool {
	if t.Condition == nil || !slices.Equal(t.Condition.Names(), []string{variable}) {
		return false
	}
	source := t.Condition.String()
	return strings.Contains(source, `"`+digits+`"`) || strings.Contains(source, "'"+digits+"'")
}

func idsOf(questions []Question) string {
	var list []string
	for _, q := range questions {
		list = append(list, q.Activity.ID)
	}
	return strings.Join(list, ", ")
}

// Covers reports whether an answer was added for the activity.
func (s *Script) Covers(q Question) bool { return len(s.answers[q.place()]) > 0 }

// Repeats returns how many passes through the activity have gone beyond its answers.
func (s *Script) Repeats(q Question) int {
	return max(0, s.passes[q.place()]-len(s.answers[q.place()]))
}

// Answer must be called once for each step. An activity's answers serve its
// passes in order and the last repeats; with none, the result is empty. A
// choice that is not given takes the transitions in turn, so that a walk of
// choices leaves every loop that has a way out.
func (s *Script) Answer(q Question) Answer {
	pass, begun := s.current[q.ID]
	if !begun {
		pass = s.passes[q.place()]
		s.passes[q.place()]++
	}
	var answer Answer
	if answers := s.answers[q.place()]; len(answers) > 0 {
		answer = answers[min(pass, len(answers)-1)]
	}
	delete(s.current, q.ID)
	if answer.Failure != nil {
		return answer
	}
	if !q.Last() {
		s.current[q.ID] = pass
	}
	result := q.share(answer.Result)
	if choices := q.Choices(); len(choices) > 0 && result[process.ChoiceName].IsZero() {
		result[process.ChoiceName] = data.Text(choices[pass%len(choices)].ID)
	}
	return Answer{Result: result}
}

// share returns the part of a whole pass's result that belongs to this step:
// its own outputs and, for the last step, what is no step's output.
func (q Question) share(whole data.Values) data.Values {
	steps, part := q.Activity.Steps, data.Values{}
	for name, v := range whole {
		owns := func(step definition.Step) bool { return gives(step, name) }
		if q.Step < len(steps) && owns(steps[q.Step]) || q.Last() && !slices.ContainsFunc(steps, owns) {
			part[name] = v
		}
	}
	return part
}

// gives reports whether name is an output of the step, or the variable of one.
func gives(step definition.Step, name string) bool {
	return slices.ContainsFunc(step.Parameters, func(p definition.Parameter) bool {
		variable, plain := p.Actual.Variable()
		return p.Mode.IsOut() && plain && (p.Name == name || variable == name)
	})
}
