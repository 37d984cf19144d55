package wfmc

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// dueQueues are those that every node serves, since they need no handler.
var dueQueues = map[sql.Queue]int{
	{Kind: process.ForTimer}:   4 * maxClaim,
	{Kind: process.ForWorker}:  maxClaim,
	{Kind: process.ForMessage}: maxClaim,
	{Kind: sql.Sent}:           maxClaim,
	{Kind: sql.Scheduled}:      maxClaim,
}

// takeDue fires timers, ends leases and matches messages.
func (n *node) takeDue() {
	for found := true; n.duePace.Wait(n.taking.Done(), found); {
		now := n.now()
		until := now.Add(claimTime)
		rows, err := n.store.ClaimWaits(n.taking, n.id, dueQueues, math.MaxInt32, now, until)
		n.warn(n.taking, "due timers could not be claimed", err)
		if found = len(rows) > 0; found {
			n.serveDue(rows, until)
		}
	}
}

func (n *node) serveDue(rows []sql.WaitRow, claimedUntil time.Time) {
	// A tree's timers fire in the order of their times, however late they are.
	slices.SortFunc(rows, func(a, b sql.WaitRow) int {
		return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(ids.Number(a.ID), ids.Number(b.ID)))
	})
	var all sync.WaitGroup
	var mail []sql.WaitRow
	commands := map[uuid.UUID][]process.Command{}
	for _, row := range rows {
		switch root := ids.Root(row.ID); row.Kind {
		case process.ForTimer:
			commands[root] = append(commands[root], process.Trigger{ID: row.ID, Kind: definition.OnTimer})
			n.config.Observer.timerFired(n.now().Sub(row.Due))
		case process.ForWorker:
			commands[root] = append(commands[root], leaseExpired(row))
		case sql.Scheduled:
			all.Go(func() { n.warn(n.taking, "a timer start event could not fire", n.startOnTime(n.taking, row.ID)) })
		default:
			mail = append(mail, row)
		}
	}
	for root, own := range commands {
		all.Go(func() {
			n.warn(n.taking, "a timer could not fire", n.call(n.taking, root, &request{do: applyEach(own)}))
		})
	}
	if len(mail) > 0 {
		all.Go(func() { n.warn(n.taking, "messages could not be matched", n.matchRows(n.taking, mail, claimedUntil)) })
	}
	waitBriefly(&all)
}

// applyEach passes over refusals: what a command was for has gone since it was read.
func applyEach(commands []process.Command) action {
	return func(t *tree, env process.Env) error {
		for _, cmd := range commands {
			if err := t.Apply(cmd, env); errors.Is(err, process.ErrBroken) {
				return err
			}
		}
		return nil
	}
}
