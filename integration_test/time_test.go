package integration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/wfmc"
)

const nothing = "process nothing; route r"

func overdue(id, duration, then string) string {
	return flow(id, "task>late!Late", node("task", manual, deadline(duration)), node("late", then))
}

func (w *world) fired(id uuid.UUID) int {
	return w.count("wfmc.events WHERE process_id = $1 AND type = 'triggered'", id)
}

func TestDeadlineWaitsOutASuspensionAndARestart(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(overdue("p", "PT1H", manual))
	id, witness := w.start("p", nil), w.start("p", nil)
	w.ok(w.Suspend(w.ctx, id, admin))
	written := func() int { return w.count("wfmc.history WHERE root_id = $1", id) }
	before := written()

	w.moveClock(3 * time.Hour)
	w.ok(w.Close(w.ctx))
	w = w.another()
	w.waiting(witness, "late", "a person")
	equal(t, "rows written while suspended", written(), before)

	w.ok(w.Resume(w.ctx, id, admin))
	w.complete(id, "late", nil)
	w.result(id)
	equal(t, "firings", w.fired(id), 1)
}

func TestADayIs24HoursWhateverTheNodesZone(t *testing.T) {
	berlin, auckland := must(time.LoadLocation("Europe/Berlin")), must(time.LoadLocation("Pacific/Auckland"))
	for _, eve := range []time.Time{time.Date(2027, 3, 27, 12, 0, 0, 0, berlin), time.Date(2027, 10, 30, 12, 0, 0, 0, berlin)} {
		t.Run(eve.Month().String(), func(t *testing.T) {
			var passed atomic.Int64
			clock := func(zone *time.Location) func() time.Time {
				return func() time.Time { return eve.Add(time.Duration(passed.Load())).In(zone) }
			}
			w := newWorld(t, nothing, func(c *wfmc.Config) { c.Now = clock(berlin) })
			w.config.Now = clock(auckland)
			other := w.another()
			w.deploy(overdue("day", "P1D", manual), overdue("hours", "PT24H", manual))
			started := []uuid.UUID{w.start("day", nil), w.start("hours", nil), other.start("day", nil)}
			for _, id := range started {
				equal(t, "due", w.waiting(id, "task", "").Alarms[0].Due, eve.Add(24*time.Hour).UTC())
			}
			passed.Store(int64(24 * time.Hour))
			for _, id := range started {
				w.waiting(id, "late", "")
				equal(t, "firings", w.fired(id), 1)
			}
		})
	}
}

func TestAThousandDeadlinesFireOnceEach(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(overdue("p", "PT1H", app))
	var calls atomic.Int64
	w.on("app", nil, func(context.Context) error {
		if calls.Add(1) == 1 {
			return activity.Permanent(errors.New("broken"))
		}
		return nil
	})
	started := make([]uuid.UUID, 1000)
	together(len(started), func(i int) { started[i] = must(w.Start(w.ctx, request("p", nil))).ID })
	w.moveClock(time.Hour)
	together(100, func(i int) {
		if err := w.Abort(w.ctx, started[i], admin); err != nil && !errors.Is(err, wfmc.ErrNotRunning) {
			t.Error(err)
		}
	})
	w.until("all but an incident to close", func() bool {
		return w.count("wfmc.process WHERE state LIKE 'open.%'") == w.count("wfmc.wait WHERE kind = 'incident'")
	})
	equal(t, "fired", w.count("wfmc.events WHERE type = 'triggered' AND process_id = ANY ($1)", started[100:]), 900)
	equal(t, "fired twice", w.count("(SELECT FROM wfmc.events WHERE type = 'triggered' GROUP BY process_id HAVING count(*) > 1) t"), 0)
	equal(t, "incidents", w.count("wfmc.events WHERE type = 'incidentOpened'") <= 1, true)
}

func TestATimerCanBeMoved(t *testing.T) {
	w := newWorld(t, nothing)
	w.deploy(overdue("p", "3 days", manual))
	id := w.start("p", nil)
	w.ok(w.MoveTimer(w.ctx, w.waiting(id, "task", "").Alarms[0].ID, time.Now().Add(20*time.Millisecond), admin))
	w.waiting(id, "late", "")
	equal(t, "who moved it", w.texts("SELECT actor FROM wfmc.events WHERE type = 'timerMoved'"), []string{"admin"})
}

func TestATimerStartsProcessesOncePerTurn(t *testing.T) {
	w := newWorld(t, nothing)
	w.another()
	start := `<Event><StartEvent Trigger="Timer"><TriggerTimer><TimeCycle>R/PT1H</TimeCycle></TriggerTimer></StartEvent></Event>`
	w.deploy(flow("hourly", "start>task", node("start", start), node("task", manual)))
	for turn := 1; turn <= 3; turn++ {
		w.moveClock(time.Hour)
		w.until("the next process", func() bool { return w.count("wfmc.start_event WHERE fired = $1", turn) == 1 })
		equal(t, "processes", w.count("wfmc.processes"), turn)
	}
}
