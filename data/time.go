package data

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	yearFirst = regexp.MustCompile(`(?i)^(\d{4})[-/.](\d\d?)[-/.](\d\d?)` +
		`(?:(?:[T/]| +)(\d\d?)[:/](\d\d)(?:[:/](\d\d)(?:[.,](\d{1,9}))?)?` +
		` *(Z|UTC|GMT|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$`)
	yearLast = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d`)
)

// ParseTime reads a date, with or without a time, in ISO 8601 or another form
// that puts the year first, such as 2008/07/31/14/00/00. Text that names no
// offset is read in zone, or in UTC if zone is nil.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	m := yearFirst.FindStringSubmatch(text)
	switch {
	case m == nil && yearLast.MatchString(text):
		return time.Time{}, fmt.Errorf("the date %q is ambiguous, as day and month come in either order: put the year first, as in 2026-01-31", shorten(text))
	case m == nil:
		return time.Time{}, fmt.Errorf("%q is not a date such as 2026-01-31 or 2026-01-31T14:30:00Z", shorten(text))
	}
	m[7] = (m[7] + "000000000")[:9]
	var n [12]int
	for i, digits := range m {
		n[i], _ = strconv.Atoi(digits) // a part left out is zero
	}
	if m[8] != "" {
		offset := n[10]*3600 + n[11]*60
		if m[9] == "-" {
			offset = -offset
		}
		if zone = time.UTC; offset != 0 {
			zone = time.FixedZone("", offset)
		}
	}
	at := time.Date(n[1], time.Month(n[2]), n[3], n[4], n[5], n[6], n[7], cmp.Or(zone, time.UTC))
	if m[4] == "" && at.Hour() != 0 {
		// The clocks skip this midnight, so the day begins an hour later.
		at, n[4] = time.Date(n[1], time.Month(n[2]), n[3], 1, 0, 0, 0, zone), 1
	}
	// time.Date carries 30 February into March, and moves an hour that the clocks skip.
	if [...]int{int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second()} != [5]int(n[2:7]) {
		return time.Time{}, fmt.Errorf("the date or time %q does not exist in %s", shorten(text), cmp.Or(at.Location().String(), "the calendar"))
	}
	return at, nil
}

// Instant reads s if it is a date or date-time in ISO 8601, in UTC unless it
// names an offset. It is quick to decline other text.
func Instant(s string) (time.Time, bool) {
	const date = len(time.DateOnly)
	if len(s) < date || len(s) > 40 || s[4] != '-' || s[7] != '-' || len(s) > date && (len(s) < date+6 || s[date+3] != ':') {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, s)
	if err != nil {
		at, err = ParseTime(s, time.UTC)
	}
	return at, err == nil
}
