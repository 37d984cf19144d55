package api

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wfmc-go/engine/data"
)

var (
	wholeDays   = regexp.MustCompile(`^([0-9]{1,6})([dDwW])([0-9].*)?$`)
	onlyMinutes = regexp.MustCompile(`^[0-9.]+m$`)
)

// ParseSpan reads a duration with no sign, which may begin with weeks or with days of 24 hours.
func ParseSpan(text string) (time.Duration, error) {
	hours := text
	if m := wholeDays.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1]) // they are digits
		if strings.EqualFold(m[2], "w") {
			days *= 7
		}
		hours = fmt.Sprintf("%dh%s", 24*days, m[3])
	}
	d, err := time.ParseDuration(strings.Replace(hours, "min", "m", 1))
	if err != nil || strings.ContainsAny(text, "+-") || text == "0" {
		return 0, fmt.Errorf("%.100q is not an age such as 90d, 2w or 36h", text)
	}
	return d, nil
}

// ParseAge is [ParseSpan] for how old something is, where months must not pass for minutes.
func ParseAge(text string) (time.Duration, error) {
	if onlyMinutes.MatchString(text) {
		return 0, fmt.Errorf("%.100q could be months or minutes; give days, as in 180d, or write minutes as %.100[1]sin", text)
	}
	return ParseSpan(text)
}

// ParseTime reads a filter's time: a date, in zone unless it names one, or a span,
// which counts back from now unless it has a plus.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	age := strings.TrimPrefix(text, "-")
	if d, err := ParseAge(age); err == nil || onlyMinutes.MatchString(age) {
		return time.Now().Add(-d), err
	}
	if d, err := ParseSpan(strings.TrimPrefix(text, "+")); err == nil {
		return time.Now().Add(d), nil
	}
	t, err := data.ParseTime(text, zone)
	if err == nil && t.IsZero() {
		err = errors.New("that time is too early") // a filter would take it for none
	}
	return t, err
}

// moment is a filter's time.
type moment struct{ value time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.value, err = ParseTime(string(text), time.UTC)
	return err
}
