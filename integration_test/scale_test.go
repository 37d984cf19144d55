package integration

import (
	"fmt"
	"testing"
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
