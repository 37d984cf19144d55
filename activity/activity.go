// Package activity owns what the engine and the code that does an activity's
// work agree on: the lifecycle, the work that a handler is given, the errors
// by which it answers, and when it is tried again.
package activity

import (
	"github.com/looplab/fsm"

	"github.com/wfmc-go/engine/lifecycle"
)

// Lifecycle is the state model of a WfActivity. Unlike a process, an activity
// can be suspended before it starts, and can be given back.
var Lifecycle = lifecycle.Declare(fsm.Events{
	lifecycle.Move("start", lifecycle.Running, lifecycle.NotStarted),
	lifecycle.Move("release", lifecycle.NotStarted, lifecycle.Running),
	lifecycle.Move("suspend", lifecycle.Suspended, lifecycle.NotStarted, lifecycle.Running),
	lifecycle.Move("resume", lifecycle.Running, lifecycle.Suspended),
	lifecycle.Move("resume_unstarted", lifecycle.NotStarted, lifecycle.Suspended),
	lifecycle.Move("complete", lifecycle.Completed, lifecycle.Running),
	lifecycle.Move("terminate", lifecycle.Terminated, lifecycle.NotStarted, lifecycle.Running, lifecycle.Suspended),
	lifecycle.Move("abort", lifecycle.Aborted, lifecycle.NotStarted, lifecycle.Running, lifecycle.Suspended),
})
