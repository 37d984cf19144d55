package process

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/fault"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/lifecycle"
)

// maxKey is the size in bytes of a message's key, which must fit in an index.
const maxKey = 512

// Armed is what an Alarm execution waits for.
type Armed struct {
	// Index is into the host's alarms, or with Awaited into its step's triggers.
	Index   int  `json:"n,omitempty"`
	Awaited bool `json:"awaited,omitempty"`

	Key string `json:"key,omitempty"`

	// Span is a timer's length in microseconds. One that counts from its host's
	// start has no Due until then.
	Span int64 `json:"span,omitempty"`
	Rung int   `json:"rung,omitempty"`

	// Later has the signals that came after the one that is Held.
	Later []Outcome `json:"later,omitempty"`
}

func (x *Execution) awaited() bool { return x.Armed.Awaited }

func (x *Execution) declaredAlarms() []definition.Alarm {
	switch {
	case x.IsProcess():
		return x.definition.Alarms
	case x.Role == Pass:
		return nil
	}
	return x.activity.Alarms
}

// Alarm returns the declaration of an Alarm execution. One that a step awaits
// has no Effect.
func (x *Execution) Alarm() definition.Alarm {
	if x.awaited() {
		return definition.Alarm{Trigger: x.parent.step().Triggers[x.Armed.Index]}
	}
	return x.parent.declaredAlarms()[x.Armed.Index]
}

// alarmsOf works out all of a host's alarms before any is armed.
func (t *Tree) alarmsOf(host *Execution) (alarms []*Execution, err error) {
	for i, declared := range host.declaredAlarms() {
		alarm, err := t.prepare(host, &declared.Trigger, Armed{Index: i})
		if err != nil {
			return nil, fmt.Errorf("the %s on line %d: %w", declared.Kind, declared.Line, err)
		}
		alarms = append(alarms, alarm)
	}
	return alarms, nil
}

// prepare returns nil for a timer that never falls due.
func (t *Tree) prepare(host *Execution, trigger *definition.Trigger, armed Armed) (_ *Execution, err error) {
	alarm := &Execution{Role: Alarm, Activity: host.Activity, rare: rare{Armed: &armed}}
	if trigger.Kind != definition.OnTimer {
		armed.Key, err = host.keyOf(trigger)
		return alarm, err
	}
	due, err := trigger.Timer.Due(t.env.Now, host)
	if err != nil || due.IsZero() {
		return nil, err
	}
	armed.Span = due.UnixMicro() - t.env.Now.UnixMicro()
	if trigger.Timer.FromStart && !armed.Awaited && host.State != lifecycle.Running {
		// A date, unlike a duration, is the same whenever it is counted from.
		if other, _ := trigger.Timer.Due(t.env.Now.AddDate(-1, 0, 0), host); !other.Equal(due) {
			return alarm, nil
		}
	}
	alarm.Due = due.UnixMicro()
	return alarm, nil
}

func (x *Execution) keyOf(trigger *definition.Trigger) (string, error) {
	if trigger.Key == nil {
		return "", nil
	}
	v, err := trigger.Key.Eval(x)
	if err != nil {
		return "", fmt.Errorf("the key `%s` of message %q: %w", trigger.Key, trigger.Name, err)
	}
	key := textOf(v)
	if v.IsNull() || key == "" || len(key) > maxKey {
		return "", fmt.Errorf("the key `%s` of message %q must have 1 to %d bytes, and is %.100s", trigger.Key, trigger.Name, maxKey, v)
	}
	return key, nil
}

// textOf gives a string without its quotes, and any other value as JSON.
func textOf(v data.Value) string {
	if text, ok := v.Text(); ok {
		return text
	}
	return v.String()
}

func (t *Tree) arm(host *Execution, alarms []*Execution) {
	for _, alarm := range alarms {
		if alarm != nil {
			t.add(alarm, host)
		}
	}
}

