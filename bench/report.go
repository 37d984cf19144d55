package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"text/tabwriter"
)

// result is one engine's showing on one workload.
type result struct {
	Engine    string   `json:"engine"`
	Workload  workload `json:"workload"`
	Callers   int      `json:"callers"`
	Processes int      `json:"processes"`
	PerSecond float64  `json:"per_second"`
	P50       float64  `json:"p50_ms"`
	P99       float64  `json:"p99_ms"`
	WALBytes  int64    `json:"wal_bytes_per_process"`
	Ratio     float64  `json:"ratio_to_dbos,omitempty"` // of PerSecond; absent if DBOS did not run
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

func compareWithDBOS(results []result) {
	for _, peer := range results {
		for i, r := range results {
			if peer.Engine == "dbos" && peer.Workload == r.Workload {
				results[i].Ratio = round(r.PerSecond / peer.PerSecond)
			}
		}
	}
}

func printJSON(w io.Writer, results []result) error {
	lines := json.NewEncoder(w)
	for _, r := range results {
		if err := lines.Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func printTable(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "workload\tcallers\tengine\tper second\tp50 ms\tp99 ms\tWAL bytes each\tto DBOS\t")
	for _, r := range results {
		ratio := "-"
		if r.Ratio > 0 {
			ratio = fmt.Sprintf("%.2f×", r.Ratio)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%.0f\t%.1f\t%.1f\t%d\t%s\t\n",
			r.Workload, r.Callers, r.Engine, r.PerSecond, r.P50, r.P99, r.WALBytes, ratio)
	}
	return table.Flush()
}
