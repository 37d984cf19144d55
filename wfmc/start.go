package wfmc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/google/uuid"

	"github.com/wfmc-go/engine/audit"
	"github.com/wfmc-go/engine/data"
	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/internal/ids"
	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

// Request asks for a process.
type Request struct {
	// Definition is the process's id in its file.
	Definition string
	// Version is the latest by default.
	Version int

	// Requester hears how the process ends. It must be registered.
	Requester string

	// Key makes the request safe to repeat: the same requester and key give the
	// same process for ever, and with other input [ErrKeyConflict].
	Key string

	// Context is the first data: a struct or a map, by the variables' names.
	Context any

	By By
}

// Start creates a process and starts it, in one commit. The process is returned
// as of that commit, with the activities that are open. If the key has a process
// already, that one is returned as it is now, with Repeated set.
func (e *Engine) Start(ctx context.Context, r Request) (Process, error) {
	return e.create(ctx, r, true)
}

// Create is [Engine.Start] without the start, which [Engine.StartCreated] does.
func (e *Engine) Create(ctx context.Context, r Request) (Process, error) {
	return e.create(ctx, r, false)
}

// Run is [Engine.Start] and then [Engine.Wait].
func (e *Engine) Run(ctx context.Context, r Request) (Process, error) {
	if e.store.Joined() {
		return Process{}, errWaitInTx
	}
	p, err := e.Start(ctx, r)
	if err != nil {
		return p, err
	}
	ended, err := e.Wait(ctx, p.ID)
	if ended.ID == uuid.Nil {
		return p, err
	}
	ended.Repeated = p.Repeated
	return ended, err
}

func (e *Engine) create(ctx context.Context, r Request, start bool) (Process, error) {
	r.By.Actor = cmp.Or(r.By.Actor, r.Requester)
	by, byErr := r.By.checked()
	values, valuesErr := valuesOf("context", r.Context)
	if err := cmp.Or(byErr, valuesErr, checkText("key", r.Key, maxName)); err != nil {
		return Process{}, err
	}
	var key *sql.StartKey
	if r.Key != "" {
		key = &sql.StartKey{Requester: r.Requester, Key: r.Key, Fingerprint: fingerprint(r.Definition, values)}
	}
	// A first try on the likely view spares a round trip. Its refusal proves nothing.
	for view := e.likelyView(); ; view = nil {
		made := root{Create: process.Create{Requester: r.Requester, Key: r.Key, Context: values}, key: key, by: by, unstarted: !start}
		var p Process
		var err error
		if view != nil {
			made.revision = view.revision
		} else if view, err = e.view(ctx); err != nil {
			return p, err
		}
		if err := view.requester(ctx, e.store, r.Requester); err != nil {
			return p, err
		}
		if made.Definition, err = e.startable(ctx, view, r); err == nil {
			p, err = e.createRoot(ctx, made)
		}
		refused := ErrorCode(err) != "" && !errors.Is(err, ErrUnavailable)
		if !refused && !errors.Is(err, errLost) {
			return p, err
		}
		// A key keeps its process even if the definition would now refuse the request.
		if key != nil {
			if p, found, err := e.repeat(ctx, key); found || err != nil {
				return p, err
			}
		}
		if refused && made.revision == uuid.Nil {
			return Process{}, err
		}
	}
}

func (e *Engine) startable(ctx context.Context, view *view, r Request) (*definition.Process, error) {
	row, err := view.definition(ctx, e.store, r.Definition, r.Version)
	if err != nil {
		return nil, err
	}
	if !row.Enabled {
		return nil, ErrNotEnabled.Errorf("definition %q is disabled", row.ID)
	}
	def, err := e.node.library(ctx, e.store).BySerial(row.Serial)
	if err == nil && def.Private {
		return nil, ErrCannotStart.Errorf("definition %q is private: it starts only as a sub-flow", row.ID)
	}
	return def, unavailable(err)
}

// root is how to make a root process.
type root struct {
	process.Create
	key       *sql.StartKey
	by        process.By
	entry     string
	unstarted bool
	// revision, unless it is zero, is the catalog's as far as this node knows.
	revision uuid.UUID
}

// createOnce makes a root that no requester's key stands for: one for each cause.
// It returns its id.
func (e *Engine) createOnce(ctx context.Context, cause string, r root) (uuid.UUID, error) {
	// No requester can have this name, which begins with a line break.
	r.key = &sql.StartKey{Key: r.Key, Requester: "\n" + cause, Fingerprint: []byte{}}
	for {
		p, err := e.createRoot(ctx, r)
		if !errors.Is(err, errLost) {
			return p.ID, err
		}
		if stored, found, err := e.store.StartKey(ctx, r.key.Requester, r.key.Key); found || err != nil {
			return stored.Root, err
		}
	}
}

func (e *Engine) createRoot(ctx context.Context, r root) (Process, error) {
	if !e.store.Joined() {
		select {
		case e.node.starts <- struct{}{}:
		case <-e.node.alive.Done():
			return Process{}, errClosed
		case <-ctx.Done():
			return Process{}, ctx.Err()
		}
	}
	id, create, key := ids.New(e.node.now()), r.Create, r.key
	var p Process
	err := e.request(ctx, id, &request{by: r.by, creates: true, do: func(t *tree, env process.Env) error {
		if t.revision = r.revision; key != nil {
			t.key = &sql.StartKey{Root: id, Key: key.Key, Requester: key.Requester, Fingerprint: key.Fingerprint}
		}
		err := t.Apply(create, env)
		if err == nil && !r.unstarted {
			err = t.Apply(process.Start{ID: id, Entry: r.entry}, env)
		}
		if err != nil {
			return err
		}
		t.root = sql.ProcessInfo{
			ID: id, Requester: create.Requester, State: t.Root().State, CreatedAt: env.Now, ChangedAt: env.Now,
			Subject: audit.Subject{Definition: create.Definition.ID, Version: create.Definition.Version, Key: create.Key},
		}
		p = t.process()
		return nil
	}})
	if err != nil {
		return Process{}, err
	}
	return p, nil
}

func (e *Engine) repeat(ctx context.Context, key *sql.StartKey) (p Process, found bool, err error) {
	stored, found, err := e.store.StartKey(ctx, key.Requester, key.Key)
	if !found {
		return p, false, unavailable(err)
	}
	if len(stored.Fingerprint) > 0 && !bytes.Equal(stored.Fingerprint, key.Fingerprint) {
		return p, true, ErrKeyConflict.Errorf("key %q of requester %q started process %s, with another definition or context", key.Key, key.Requester, stored.Root)
	}
	p, err = e.Process(ctx, stored.Root)
	p.Repeated = true
	return p, true, err
}

// fingerprint leaves the version out, so that a redeploy changes nothing.
func fingerprint(definition string, values data.Values) []byte {
	input := values.Fingerprint()
	sum := sha256.Sum256(append(input[:], definition...))
	return sum[:16]
}
