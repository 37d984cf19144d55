package activity

import (
	"cmp"
	"time"
)

// RetryPolicy says when failed work is tried again. Its zero value is the default.
type RetryPolicy struct {
	// Attempts is how often a step may fail before that is an incident. An
	// attempt that was lost with its worker counts. Default 3.
	Attempts int `json:"attempts,omitempty"`

	// Delay follows the first failure and doubles with each one. Default 1 s.
	Delay time.Duration `json:"delay,omitempty"`

	// MaxDelay caps the doubling. Default 5 minutes, or Delay if that is longer.
	MaxDelay time.Duration `json:"max_delay,omitempty"`
}

// Exhausted reports whether no attempt is left after that many failures.
func (p RetryPolicy) Exhausted(failures int) bool { return failures >= cmp.Or(p.Attempts, 3) }

// Backoff returns the wait after that many failures.
func (p RetryPolicy) Backoff(failures int) time.Duration {
	delay := cmp.Or(p.Delay, time.Second)
	limit := cmp.Or(p.MaxDelay, max(delay, 5*time.Minute))
	for ; failures > 1 && delay > 0 && delay < limit; failures-- {
		delay *= 2
	}
	return min(delay, limit)
}
