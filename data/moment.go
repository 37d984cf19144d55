package data

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var age = regexp.MustCompile(`^(\d{1,5}) ?([smhdw])$`)

// ParseMoment is [ParseTime], and also takes an age such as "7d" or "90m".
func ParseMoment(text string, now time.Time, zone *time.Location) (time.Time, error) {
	found := age.FindStringSubmatch(strings.TrimSpace(text))
	if found == nil {
		return ParseTime(text, zone)
	}
	n, _ := strconv.ParseInt(found[1], 10, 64)
	return time.Unix(now.Unix()-n*map[string]int64{"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[found[2]], 0), nil
}
