package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// memory is this program's, in bytes. The database's is not counted.
type memory struct{ heap, resident int }

// watchMemory samples until it is stopped, and then gives the largest heap,
// garbage included, and the most by which the resident size grew. It needs Linux.
func watchMemory() (stop func() (memory, error)) {
	debug.FreeOSMemory() // or what earlier work left would hide the growth
	start, err := readMemory()
	peak, stopped := start, make(chan struct{})
	go func() {
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case stopped <- struct{}{}:
				return
			case <-tick:
				now, readErr := readMemory()
				peak, err = memory{max(peak.heap, now.heap), max(peak.resident, now.resident)}, cmp.Or(err, readErr)
			}
		}
	}()
	return func() (memory, error) {
		<-stopped
		return memory{peak.heap, peak.resident - start.resident}, err
	}
}

func readMemory() (memory, error) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	var size, resident int
	pages, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(pages), &size, &resident)
	}
	return memory{int(heap[0].Value.Uint64()), resident * os.Getpagesize()}, err
}
