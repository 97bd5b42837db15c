package tune

import (
	"os"
	"runtime"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNext(t *testing.T) {
	for _, c := range []struct {
		n, most int
		used    float64
		want    int
	}{
		{1, 8, 0, 1}, {1, 8, 0.8, 1}, {1, 8, 0.95, 2}, {1, 1, 1, 1}, {2, 8, 0.95, 2}, {2, 8, 0.5, 1}, {4, 6, 3.9, 6}, {3, 3, 0.1, 2},
	} {
		if got := next(c.n, c.most, c.used); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestCoresStartsWithOneUnlessTold(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	t.Setenv("GOMAXPROCS", "4")
	Cores(t.Context())
	if got := runtime.GOMAXPROCS(0); got != 4 {
		t.Fatalf("GOMAXPROCS=4 became %d", got)
	}
	os.Unsetenv("GOMAXPROCS")
	go Cores(t.Context())
	rig.Eventually(t, "one core", func() bool { return runtime.GOMAXPROCS(0) == 1 })
}
