package crew_test

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/wfmc-go/engine/internal/crew"
)

type job func() crew.Job

func (j job) Run() crew.Job { return j() }

// A job that is never run, or a goroutine that is left, fails these as a deadlock.

func TestJobsThatBlockHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var c crew.Crew
		defer c.Retire()
		for range 3 {
			const jobs = 1000
			var began sync.WaitGroup
			began.Add(2 * jobs)
			meet := job(func() crew.Job { began.Done(); began.Wait(); return nil })
			for range jobs {
				c.Add(meet, job(func() crew.Job { return meet }))
			}
			began.Wait()
			synctest.Wait()
		}
	})
}

func TestAJobMayEndItsGoroutineAndMayComeAfterRetirement(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var c crew.Crew
		var ran sync.WaitGroup
		exit := job(func() crew.Job { ran.Done(); runtime.Goexit(); return nil })
		for range 2 {
			ran.Add(3)
			c.Add(exit, exit, job(func() crew.Job { return exit }))
			ran.Wait()
			c.Retire()
		}
	})
}
