package run

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/test/rig"
)

// The command's child outlives it. It holds a download open, then tries another.
const survivor = `(curl -sN "$0" >download; curl -s "$0" >>download; echo $? >status) >/dev/null 2>&1 &
echo pids $$ $PPID; exec sleep 100 >/dev/null 2>&1`

func TestEitherSideDying(t *testing.T) {
	t.Parallel()
	for victim, status := range map[string]int{"wrapper": -1, "command": 137} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			s := workspaceAt(t, rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, "start\n")
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			})).unconfined()
			s.need("curl")
			written := func(name string) string {
				var text []byte
				rig.Eventually(t, "the file "+name, func() bool {
					text, _ = os.ReadFile(s.path(name)) // it may not be there yet
					return strings.HasSuffix(string(text), "\n")
				})
				return string(text)
			}
			j := startJob(t, s, "sh", "-c", survivor, s.URL("/"))
			witness := j.witness()
			written("download")

			j.kill(map[string]int{"wrapper": j.wrapper, "command": j.command}[victim], unix.SIGKILL)
			assert.Equal(t, "exit status", j.Wait(t).Code, status)
			awaitState(t, "Z", j.command, witness)
			assert.Equal(t, "curl's status, which is 7 if it cannot connect", written("status"), "7\n")
			assert.Equal(t, "requests", len(s.Origin.Requests()), 1)
		})
	}
}

func TestEitherSideDyingEndsEveryConfinedProcess(t *testing.T) {
	t.Parallel()
	for victim, status := range map[string]int{"wrapper": -1, "command": 137} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			s := newWorkspace(t)
			const script = `sleep 100 & echo pids $$ $PPID $!; wait`
			j := startJob(t, s, "sh", "-c", script)
			background, _ := s.outerPIDs(s.parsePID(strings.Fields(j.Stdout())[3]), 1)
			witness := j.witness()

			pids := map[string]int{"wrapper": j.wrapper, "command": j.command}
			j.kill(pids[victim], unix.SIGKILL)
			assert.Equal(t, "exit status", j.Wait(t).Code, status)
			awaitState(t, "Z", j.command, background, witness)
		})
	}
}
