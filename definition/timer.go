package definition

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/internal/expression"
)

// Timer says when a trigger falls due. It is worked out once, when it is armed.
//
// All calendar arithmetic is in UTC, so a day is always 24 hours and every node
// gets the same instant. A month from the 31st ends on the month's last day.
type Timer struct {
	// Value is a number of Units; or text that is a duration ("PT15M", "3 days")
	// or a date; or null, for never.
	Value *expression.Expression `json:"value"`
	// Unit is one of XPDL's Y, M, D, h, m and s, or ms.
	Unit string `json:"unit,omitempty"`

	// FromStart counts from when the activity is accepted or started, and not
	// from when it is activated.
	FromStart bool `json:"from_start,omitempty"`

	// Repeats is how often it falls due again after the first time; -1 is for ever.
	Repeats int `json:"repeats,omitempty"`
}

// Due returns when the timer falls due if it is armed at the given time. The
// zero time means never.
func (t *Timer) Due(from time.Time, variables expression.Variables) (time.Time, error) {
	v, err := t.Value.Eval(variables)
	if err != nil || v.IsNull() {
		return time.Time{}, err
	}
	text, isText := v.Text()
	if !isText {
		text = v.String()
	}
	text = strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		if t.Unit == "" {
			return time.Time{}, fmt.Errorf("the time %s has no unit", text)
		}
		text += " " + t.Unit
	}
	due, isDuration := after(from.UTC(), text)
	if !isDuration {
		if due, err = data.ParseTime(text, time.UTC); err != nil {
			return due, fmt.Errorf("%q is neither a duration, such as PT15M or 3 days, nor a date: %w", text, err)
		}
	}
	// The kernel stores microseconds since 1970, in which zero means not yet due.
	if due.UnixMicro() <= 0 || due.Year() > 9999 {
		return due, fmt.Errorf("%q is not between the years 1970 and 9999", text)
	}
	return due, nil
}

const number = `(\d+(?:[.,]\d+)?)`

var (
	isoDuration = regexp.MustCompile(strings.ReplaceAll(`(?i)^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", number))
	isoUnits    = []string{"Y", "M", "w", "D", "h", "m", "s"}

	// A comma in words is ambiguous, so only a point makes a fraction.
	spokenPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(\pL+)(?:[\s,]+(?:and\s+)?)?`)
	unitLength = map[string]time.Duration{
		"week": 7 * 24 * time.Hour, "w": 7 * 24 * time.Hour, "day": 24 * time.Hour, "d": 24 * time.Hour,
		"hour": time.Hour, "hr": time.Hour, "h": time.Hour, "minute": time.Minute, "min": time.Minute, "m": time.Minute,
		"second": time.Second, "sec": time.Second, "s": time.Second, "millisecond": time.Millisecond, "ms": time.Millisecond,
	}
	unitMonths = map[string]float64{"year": 12, "y": 12, "month": 1}
)

// after adds a duration in ISO 8601 or in words.
func after(from time.Time, text string) (_ time.Time, ok bool) {
	if parts := isoDuration.FindStringSubmatch(text); parts != nil {
		text = ""
		for i, amount := range parts[1:] {
			if amount != "" {
				text += strings.Replace(amount, ",", ".", 1) + isoUnits[i] + " "
			}
		}
	}
	var months, seconds float64
	for ok = text != ""; ok && text != ""; {
		part := spokenPart.FindStringSubmatch(text)
		if part == nil {
			return from, false
		}
		text = text[len(part[0]):]
		amount, _ := strconv.ParseFloat(part[1], 64) // the pattern allows only numbers
		unit := strings.ToLower(part[2])
		if part[2] == "M" {
			unit = "month"
		} else if len(unit) > 2 {
			unit = strings.TrimSuffix(unit, "s")
		}
		months += amount * unitMonths[unit]
		seconds += amount * unitLength[unit].Seconds()
		ok = unitMonths[unit] != 0 || unitLength[unit] != 0
	}
	// Anything past ten thousand years is cut there, and then refused as too late.
	whole, fraction := math.Modf(min(seconds, 4e11))
	from = addMonths(from, int(min(months, 120_000)))
	return time.Unix(from.Unix()+int64(whole), int64(from.Nanosecond())+int64(math.Round(fraction*1e6))*1e3).UTC(), ok && months == math.Trunc(months)
}

func addMonths(t time.Time, months int) time.Time {
	later := t.AddDate(0, months, 0)
	if later.Day() != t.Day() {
		return later.AddDate(0, 0, -later.Day())
	}
	return later
}
