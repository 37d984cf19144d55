package wfmc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
)

// Signal is for all who wait for its name at this moment. It is not kept for
// later, except by a process that waits for it while suspended.
type Signal struct {
	Name string
	// ID keeps a signal that is sent again from starting its processes again.
	ID string
	// Requester and Data are as in a [Message].
	Requester string
	Data      any
	By        By
}

// Signal broadcasts a signal, and returns how many processes it reached or
// started. Each is a commit of its own, so after an error some may have had it.
func (e *Engine) Signal(ctx context.Context, s Signal) (int, error) {
	by, values, err := e.checkThrow(ctx, s.Name, s.ID, s.Requester, s.Data, s.By)
	if err != nil {
		return 0, err
	}
	return e.signal(ctx, s, values, by)
}

func (e *Engine) signal(ctx context.Context, s Signal, values data.Values, by process.By) (int, error) {
	alarms, err := e.store.Listeners(ctx, s.Name, s.Requester)
	if err != nil {
		return 0, unavailable(err)
	}
	starts, err := e.store.SignalStarts(ctx, s.Name)
	if err != nil {
		return 0, unavailable(err)
	}
	commands := map[uuid.UUID][]process.Command{}
	for _, id := range alarms {
		commands[ids.Root(id)] = append(commands[ids.Root(id)], process.Trigger{ID: id, Kind: definition.OnSignal, Data: values})
	}
	var reached atomic.Int64
	group := e.group()
	for id, own := range commands {
		group.Go(func() error {
			err := e.request(ctx, id, &request{by: by, do: applyEach(own)})
			if err == nil {
				reached.Add(1)
			}
			return err
		})
	}
	cause := address(s.Requester, cmp.Or(s.ID, rand.Text()))
	for _, start := range starts {
		group.Go(func() error {
			_, err := e.startByEvent(ctx, start, cause+start.ID.String(), root{by: by, Create: process.Create{Requester: s.Requester, Context: values}})
			if err == nil {
				reached.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	if errors.Is(err, ErrNotFound) {
		err = nil // purged meanwhile
	}
	return int(reached.Load()), unavailable(err)
}

// group runs commands side by side, so that their commits are grouped. A
// transaction can do only one thing at a time.
func (e *Engine) group() *errgroup.Group {
	group := new(errgroup.Group)
	if group.SetLimit(2 * fullGroup); e.store.Joined() {
		group.SetLimit(1)
	}
	return group
}