// wake starts the timers that count from the host's start.
func (t *Tree) wake(host *Execution) {
	if host.scope == nil {
		return
	}
	for _, alarm := range host.alarms {
		if alarm.Due == 0 && alarm.Alarm().Kind == definition.OnTimer {
			t.touch(alarm)
			alarm.Due = t.env.Now.UnixMicro() + alarm.Armed.Span
		}
	}
}

// await arms a step's triggers.
func (t *Tree) await(x *Execution, step *definition.Step) error {
	var alarms []*Execution
	for i := range step.Triggers {
		alarm, err := t.prepare(x, &step.Triggers[i], Armed{Index: i, Awaited: true})
		if err != nil {
			return err
		}
		if alarm == nil {
			return fmt.Errorf("the time `%s` that %q waits for is null", step.Triggers[i].Timer.Value, x.Activity)
		}
		alarms = append(alarms, alarm)
	}
	// In a race, starting would be winning.
	if x.Race == 0 {
		t.run(x)
	}
	t.arm(x, alarms)
	return nil
}

func (x *Execution) alarmWait() Wait {
	trigger, suspended := x.Alarm().Trigger, x.parent.State == lifecycle.Suspended
	switch {
	case x.Held != nil && x.Alarm().Effect != definition.Branches:
	case trigger.Kind == definition.OnSignal:
		return Wait{Kind: ForSignal, Name: trigger.Name}
	case trigger.Kind == definition.OnMessage && suspended:
		return Wait{Kind: ForResume, Name: trigger.Name, Key: x.Armed.Key}
	case trigger.Kind == definition.OnMessage:
		return Wait{Kind: ForMessage, Name: trigger.Name, Key: x.Armed.Key}
	case !suspended && x.Due != 0:
		return Wait{Kind: ForTimer, Due: x.Due}
	}
	return Wait{}
}

func (t *Tree) alarm(id uuid.UUID, kind definition.TriggerKind) (*Execution, error) {
	if x := t.open.Get(ids.Number(id)); x != nil && x.ID() == id && x.Role == Alarm && x.Alarm().Kind == kind {
		return x, nil
	}
	return nil, fault.NotFound.Errorf("there is no armed %s %s", kind, id)
}

// Trigger tells an alarm that its timer is due, or that its message or signal
// has come. It is refused as NotFound if the alarm does not wait for that now.
type Trigger struct {
	ID   uuid.UUID
	Kind definition.TriggerKind
	// Data sets the variables that it names. Other names are only recorded, since
	// a sender cannot know every receiver's variables.
	Data data.Values
}

func (c Trigger) apply(t *Tree) error {
	x, err := t.alarm(c.ID, c.Kind)
	if err != nil {
		return err
	}
	if wait := x.Wait(); string(wait.Kind) != string(c.Kind) || wait.Due > t.env.Now.UnixMicro() {
		return fault.NotFound.Errorf("the %s %s is not due", c.Kind, c.ID)
	}
	outcome := Outcome{Values: c.Data, By: t.env.By}
	if x.parent.State == lifecycle.Suspended {
		if t.touch(x); x.Held == nil {
			x.Held = &outcome
		} else {
			x.Armed.Later = append(x.Armed.Later, outcome)
		}
		return nil
	}
	t.ring(x, outcome)
	return nil
}

// Fits reports whether the activity that the alarm is on can take the data.
func (c Trigger) Fits(t *Tree) bool {
	x, err := t.alarm(c.ID, c.Kind)
	if err == nil {
		_, err = x.parent.takenFrom(c.Data)
	}
	return err == nil
}

func (t *Tree) ringHeld(x *Execution) {
	if x.Held == nil || x.parent.State == lifecycle.Suspended {
		return
	}
	outcome := *x.Held
	if x.Held = nil; len(x.Armed.Later) > 0 {
		x.Held, x.Armed.Later = &x.Armed.Later[0], x.Armed.Later[1:]
		t.schedule(x)
	}
	t.as(outcome.By, func() { t.ring(x, outcome) })
}

