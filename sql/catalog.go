package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/wfmc-go/engine/definition"
	"github.com/wfmc-go/engine/process"
)

// Revision returns a value that changes with every change to the definitions,
// their managers or the tokens. Requesters are only ever added, so they leave it alone.
func (s Store) Revision(ctx context.Context) (uuid.UUID, error) {
	revision, _, err := first(list(ctx, s, "", pgx.RowTo[uuid.UUID], `SELECT revision FROM wfmc.catalog`))
	return revision, err
}

// ChangeCatalog calls f in a transaction, one at a time across all nodes.
func (s Store) ChangeCatalog(ctx context.Context, f func(Store) error) error {
	change := func(s Store, _ pgx.Tx) error {
		if _, err := s.exec(ctx, "", `UPDATE wfmc.catalog SET revision = gen_random_uuid()`); err != nil {
			return err
		}
		return f(s)
	}
	if s.Joined() {
		return change(s, s.tx)
	}
	return s.transact(ctx, durable+`, `+byIndex+`, `+impatient, change)
}

// AddFile stores a deployed file unless its bytes are there.
func (s Store) AddFile(ctx context.Context, digest []byte, file definition.File, pkg string, now time.Time) error {
	_, err := s.exec(ctx, "", `
		INSERT INTO wfmc.file (digest, name, package, content, deployed_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT DO NOTHING`, digest, file.Name, pkg, file.Content, now)
	return err
}

// Files returns the latest file of each package.
func (s Store) Files(ctx context.Context) ([]definition.File, error) {
	return list(ctx, s, "", pgx.RowToStructByPos[definition.File],
		`SELECT DISTINCT ON (package) name, content FROM wfmc.file ORDER BY package, deployed_at DESC`)
}

// DefinitionRow is a version of a definition, without its graph.
type DefinitionRow struct {
	Serial     int64
	ID         string
	Version    int
	Enabled    bool
	DeployedAt time.Time
	DeployedBy string
}

const selectDefinitions = `
	SELECT d.serial, d.id, d.version, m.enabled, d.deployed_at, d.deployed_by
	FROM wfmc.definition d JOIN wfmc.manager m ON m.id = d.id`

func (s Store) definitions(ctx context.Context, rest string, args ...any) ([]DefinitionRow, error) {
	return list(ctx, s, "", pgx.RowToStructByPos[DefinitionRow], selectDefinitions+rest, args...)
}

// AddDefinition stores p as the next version, unless the same file gave the same
// graph before. It returns the version that has it. Call it in ChangeCatalog.
func (s Store) AddDefinition(ctx context.Context, p *definition.Process, file []byte, actor string, now time.Time) (row DefinitionRow, added bool, err error) {
	graph, err := json.Marshal(p)
	if err != nil {
		return row, false, err
	}
	const same = `d.id = $1 AND d.file = $2 AND d.graph::text = $3::text`
	n, err := s.exec(ctx, "", `
		WITH manager AS (INSERT INTO wfmc.manager (id) VALUES ($1) ON CONFLICT DO NOTHING)
		INSERT INTO wfmc.definition (id, version, file, graph, package, deployed_at, deployed_by)
		SELECT $1, (SELECT coalesce(max(version), 0) + 1 FROM wfmc.definition WHERE id = $1), $2, $3::text::json, $4, $5, $6
		WHERE NOT EXISTS (SELECT FROM wfmc.definition d WHERE `+same+`)`, p.ID, file, graph, p.Package, now, actor)
	if err != nil {
		return row, false, err
	}
	row, _, err = first(s.definitions(ctx, ` WHERE `+same, p.ID, file, graph))
	return row, n > 0, err
}

// Definition finds a version of a definition. Version zero is the latest.
func (s Store) Definition(ctx context.Context, id string, version int) (DefinitionRow, bool, error) {
	return first(s.definitions(ctx, ` WHERE d.id = $1 AND $2::bigint IN (0, d.version) ORDER BY d.version DESC LIMIT 1`, id, version))
}

// LatestDefinitions lists the latest version of each definition.
func (s Store) LatestDefinitions(ctx context.Context) ([]DefinitionRow, error) {
	return s.definitions(ctx, ` WHERE d.version = (SELECT max(version) FROM wfmc.definition WHERE id = d.id) ORDER BY d.id`)
}

// Callee finds what a sub-flow calls: the process that came in the caller's own
// file, else the latest of that id. An empty pkg allows any package.
func (s Store) Callee(ctx context.Context, caller int64, id, pkg string) (row DefinitionRow, sameFile, found bool, err error) {
	row, found, err = first(s.definitions(ctx, `
		WHERE d.id = $2 AND $3 IN ('', d.package) AND d.file = (SELECT file FROM wfmc.definition WHERE serial = $1)
		ORDER BY abs(d.serial - $1) LIMIT 1`, caller, id, pkg))
	if found || err != nil {
		return row, found, found, err
	}
	row, found, err = first(s.definitions(ctx, ` WHERE d.id = $1 AND $2 IN ('', d.package) ORDER BY d.version DESC LIMIT 1`, id, pkg))
	return row, false, found, err
}

// Graph reads and links the definition with that serial.
func (s Store) Graph(ctx context.Context, serial int64) (*definition.Process, error) {
	p := &definition.Process{Serial: serial}
	scan := func(row pgx.CollectableRow) (graph []byte, err error) {
		err = row.Scan(&p.Version, &graph)
		return graph, err
	}
	graph, _, err := first(list(ctx, s, "", scan, `SELECT version, graph::text FROM wfmc.definition WHERE serial = $1`, serial))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(graph, p); err != nil {
		return nil, fmt.Errorf("%w: definition %d is missing or cannot be read: %w", process.ErrDamaged, serial, err)
	}
	p.Link()
	return p, nil
}

// SetEnabled reports whether that changed the manager. Call it in ChangeCatalog.
func (s Store) SetEnabled(ctx context.Context, id string, enabled bool) (bool, error) {
	rows, err := s.exec(ctx, "", `UPDATE wfmc.manager SET enabled = $2 WHERE id = $1 AND enabled <> $2`, id, enabled)
	return rows > 0, err
}
