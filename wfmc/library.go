package wfmc

import (
	"context"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/sql"
)

// library gives the kernel its definitions, for the length of one command.
type library struct {
	ctx     context.Context
	store   sql.Store
	catalog *catalog
}

func (n *node) library(ctx context.Context, store sql.Store) *library {
	return &library{ctx: ctx, store: store, catalog: &n.catalog}
}

func (l *library) BySerial(serial int64) (*definition.Process, error) {
	graph, ok := l.catalog.graphs.Load(serial)
	if !ok {
		p, err := l.store.Graph(l.ctx, serial)
		if err != nil {
			return nil, err
		}
		graph, _ = l.catalog.graphs.LoadOrStore(serial, p)
	}
	return graph.(*definition.Process), nil
}

func (l *library) Callee(caller *definition.Process, call *definition.Step) (*definition.Process, error) {
	if callee, ok := l.catalog.callees.Load(call); ok {
		return callee.(*definition.Process), nil
	}
	row, sameFile, found, err := l.store.Callee(l.ctx, caller.Serial, call.Name, call.Package)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, ErrNotFound.Errorf("definition %q is not deployed", call.Name)
	}
	callee, err := l.BySerial(row.Serial)
	if err == nil && sameFile {
		l.catalog.callees.Store(call, callee)
	}
	return callee, err
}
