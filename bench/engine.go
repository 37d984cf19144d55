package main

import "context"

// engines are the contestants, by the name that -engines takes.
var engines = map[string]func(context.Context, setup) (engine, error){
	"dbos":        openDBOS,
	"wfmc":        openWFMC,
	"wfmc-http":   openHTTP,
	"river":       openRiver,
	"floor":       openFloor,
	"wfmc-chain":  openChain,
	"wfmc-python": openOutside("python", "step.py", "def main(): pass"),
	"wfmc-node":   openOutside("node", "step.mjs", "export default () => {};"),
}

// engine is one contestant, set up for one workload.
type engine interface {
	// run starts one process and waits for its result. Callers run it at once.
	run(ctx context.Context) error
	// settle returns when the work that finished processes left behind, such as
	// notifications, is done. The clock stops only then.
	settle(ctx context.Context, processes int) error
	// verify fails unless the database holds exactly that many completed
	// processes, each with all its steps.
	verify(ctx context.Context, processes int) error
	close() error
}

// setup is what an engine is opened with.
type setup struct {
	url      string
	schema   string // does not exist yet, and is dropped after the run
	workload workload
}

// workload is a shape of process. Its steps are Go functions that do nothing.
type workload string

const (
	one   workload = "one"   // one step
	seq10 workload = "seq10" // ten steps in sequence
	fan10 workload = "fan10" // ten steps in parallel, then a join
	wait  workload = "wait"  // really waits for a completion from outside, then ends
)

var workloads = []workload{one, seq10, fan10, wait}

// steps is how many Go functions one process calls.
func (w workload) steps() int {
	switch w {
	case one:
		return 1
	case seq10, fan10:
		return 10
	default:
		return 0
	}
}