func (t *Tree) ring(x *Execution, outcome Outcome) {
	host, alarm := x.parent, x.Alarm()
	if alarm.Effect == definition.Reports {
		t.remove(x)
		t.record(host, audit.Overdue)
		return
	}
	e := t.record(host, audit.Triggered)
	e.Message, e.Exception, e.NewData = describe(alarm.Trigger), alarm.Exception, outcome.Values
	values, err := host.takenFrom(outcome.Values)
	if t.touch(x); err == nil {
		t.rearm(x, alarm)
	}
	switch {
	case err != nil: // the alarm stays, for data that fits
	case x.awaited():
		for _, other := range slices.Clone(host.alarms) {
			if other.awaited() {
				t.remove(other)
			}
		}
		t.closeIncident(host)
		t.run(host)
		t.conclude(host, Outcome{Values: values})
	case alarm.Effect == definition.Interrupts:
		t.set(host, values)
		t.raise(host, alarm.Exception, "its "+describe(alarm.Trigger)+" came first")
	default:
		t.set(host, values)
		err = t.branch(host, alarm.Exception)
	}
	if err != nil {
		t.incident(host, fmt.Sprintf("its %s cannot be applied: %v", describe(alarm.Trigger), err))
	}
}

func describe(trigger definition.Trigger) string {
	if trigger.Kind == definition.OnTimer {
		return "timer"
	}
	return fmt.Sprintf("%s %q", trigger.Kind, trigger.Name)
}

// rearm removes an alarm that has rung, unless it can ring again. A repeating
// timer that has missed several turns fires once for them all.
func (t *Tree) rearm(x *Execution, alarm definition.Alarm) {
	x.Armed.Rung++
	switch timer, span := alarm.Timer, x.Armed.Span; {
	case alarm.Effect != definition.Branches:
		t.remove(x)
	case alarm.Kind != definition.OnTimer:
	case span <= 0 || timer.Repeats >= 0 && x.Armed.Rung > timer.Repeats:
		t.remove(x)
	default:
		x.Due += ((t.env.Now.UnixMicro()-x.Due)/span + 1) * span
	}
}

// takenFrom picks the values that x has a use for out of a message or signal.
func (x *Execution) takenFrom(payload data.Values) (data.Values, error) {
	var known data.Values
	for name, v := range payload {
		if x.definition.OpenData || x.Field(name) != nil || x.Output(name) != nil {
			known = with(known, name, v)
		}
	}
	return x.variablesOf(known)
}

// branch sends an extra token from an activity that stays open.
func (t *Tree) branch(x *Execution, exception string) error {
	for from := x; !from.IsProcess(); from = from.parent {
		taken := catching(from.activity, exception)
		if taken == nil || from.Role == Pass {
			continue
		}
		values, err := from.carried(taken)
		if err == nil {
			t.set(from, values)
			t.send(from, taken)
		}
		return err
	}
	return fmt.Errorf("nothing catches exception %q", exception)
}

// MoveTimer gives an armed timer another time.
type MoveTimer struct {
	ID  uuid.UUID
	Due time.Time
}

func (c MoveTimer) apply(t *Tree) error {
	x, err := t.alarm(c.ID, definition.OnTimer)
	if err != nil {
		return err
	}
	if c.Due.Year() < 1971 || c.Due.Year() > 9999 {
		return fault.InvalidData.Errorf("%s is not between the years 1971 and 9999", c.Due)
	}
	due := func() data.Values {
		return data.Values{"due": data.Text(time.UnixMicro(x.Due).UTC().Format(time.RFC3339Nano))}
	}
	t.touch(x)
	e := t.record(x.parent, audit.TimerMoved)
	if x.Due != 0 {
		e.OldData = due()
	}
	x.Due = c.Due.UnixMicro()
	e.NewData = due()
	return nil
}
