package console

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/internal/api"
	"github.com/wfmc-go/engine/lifecycle"
	"github.com/wfmc-go/engine/wfmc"
)

var helpers = template.FuncMap{
	"time":     func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"duration": duration,
	"since":    func(t time.Time) string { return duration(time.Since(t)) },
	// The middle of an id is random; its start is the time and its end a count.
	"short":  func(id uuid.UUID) string { return id.String()[19:28] },
	"isSet":  func(id uuid.UUID) bool { return id != uuid.Nil },
	"word":   func(s lifecycle.State) string { return strings.ReplaceAll(s.Short(), "_", " ") },
	"sign":   func(s lifecycle.State) string { return signs[s.Short()] },
	"clip":   clip,
	"join":   strings.Join,
	"fields": strings.Fields,
	"title":  func(s string) string { return strings.ToUpper(s[:1]) + s[1:] },
	"states": func() []lifecycle.State { return lifecycle.States[:] },
	"label":  func(w wfmc.Waiting) string { return cmp.Or(w.Name, w.Activity) },
}

// signs tell states apart without colour.
var signs = map[string]string{
	"not_started": "○", "running": "▶", "suspended": "‖", "completed": "✓", "terminated": "■", "aborted": "✕", "incident": "!",
}

func clip(n int, text string) string {
	if short := fmt.Sprintf("%.*s", n, text); short != text {
		return short + "…"
	}
	return text
}

func duration(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d >= 2*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	}
	return fmt.Sprintf("%d ms", max(d.Milliseconds(), 0))
}

// period reads the fields "since" and "before", in UTC like all times shown.
func (v *visit) period() (since, before time.Time, err error) {
	read := func(name string) (t time.Time) {
		if text := v.Field(name); text != "" && err == nil {
			if t, err = api.ParseTime(strings.TrimSpace(text), time.UTC); err != nil {
				err = wfmc.ErrInvalidData.Errorf("%s: %w", name, err)
			}
		}
		return t
	}
	since, before = read("since"), read("before")
	return since, before, err
}
