package wfmc

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/definition/liteflow"
	"github.com/wfmc-go/engine/lifecycle"
)

// DeployChain deploys one chain in LiteFlow's language, such as "THEN(a, WHEN(b, c))".
func (e *Engine) DeployChain(ctx context.Context, id, rule string) (Deployment, error) {
	return e.DeployFiles(ctx, []definition.File{liteflow.File(id, rule)}, DeployOptions{})
}

// Trace returns a process's steps from its history, as LiteFlow writes them: every
// attempt in the order of its start, as in "router[Route]==>vip".
func (e *Engine) Trace(ctx context.Context, id uuid.UUID) (string, error) {
	info, events, err := e.history(ctx, id, 0)
	if err != nil {
		return "", err
	}
	manager, err := e.Manager(ctx, info.Definition, info.Version)
	if err != nil {
		return "", err
	}
	var steps []string
	for event, err := range events {
		if err != nil {
			return "", err
		}
		started := event.Type == audit.ActivityStateChanged && event.OldState == lifecycle.NotStarted && event.NewState == lifecycle.Running
		if !started && (event.Type != audit.ActivityAttemptStarted || event.Attempt == 1) {
			continue
		}
		step := event.Activity
		if a := manager.Graph.Activity(step); a != nil && a.Name != "" {
			step += "[" + a.Name + "]"
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, "==>"), nil
}
