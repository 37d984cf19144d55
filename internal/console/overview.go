package console

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

type overviewPage struct {
	wfmc.Statistics
	Bars       []bar
	Peak       int
	Incidents  wfmc.List[wfmc.Waiting]
	Overdue    []overdue
	Unclaimed  []wfmc.Backlog
	Requesters []wfmc.RequesterStatus
}

// bar is an hour of the plot, in its own units: 30 wide and up to 100 high.
type bar struct {
	wfmc.Hour
	X, StartedHeight, EndedHeight int
	Label                         string
}

type overdue struct {
	audit.Event
	open bool
}

func (v *visit) overview() error {
	switch v.Token.Role {
	case wfmc.RoleUser:
		return v.redirect("/tasks")
	case wfmc.RoleRequester:
		return v.redirect("/processes")
	}
	var page overviewPage
	var all errgroup.Group
	all.Go(func() (err error) { page.Statistics, err = v.engine.Statistics(v.ctx, 24); return err })
	all.Go(func() (err error) {
		page.Incidents, err = v.engine.Incidents(v.ctx, "", wfmc.Page{Limit: 10})
		return err
	})
	all.Go(func() (err error) { page.Overdue, err = v.overdue(); return err })
	all.Go(func() error {
		status, err := v.engine.Status(v.ctx)
		page.Unclaimed = slices.DeleteFunc(status.Backlogs, func(b wfmc.Backlog) bool { return b.Kind == "incident" || b.Age < 10*time.Second })
		return err
	})
	all.Go(func() error {
		list, err := v.engine.Requesters(v.ctx, wfmc.Page{Limit: 1000})
		page.Requesters = slices.DeleteFunc(list.Items, func(r wfmc.RequesterStatus) bool { return r.Backlog == 0 })
		return err
	})
	if err := all.Wait(); err != nil {
		return err
	}
	for _, hour := range page.Hours {
		page.Peak = max(page.Peak, hour.Started, hour.Ended)
	}
	height := func(n int) int { return (100*n + page.Peak - 1) / max(page.Peak, 1) }
	for i, hour := range page.Hours {
		b := bar{Hour: hour, X: 30 * i, StartedHeight: max(height(hour.Started), 0), EndedHeight: max(height(hour.Ended), 0)}
		if hour.Time.Hour()%3 == 0 {
			b.Label = hour.Time.Format("15:04")
		}
		page.Bars = append(page.Bars, b)
	}
	return v.show("overview", "Overview", page)
}

// overdue returns what is still open of the latest that passed a limit.
func (v *visit) overdue() ([]overdue, error) {
	events, err := v.engine.Events(v.ctx, wfmc.Query{Filter: audit.Filter{Type: audit.Overdue}, Newest: true}, wfmc.Page{Limit: 50})
	found := make([]overdue, len(events.Items))
	var all errgroup.Group
	all.SetLimit(8)
	for i, event := range events.Items {
		all.Go(func() error {
			if found[i].Event = event; event.Activity != "" {
				_, err := v.engine.Activity(v.ctx, event.ActivityID)
				found[i].open = err == nil
			} else {
				p, err := v.engine.Summary(v.ctx, event.ProcessID)
				found[i].open = err == nil && !p.State.Closed()
			}
			return nil
		})
	}
	_ = all.Wait() // what cannot be found is not open
	return slices.DeleteFunc(found, func(o overdue) bool { return !o.open }), err
}
