// Command routing sends a customer down the VIP or the normal branch of a chain,
// and prints the steps that each took.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/wfmc-go/engine/wfmc"
)

func main() {
	if err := run(context.Background(), wfmc.Config{Schema: "routing_example"}, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type customer struct {
	Orders int `json:"orders"`
}

type offer struct {
	Discount int `json:"discount"`
}

func run(ctx context.Context, config wfmc.Config, out io.Writer) (err error) {
	engine, err := wfmc.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close(ctx)) }()

	wfmc.Handle(engine, "router", func(_ context.Context, c customer) (string, error) {
		if c.Orders >= 10 {
			return "vip", nil
		}
		return "normal", nil
	}, nil)
	wfmc.Handle(engine, "vip", func(context.Context, customer) (offer, error) { return offer{Discount: 15}, nil }, nil)
	wfmc.Handle(engine, "normal", func(context.Context, customer) (offer, error) { return offer{}, nil }, nil)
	if _, err := engine.DeployChain(ctx, "offer", "SWITCH(router).to(vip, normal)"); err != nil {
		return err
	}
	if _, err := engine.RegisterRequester(ctx, "shop"); err != nil {
		return err
	}

	for _, c := range []customer{{Orders: 12}, {Orders: 1}} {
		p, err := engine.Run(ctx, wfmc.Request{Definition: "offer", Requester: "shop", Context: c})
		if err != nil {
			return err
		}
		trace, err := engine.Trace(ctx, p.ID)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %s%% off\n", trace, p.Result["discount"])
	}
	return nil
}
