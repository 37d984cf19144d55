// Package poll paces the loops that look for work in the database. Polling
// alone is correct; a nudge only shortens the wait.
package poll

import "time"

// The wait between looks doubles from the first of these to the second while
// nothing is found. So what follows soon after a nudge, such as the commit of a
// caller's transaction, is seen soon, and an idle node costs almost nothing.
const (
	shortest = time.Millisecond
	Longest  = 200 * time.Millisecond
)

// Pace belongs to one loop. Only Nudge may be called from elsewhere.
type Pace struct {
	nudges chan struct{}
	wait   time.Duration
}

// New returns a Pace that starts at its shortest wait.
func New() *Pace { return &Pace{nudges: make(chan struct{}, 1), wait: shortest} }

// Nudge ends the present or the next wait.
func (p *Pace) Nudge() {
	select {
	case p.nudges <- struct{}{}:
	default:
	}
}

// Wait returns when it is time to look again, or false once done is closed.
// Found says whether the last look found anything.
func (p *Pace) Wait(done <-chan struct{}, found bool) bool {
	if p.wait = min(2*p.wait, Longest); found {
		p.wait = shortest
	}
	timer := time.NewTimer(untilBeat(p.wait))
	defer timer.Stop()
	select {
	case <-done:
		return false
	case <-p.nudges:
		p.wait = shortest
	case <-timer.C:
	}
	return true
}

// Nudged reports whether the last wait was cut short, or was the shortest anyway.
func (p *Pace) Nudged() bool { return p.wait == shortest }

var epoch = time.Now()

// untilBeat ends the longer waits on a beat that all loops share. Waking up is most
// of what an idle node does, and so it wakes once for all of them.
func untilBeat(period time.Duration) time.Duration {
	if period < Longest/2 {
		return period
	}
	return period - time.Since(epoch)%period
}

// Tick waits for at most a period, or returns false once done is closed.
func Tick(done <-chan struct{}, period time.Duration) bool { return Sleep(done, untilBeat(period)) }

// Sleep waits for d, or returns false once done is closed.
func Sleep(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return false
	case <-time.After(d):
		return true
	}
}
