package limits

import (
	"io"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20

	// What the kernel may hold of bytes that nobody has read.
	pipeSlack   = 1*mib + 64*kib
	socketSlack = 16 * mib

	// A flood ends here, so that a missing limit fails the test and not the machine.
	floodBytes = 128 * mib
)

// flood writes start, and then filler until w fails. It returns what w took.
func flood(w io.Writer, start, filler string) int {
	chunk := []byte(strings.Repeat(filler, 32*kib/len(filler)+1))
	taken, err := io.WriteString(w, start)
	for n := 0; err == nil && taken < floodBytes; taken += n {
		n, err = w.Write(chunk)
	}
	return taken
}

// wantTaken waits for a flood to end, and requires its size to be in a range.
func wantTaken(t *testing.T, taken <-chan int, least, most int) {
	t.Helper()
	rig.Eventually(t, "the flood to be cut off", func() bool { return len(taken) > 0 })
	if n := <-taken; n < least || n > most {
		t.Errorf("%d bytes were taken, want %d to %d", n, least, most)
	}
}

// wantExit requires a status, and each part on standard error.
func wantExit(t *testing.T, r rig.Result, code int, parts ...string) {
	t.Helper()
	if r.Code != code {
		t.Errorf("exit status %d, want %d", r.Code, code)
	}
	for _, part := range parts {
		assert.Contains(t, "the output", r.Stderr, part)
	}
}

// inspecting starts a proxy that inspects the site.
func inspecting(t *testing.T, s *rig.Site, args ...string) *rig.Proxy {
	t.Helper()
	o := s.Options(args...)
	o.Policy = s.Policy(`methods: ["*"]`)
	o.CADir = rig.NewCADir(t)
	return rig.Serve(t, o)
}
