package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/jackc/pgx/v5"
)

// features are one-off measurements of wfmc alone, by the name that -feature takes.
var features = map[string]func(context.Context, plan, setup) ([]figure, error){
	"audit":  measureAudit,
	"bulk":   withOurs(measureBulk),
	"scale":  withOurs(measureScale),
	"soak":   withOurs(measureSoak),
	"bursts": withOurs(measureBursts),
}

// figure is one labelled result of a feature's measurement.
type figure struct {
	Label string  `json:"label"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

func (p plan) runFeature(ctx context.Context, url string) error {
	var figures []figure
	err := inSchema(ctx, url, func(s setup, _ *pgx.Conn) (err error) {
		figures, err = features[p.feature](ctx, p, s)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", p.feature, err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, f := range figures {
		if f.Value = round(f.Value); !p.json {
			fmt.Fprintf(table, "%s\t%g %s\n", f.Label, f.Value, f.Unit)
		} else if err := json.NewEncoder(os.Stdout).Encode(f); err != nil {
			return err
		}
	}
	return table.Flush()
}
