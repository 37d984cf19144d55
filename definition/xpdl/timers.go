package xpdl

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/expression"
)

var (
	// dateScript is how Shark and Joget add milliseconds to a moment.
	dateScript = regexp.MustCompile(`(?s)^(?:[\w.]+\s+)?\w+\s*=\s*new\s+(?:java\.util\.)?Date\(\s*\)\s*;\s*` +
		`\w+\.setTime\(\s*(\w+)\.getTime\(\s*\)\s*\+([^;]+)\)\s*;\s*(?:return\s+)?\w+\s*;?$`)
	jogetVariable = regexp.MustCompile(`#variable\.(\w+)#`)
	jogetOther    = regexp.MustCompile(`#\w+\.[^#\s]+#`)
	timedelta     = regexp.MustCompile(`(?s)^(?:datetime\.)?timedelta\((.*)\)$`)
	cycle         = regexp.MustCompile(`^[Rr]([1-9]\d{0,8})?/([Pp].*)$`)

	// deltaNames are timedelta's arguments in order, and deltaSeconds their lengths.
	deltaNames   = []string{"days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"}
	deltaSeconds = []string{"86400", "1", "0.000001", "0.001", "60", "3600", "604800"}

	unitCase = strings.NewReplacer("y", "Y", "d", "D", "H", "h", "S", "s")
)

// unit is that of the process's bare numbers.
func (r *reader) unit() string {
	return unitCase.Replace(r.element.find("ProcessHeader").attr("DurationUnit"))
}

// timer reads a time in any of its spellings. After a problem it returns nil.
// Text that is neither a time nor a formula stays a constant, which checking refuses.
func (r *reader) timer(e *element, text, unit string) *definition.Timer {
	if m := dateScript.FindStringSubmatch(text); m != nil {
		return r.scriptTimer(e, m[1], jogetVariable.ReplaceAllString(m[2], "$1"))
	}
	if m := timedelta.FindStringSubmatch(text); m != nil {
		return r.deltaTimer(e, m[1])
	}
	literal := strings.Trim(text, `'"`)
	t := &definition.Timer{Unit: unit}
	if m := cycle.FindStringSubmatch(literal); m != nil {
		times, _ := strconv.Atoi(m[1]) // zero, if absent, becomes for ever
		t.Repeats, literal = times-1, m[2]
	}
	t.Value = expression.Constant(data.Text(literal))
	if timeError(t) != nil {
		if formula := r.formula(e, text); formula != nil && (formula.Names() != nil || strings.ContainsAny(text, "*(")) {
			t.Value = formula
		}
	}
	return t
}

// timeError says why a timer that uses no variable can never be worked out.
func timeError(t *definition.Timer) error {
	if len(t.Value.Names()) > 0 {
		return nil
	}
	_, err := t.Due(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), nil)
	return err
}

func (r *reader) scriptTimer(e *element, base, offset string) *definition.Timer {
	if placeholder := jogetOther.FindString(offset); placeholder != "" {
		r.unsupported(e, "the placeholder "+placeholder+", whose value is outside the process,", "copy the value to a workflow variable, and use that")
		return nil
	}
	t := &definition.Timer{Unit: "ms", Value: r.compileAs(e, offset, expression.JavaScript)}
	switch strings.ToLower(base) {
	case "activity_activated_time", "shark_activity_created_time":
	case "activity_accepted_time", "shark_activity_started_time":
		t.FromStart = true
	default:
		r.unsupported(e, "a deadline that counts from "+base, "count from ACTIVITY_ACTIVATED_TIME or ACTIVITY_ACCEPTED_TIME")
		return nil
	}
	return t
}

func (r *reader) deltaTimer(e *element, arguments string) *definition.Timer {
	sum := "0"
	for i, argument := range list(arguments) {
		if name, amount, named := strings.Cut(argument, "="); named {
			i, argument = slices.Index(deltaNames, strings.TrimSpace(name)), amount
		}
		if i < 0 || i >= len(deltaNames) {
			r.errorf(e, "use "+strings.Join(deltaNames, ", "), "timedelta(%.80s) has an unknown argument", arguments)
			return nil
		}
		sum += fmt.Sprintf(" + (%s) * %s", argument, deltaSeconds[i])
	}
	return &definition.Timer{Unit: "s", Value: r.compileAs(e, sum, expression.Python)}
}

// eventTimer reads the time of a timer event. TIBCO keeps it in a Deadline.
func (r *reader) eventTimer(n *node, e *element) *definition.Timer {
	for _, name := range []string{"TimeDate", "TimeDuration", "TimeCycle"} {
		if text := cmp.Or(e.attr(name), expressionText(e.find(name))); text != "" {
			unit := r.unit()
			if name == "TimeCycle" {
				unit = "ms"
			}
			return r.timer(cmp.Or(e.find(name), e), text, unit)
		}
	}
	if duration := n.element.find("Deadline", "DeadlineDuration"); expressionText(duration) != "" {
		return r.timer(duration, expressionText(duration), r.unit())
	}
	r.errorf(e, "set its TimeDate or TimeCycle, for example to PT15M", "timer event %q has no time", n.ID)
	return nil
}

// deadlines arms an activity's deadlines. Bonita's name a hook, and never interrupt.
func (r *reader) deadlines(n *node) {
	if n.element.find("Event", "*").word("Trigger") == "TIMER" {
		return
	}
	for _, e := range n.element.all("Deadline") {
		when := cmp.Or(e.find("DeadlineDuration"), e.find("DeadlineCondition"), e)
		text := expressionText(when)
		if text == "" || text == "None" || text == "null" {
			r.warnf(e, "give it a time, or remove it", "the deadline of %q has no time, and never falls due", n.ID)
			continue
		}
		alarm := definition.Alarm{Effect: definition.Interrupts, Exception: e.find("ExceptionName").text(), Line: e.line}
		if r.oneOf(e, "Execution", "SYNCHR", "ASYNCHR") == "ASYNCHR" || r.dialect.hooks || e.attr("Execution") == "" && r.dialect.asyncDeadlines {
			alarm.Effect = definition.Branches
		}
		if timer := r.timer(when, text, cmp.Or(r.dialect.deadlineUnit, r.unit())); timer != nil {
			alarm.Trigger = definition.Trigger{Kind: definition.OnTimer, Timer: timer}
			n.Alarms = append(n.Alarms, alarm)
		}
	}
}

// limit reads the Limit within e. One that cannot be watched changes no path, so
// it is only a warning.
func (r *reader) limit(e *element) []definition.Alarm {
	e = e.find("Limit")
	if e.text() == "" || e.text() == "0" {
		return nil
	}
	timer := r.timer(e, e.text(), r.unit())
	if timer == nil {
		return nil
	}
	if err := timeError(timer); err != nil {
		r.warnf(e, "write a duration such as 3 days, or set the process's DurationUnit", "the limit is not watched: %v", err)
		return nil
	}
	return []definition.Alarm{{Trigger: definition.Trigger{Kind: definition.OnTimer, Timer: timer}, Effect: definition.Reports, Line: e.line}}
}
