package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/wfmc"
)

const assorted = `<Package xmlns="http://www.wfmc.org/2009/XPDL2.2" Id="assorted">
<Participants><Participant Id="clerk"><ParticipantType Type="ROLE"/></Participant></Participants>
<Applications><Application Id="outside"/></Applications><WorkflowProcesses>
<WorkflowProcess Id="job"><Activities><Activity Id="a"><Implementation><Task><TaskApplication Id="outside"/></Task></Implementation></Activity></Activities></WorkflowProcess>
<WorkflowProcess Id="caller"><Activities><Activity Id="a"><Implementation><SubFlow Id="quick"/></Implementation></Activity></Activities></WorkflowProcess>
<WorkflowProcess Id="quick"><Activities><Activity Id="a"><Route/></Activity></Activities></WorkflowProcess>
<WorkflowProcess Id="mail"><Activities><Activity Id="a"><Event><IntermediateEvent Trigger="Message"><TriggerResultMessage CatchThrow="CATCH"><Message Id="m" Name="m"/></TriggerResultMessage></IntermediateEvent></Event></Activity></Activities></WorkflowProcess>
<WorkflowProcess Id="timer"><DataFields><DataField Id="due"/></DataFields><Activities><Activity Id="a"><Event><IntermediateEvent Trigger="Timer"><TriggerTimer><TimeDate>due</TimeDate></TriggerTimer></IntermediateEvent></Event></Activity></Activities></WorkflowProcess>
</WorkflowProcesses></Package>`

// median times f a number of times, and returns the middle in milliseconds.
func median(label string, times int, f func() error) (figure, error) {
	took := make([]time.Duration, times)
	for i := range took {
		began := time.Now()
		if err := f(); err != nil {
			return figure{}, fmt.Errorf("%s: %w", label, err)
		}
		took[i] = time.Since(began)
	}
	slices.Sort(took)
	return figure{label, took[times/2].Seconds() * 1000, "ms"}, nil
}

// operations times each of the library's other calls, one at a time.
func (o *ours) operations(ctx context.Context, suffix string) (figures []figure, err error) {
	e := o.engine
	db, err := pgx.Connect(ctx, o.url)
	if err != nil {
		return nil, err
	}
	defer db.Close(ctx)
	request := func(definition string) wfmc.Request {
		return wfmc.Request{Definition: definition, Requester: "bench", Key: fmt.Sprint(o.keys.Add(1))}
	}
	for _, op := range []struct {
		label string
		run   func() error
	}{
		{"deploy", func() error {
			return errOf(e.Deploy(ctx, "assorted.xpdl", fmt.Appendf(nil, "%s<!-- %d -->", assorted, o.keys.Add(1))))
		}},
		{"start in a caller's transaction", func() error {
			return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { return errOf(e.WithTx(tx).Start(ctx, request("quick"))) })
		}},
		{"run a sub-flow", func() error { return errOf(e.Run(ctx, request("caller"))) }},
		{"start, claim and complete a job", func() error {
			_, startErr := e.Start(ctx, request("job"))
			jobs, err := e.ClaimWork(ctx, wfmc.WorkRequest{Worker: "w", Applications: []string{"outside"}})
			if len(jobs) == 0 {
				return errors.Join(startErr, err, errors.New("there is no job"))
			}
			return e.CompleteWork(ctx, wfmc.Attempt{ActivityID: jobs[0].ActivityID, Number: jobs[0].Attempt, Worker: "w"}, nil)
		}},
		{"start, send a message, wait", func() error {
			r := request("mail")
			p, err := e.Start(ctx, r)
			return errors.Join(err, errOf(e.SendMessage(ctx, wfmc.Message{Name: "m", Key: r.Key})), errOf(e.Wait(ctx, p.ID)))
		}},
		{"a work list of 50", func() error { return errOf(e.WorkList(ctx, wfmc.Resource{Name: "u"}, wfmc.Page{Limit: 50})) }},
	} {
		f, err := median(op.label+suffix, 41, op.run)
		if err != nil {
			return nil, err
		}
		figures = append(figures, f)
	}
	return figures, nil
}

func errOf[T any](_ T, err error) error { return err }
