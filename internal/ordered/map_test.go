package ordered_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wfmc-go/engine/internal/ordered"
)

func TestItAgreesWithABuiltInMap(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var m ordered.Map[int]
		model := map[uint32]*int{}
		for step := range 500 {
			number := random.Uint32N(uint32(seed) + 1)
			if random.IntN(2) == 0 {
				m.Put(number, &step)
				model[number] = &step
			} else {
				m.Delete(number)
				delete(model, number)
			}
			var want []*int
			for _, number := range slices.Sorted(maps.Keys(model)) {
				want = append(want, model[number])
			}
			if m.Get(number) != model[number] || m.Len() != len(want) || !slices.Equal(m.Values(), want) {
				t.Fatalf("seed %d, step %d: it has %v, not %v", seed, step, m.Values(), want)
			}
		}
	}
}
