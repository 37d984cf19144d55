package process_test

import (
	"fmt"
	"testing"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// BenchmarkGrowth completes n tasks, a commit each. Cost is linear if the
// figures for each task stay level from one n to the next.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range []string{"instances", "and", "or", "or-long-branch"} {
		for _, n := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", shape, n), func(b *testing.B) {
				p, stored := grown(shape, n), 0
				for b.Loop() {
					stored = completeAll(b, p)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/task")
				b.ReportMetric(float64(stored)/float64(n), "B/task")
			})
		}
	}
}

func grown(shape string, n int) *definition.Process {
	task := []definition.Step{{Kind: definition.Person}}
	split, join := &definition.Activity{ID: "split"}, &definition.Activity{ID: "join", Join: definition.JoinPossible}
	p := &definition.Process{Flow: definition.Flow{Activities: []*definition.Activity{split, join}, Entries: []string{"split"}}}
	g, last := &grower{}, split
	g.connect(&p.Flow, split, join)
	switch shape {
	case "instances":
		split.Steps, split.Loop, n = task, &definition.Loop{Over: number(n), Parallel: true, Index: "index"}, 0
	case "and":
		join.Join = definition.JoinAll
	}
	for i := range n {
		a := &definition.Activity{ID: fmt.Sprint("a", i), Steps: task}
		p.Activities = append(p.Activities, a)
		g.connect(&p.Flow, last, a)
		if shape == "or-long-branch" && i < n-1 {
			last = a
		} else {
			g.connect(&p.Flow, a, join)
		}
	}
	p.Link()
	return p
}

func completeAll(b *testing.B, p *definition.Process) (stored int) {
	tree := process.New(rootID)
	for queue := []process.Command{process.Create{Definition: p}, process.Start{ID: rootID}}; len(queue) > 0; queue = queue[1:] {
		if err := tree.Apply(queue[0], process.Env{}); err != nil {
			b.Fatal(err)
		}
		change := tree.Flush()
		stored += len(must(change.AppendPatch(nil)))
		for _, x := range change.Queued {
			queue = append(queue, process.Complete{ID: x.ID()})
		}
		change.Release()
	}
	if !tree.Root().State.Closed() {
		b.Fatal("the process is still open")
	}
	return stored
}
