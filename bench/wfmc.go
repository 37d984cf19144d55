package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/wfmc"
)

// ours is wfmc as shipped: default settings, full history, a start key for each
// process, and a requester that receives every notification.
type ours struct {
	setup
	engine *wfmc.Engine
	keys   atomic.Int64
}

func openWFMC(ctx context.Context, s setup) (engine, error) {
	return openOurs(ctx, s, wfmc.Observer{})
}

func openOurs(ctx context.Context, s setup, observer wfmc.Observer) (*ours, error) {
	e, err := wfmc.Open(ctx, wfmc.Config{DatabaseURL: s.url, Schema: s.schema, Observer: observer})
	if err != nil {
		return nil, err
	}
	o := &ours{setup: s, engine: e}
	wfmc.Handle(e, "step", func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }, nil)
	if _, err := e.Deploy(ctx, "bench.xpdl", xpdlOf(s.workload)); err != nil {
		return nil, errors.Join(err, o.close())
	}
	requester, err := e.RegisterRequester(ctx, "bench")
	if err != nil {
		return nil, errors.Join(err, o.close())
	}
	go requester.Receive(ctx, func(context.Context, audit.Event) error { return nil }) //nolint:errcheck // ends with the engine
	return o, nil
}

func (o *ours) run(ctx context.Context) error {
	request := wfmc.Request{Definition: "bench", Requester: "bench", Key: strconv.FormatInt(o.keys.Add(1), 10)}
	p, err := o.engine.Start(ctx, request)
	if err == nil && o.workload == wait {
		err = o.engine.Complete(ctx, p.Activities[0].ID, nil, wfmc.By{})
	}
	if err == nil {
		_, err = o.engine.Wait(ctx, p.ID)
	}
	return err
}

// count runs a query in which "wfmc." stands for the schema.
func (o *ours) count(ctx context.Context, query string) (n int, err error) {
	conn, err := pgx.Connect(ctx, o.url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, strings.ReplaceAll(query, "wfmc.", pgx.Identifier{o.schema}.Sanitize()+".")).Scan(&n)
	return n, err
}

func (o *ours) settle(ctx context.Context, _ int) error {
	for {
		if n, err := o.count(ctx, `SELECT count(*) FROM (SELECT FROM wfmc.notification LIMIT 1) n`); n == 0 || err != nil {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (o *ours) verify(ctx context.Context, processes int) error {
	completed, err := o.count(ctx, `SELECT count(*) FROM wfmc.performers WHERE state = 'closed.completed' AND undelivered = 0`)
	if err != nil {
		return err
	}
	steps, err := o.count(ctx, `SELECT count(*) FROM wfmc.events WHERE activity LIKE 'step%' AND new_state = 'closed.completed'`)
	if want := processes * o.workload.steps(); err == nil && (completed != processes || steps != want) {
		return fmt.Errorf("%d processes and %d steps are stored, not %d and %d", completed, steps, processes, want)
	}
	return err
}

func (o *ours) close() error { return o.engine.Close(context.Background()) }

func xpdlOf(w workload) []byte {
	var activities, transitions strings.Builder
	connect := func(from, to string) {
		fmt.Fprintf(&transitions, `<Transition Id="%s-%s" From="%[1]s" To="%[2]s"/>`, from, to)
	}
	switch w {
	case wait:
		activities.WriteString(`<Activity Id="task"><Implementation><Task><TaskManual/></Task></Implementation></Activity>`)
	case fan10:
		activities.WriteString(`<Activity Id="split"><Route GatewayType="Parallel"/></Activity><Activity Id="join"><Route GatewayType="Parallel"/></Activity>`)
	}
	for i := range w.steps() {
		step := "step" + strconv.Itoa(i)
		fmt.Fprintf(&activities, `<Activity Id="%s"><Implementation><Task><TaskApplication Id="step"/></Task></Implementation></Activity>`, step)
		if w == fan10 {
			connect("split", step)
			connect(step, "join")
		} else if i > 0 {
			connect("step"+strconv.Itoa(i-1), step)
		}
	}
	return fmt.Appendf(nil, `<Package xmlns="http://www.wfmc.org/2008/XPDL2.1" Id="bench"><Applications><Application Id="step"/></Applications>
<WorkflowProcesses><WorkflowProcess Id="bench"><Activities>%s</Activities><Transitions>%s</Transitions></WorkflowProcess></WorkflowProcesses></Package>`,
		&activities, &transitions)
}
