package sandbox

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEachProcessorHasAReceiver(t *testing.T) {
	set := func(processors ...int) (s unix.CPUSet) {
		for _, processor := range processors {
			s.Set(processor)
		}
		return s
	}
	for allowed, want := range map[unix.CPUSet][]unix.CPUSet{
		set():                {set(), set(), set()},
		set(1, 70):           {set(1), set(70), set(1)},
		set(0, 1, 2, 4, 900): {set(0, 4), set(1, 900), set(2)},
	} {
		if got := shareProcessors(allowed, len(want)); !slices.Equal(got, want) {
			t.Errorf("%x is shared as %x, want %x", allowed, got, want)
		}
	}
}
