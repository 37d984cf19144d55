package integration

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wfmc-go/engine/process"
	"github.com/wfmc-go/engine/sql"
)

func TestStoredBytesGrowInProportion(t *testing.T) {
	instances := func(ordering string) func(int) (string, any) {
		return func(n int) (string, any) {
			loop := `<Loop LoopType="MultiInstance"><LoopMultiInstance MI_Ordering="` + ordering + `" MI_Condition="note.lines"/></Loop>`
			return flow("p", "", node("each", manual, loop)), vars{"note": vars{"lines": make([]int, n)}}
		}
	}
	for name, build := range map[string]func(int) (string, any){
		"parallel instances":   instances("Parallel"),
		"sequential instances": instances("Sequential"),
		"branches": func(n int) (string, any) {
			edges, activities := "", []string{node("fork", fork), node("join", fork)}
			for i := range n {
				edges += fmt.Sprintf("fork>a%05[1]d a%05[1]d>join ", i)
				activities = append(activities, node(fmt.Sprintf("a%05d", i), manual))
			}
			return flow("p", edges, activities...), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nothing)
			stored := func(n int) (bytes int) {
				process, context := build(n)
				w.deploy(process)
				id := w.start("p", context)
				// One at a time, so that no two steps share a commit.
				for tasks := must(w.Waiting(w.ctx, id)); len(tasks) > 0; tasks = must(w.Waiting(w.ctx, id)) {
					for _, task := range tasks {
						if task.Kind == "task" {
							w.ok(w.Complete(w.ctx, task.ActivityID, nil, admin))
						}
					}
				}
				w.ok(w.db.QueryRow(w.ctx, w.sql(`SELECT sum(length(events::text) + length(patch)) FROM wfmc.history WHERE root_id = $1`), id).Scan(&bytes))
				return bytes
			}
			if small, large := stored(100), stored(1000); large > 12*small {
				t.Errorf("%d bytes for 100, and %d for 1000", small, large)
			}
		})
	}
}

func TestAWorkListPlannedForAnEmptyQueueReadsLittleOfALongOne(t *testing.T) {
	w := newWorld(t, nothing)
	w.ok(w.Close(w.ctx))
	config := w.db.Config()
	config.MaxConns = 1
	session := must(pgxpool.NewWithConfig(w.ctx, config))
	t.Cleanup(session.Close)
	store := sql.New(session, w.config.Schema)
	page := func() int {
		return len(must(store.Waits(w.ctx, must(store.Queues(w.ctx, process.ForPerson)), "", sql.WaitRow{}, 50)))
	}
	must(w.db.Exec(w.ctx, w.sql("ALTER TABLE wfmc.wait SET (autovacuum_enabled = off)")))
	must(w.db.Exec(w.ctx, w.sql("VACUUM ANALYZE wfmc.wait")))
	equal(t, "tasks", page(), 0)
	must(w.db.Exec(w.ctx, w.sql(`INSERT INTO wfmc.wait SELECT gen_random_uuid(), gen_random_uuid(), now() + i * interval '1s', $1, '', '' FROM generate_series(1, 5000) i`), process.ForPerson))
	equal(t, "tasks", page(), 50)
	must(session.Exec(w.ctx, "SELECT pg_stat_force_next_flush()"))
	equal(t, "indexes that gave many rows", w.count("pg_stat_all_indexes WHERE relid = 'wfmc.wait'::regclass AND idx_tup_read > 500"), 0)
	equal(t, "indexes that gave the page", w.count("pg_stat_all_indexes WHERE relid = 'wfmc.wait'::regclass AND idx_tup_read >= 50"), 1)
}

func TestABusyNodeAnalysesAQueueThatHasOutgrownItsPlans(t *testing.T) {
	w := newWorld(t, `process p; task work`)
	must(w.db.Exec(w.ctx, w.sql("ALTER TABLE wfmc.wait SET (autovacuum_enabled = off)")))
	must(w.db.Exec(w.ctx, w.sql("VACUUM ANALYZE wfmc.wait")))
	w.until("the planner to know", func() bool {
		together(100, func(int) { must(w.Start(w.ctx, request("p", nil))) })
		return w.count("pg_class WHERE oid = 'wfmc.wait'::regclass AND reltuples > 2000") == 1
	})
}
