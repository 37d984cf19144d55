package integration

import (
	"fmt"
	"testing"
)

func TestStoredBytesGrowInProportion(t *testing.T) {
	instances := func(ordering string) func(int) (string, any) {
		return func(n int) (string, any) {
			loop := `<Loop LoopType="MultiInstance"><LoopMultiInstance MI_Ordering="` + ordering + `" MI_Condition="note.lines"/></Loop>`
			return flow("p", "", node("each", app, loop)), vars{"note": vars{"lines": make([]int, n)}}
		}
	}
	for name, build := range map[string]func(int) (string, any){
		"parallel instances":   instances("Parallel"),
		"sequential instances": instances("Sequential"),
		"branches": func(n int) (string, any) {
			edges, activities := "", []string{node("fork", fork), node("join", fork)}
			for i := range n {
				edges += fmt.Sprintf("fork>a%05[1]d a%05[1]d>join ", i)
				activities = append(activities, node(fmt.Sprintf("a%05d", i), app))
			}
			return flow("p", edges, activities...), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nothing)
			w.on("app", nil, succeed)
			stored := func(n int) (bytes int) {
				process, context := build(n)
				w.deploy(process)
				id := w.start("p", context)
				w.result(id)
				w.ok(w.db.QueryRow(w.ctx, w.sql(`SELECT sum(length(events::text) + length(patch)) FROM wfmc.history WHERE root_id = $1`), id).Scan(&bytes))
				return bytes
			}
			if small, large := stored(200), stored(2000); large > 12*small {
				t.Errorf("%d bytes for 200, and %d for 2000", small, large)
			}
		})
	}
}
