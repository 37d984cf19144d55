package wfmc

import (
	"context"
	"time"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/sql"
)

// Manager is a WfProcessMgr: one version of a deployed definition. Its
// processes are listed by [Engine.Processes] with [Filter.Definition].
type Manager struct {
	// ID is the process's id in its file.
	ID          string `json:"id"`
	Version     int    `json:"version"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Package     string `json:"package,omitempty"`

	// Enabled holds for all versions.
	Enabled bool `json:"enabled"`

	// ContextSignature has every variable that a caller may set, and
	// ResultSignature the OUT and INOUT parameters.
	ContextSignature map[string]data.Type `json:"context_signature"`
	ResultSignature  map[string]data.Type `json:"result_signature"`

	DeployedAt time.Time `json:"deployed_at"`
	DeployedBy string    `json:"deployed_by"`

	// Graph is shared with running processes, and must not be changed.
	Graph *definition.Process `json:"-"`
}

// Manager returns a version of a definition. Version zero is the latest.
func (e *Engine) Manager(ctx context.Context, id string, version int) (Manager, error) {
	row, err := new(view).definition(ctx, e.store, id, version)
	if err != nil {
		return Manager{}, err
	}
	return e.managerOf(ctx, row)
}

// Managers returns the latest version of every definition, in order of id.
func (e *Engine) Managers(ctx context.Context) ([]Manager, error) {
	rows, err := e.store.LatestDefinitions(ctx)
	managers := make([]Manager, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		managers[i], err = e.managerOf(ctx, rows[i])
	}
	return managers, unavailable(err)
}

func (e *Engine) managerOf(ctx context.Context, row sql.DefinitionRow) (Manager, error) {
	graph, err := e.node.library(ctx, e.store).BySerial(row.Serial)
	if err != nil {
		return Manager{}, unavailable(err)
	}
	m := Manager{
		ID: row.ID, Version: row.Version, Name: graph.Name, Description: graph.Description, Package: graph.Package,
		Enabled: row.Enabled, DeployedAt: row.DeployedAt.UTC(), DeployedBy: row.DeployedBy, Graph: graph,
		ContextSignature: map[string]data.Type{}, ResultSignature: map[string]data.Type{},
	}
	for _, field := range graph.Fields {
		if field.Mode != definition.Out {
			m.ContextSignature[field.Name] = field.Type
		}
		if field.Mode.IsOut() {
			m.ResultSignature[field.Name] = field.Type
		}
	}
	return m, nil
}

// Enable lets a definition's processes be created again.
func (e *Engine) Enable(ctx context.Context, id string, by By) error {
	return e.setEnabled(ctx, id, true, by)
}

// Disable refuses new requests for a definition with [ErrNotEnabled]. Its open
// processes go on, and others may still call it as a sub-flow.
func (e *Engine) Disable(ctx context.Context, id string, by By) error {
	return e.setEnabled(ctx, id, false, by)
}

func (e *Engine) setEnabled(ctx context.Context, id string, enabled bool, by By) error {
	return e.administer(ctx, by, func(a *admin) error {
		if _, err := new(view).definition(ctx, a.store, id, 0); err != nil {
			return err
		}
		if changed, err := a.store.SetEnabled(ctx, id, enabled); !changed {
			return err
		}
		event := a.event(audit.ManagerStateChanged)
		event.Definition, event.OldData, event.NewData = id, data.Values{"enabled": data.Bool(!enabled)}, data.Values{"enabled": data.Bool(enabled)}
		return a.record("", event)
	})
}
