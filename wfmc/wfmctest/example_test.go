package wfmctest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/wfmc-go/engine/activity"
	"github.com/wfmc-go/engine/wfmc"
	"github.com/wfmc-go/engine/wfmc/wfmctest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	engine, err := wfmctest.Load("../../internal/cli/order.xpdl")
	check(err)
	wfmctest.Handle(engine, "reserveStock", func(ctx context.Context, _ struct{}) (struct{}, error) {
		if activity.FromContext(ctx).Attempt == 1 {
			return struct{}{}, errors.New("the warehouse does not answer")
		}
		return struct{}{}, nil
	}, nil)

	order, err := engine.Start(wfmc.Request{Definition: "order", Context: map[string]any{"order": "A-1", "amount": 5000}})
	check(err)
	fmt.Println(order.Open())
	check(engine.Advance(time.Second)) // the retry falls due
	fmt.Println(order.Open())

	check(order.Claim("approve", "user1", "sales"))
	check(order.Complete("approve", map[string]any{"approved": true}))
	check(order.Complete("bill", map[string]any{"invoice": "I-7"}))
	fmt.Println(order.State(), order.Trace(), order.Notifications()[0].Result["invoice"])
	// Output:
	// [reserve]
	// [approve]
	// closed.completed [reserve approve bill] "I-7"
}
