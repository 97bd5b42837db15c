package run

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestUnlinkedURLIsExplainedAndALinkedOneHasATrail(t *testing.T) {
	t.Parallel()
	s := workspaceAt(t, rig.NewSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="/story">Story</a>`)
	}))
	curl := s.need("curl")
	policy := fmt.Sprintf("version: 1\nstart: [%q]\nallow:\n"+
		"  - {host: %s, ports: [%d], addresses: [127.0.0.1/32], links: 1}\n",
		s.URL("/news"), rig.Host, s.Port)
	s.write("policy.yml", policy, 0o600)
	follow := func(path string) rig.Result {
		return s.run("--audit-log", "log.jsonl", "--fail-on-deny", "--",
			curl, "-sS", s.URL("/news"), s.URL(path))
	}

	linked := follow("/story")
	assert.Equal(t, "exit status", linked.Code, 0)
	assert.Equal(t, "summary", linked.Stderr, "")
	summary := s.bare(s.fetchgate, "audit", "log.jsonl").Stdout
	assert.Contains(t, "audit", summary, "0 denied, 0 errors", "Pages read", s.URL("/news"))
	assert.Equal(t, "unreadable lines", strings.Contains(summary, "Unreadable"), false)
	row := regexp.MustCompile(`(\w{20})  https://\S+/story`).FindStringSubmatch(summary)
	if row == nil {
		t.Fatalf("the story is not among the pages:\n%s", summary)
	}
	assert.Contains(t, "trail", s.bare(s.fetchgate, "audit", "--id", row[1], "log.jsonl").Stdout,
		"linked from  "+s.URL("/news")+" (start URL")

	redirected := follow("/story/")
	assert.Equal(t, "exit status after a near miss", redirected.Code, 0)
	assert.Equal(t, "summary", redirected.Stderr, "")
	summary = s.bare(s.fetchgate, "audit", "--fail-on", "any", "log.jsonl").Stdout
	assert.Contains(t, "audit", summary, "0 denied, 0 errors")
	assert.Lacks(t, "audit", summary, "Unreadable")

	refused := follow("/storey")
	assert.Equal(t, "exit status after a refusal", refused.Code, 3)
	assert.Contains(t, "summary", refused.Stderr, "1 x deny not_linked origin.test: GET /storey: ",
		"it is nearly "+s.URL("/story"), "under start in policy.yml")

	s.write("policy.yml", policy+"mode: report\n", 0o600)
	reported := follow("/storey")
	assert.Equal(t, "exit status in report mode", reported.Code, 0)
	assert.Contains(t, "summary", reported.Stderr, "would_deny not_linked", "it is nearly")
}

func TestOriginDoesNotSeeTheEndOfTheRun(t *testing.T) {
	t.Parallel()
	for name, interrupted := range map[string]bool{"it waits": false, "it is interrupted": true} {
		t.Run(name, func(t *testing.T) {
			finish := make(chan struct{})
			s := workspaceWithOneLink(t, func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).Flush()
				select {
				case <-finish:
				case <-r.Context().Done():
				}
			})
			run := rig.Start(t, s.cmd(s.wrap("--audit-log", "log.jsonl", "--",
				s.need("curl"), "-sSI", s.URL("/"))...))
			run.AwaitStderr(t, "waiting up to 30s", 1)
			want := "close"
			if interrupted {
				run.Signal(t, os.Interrupt)
				want = "close shutdown"
			} else {
				close(finish)
			}
			assert.Equal(t, "exit status", run.Wait(t).Code, 0)
			records := rig.ReadRecords(t, s.path("log.jsonl"))
			assert.Equal(t, "the fetch's record", records[len(records)-1].Summary(), want)
		})
	}
}

// run stops whenever its command does, and a command can stop itself.
func TestCommandCannotPauseAFetchByStopping(t *testing.T) {
	t.Parallel()
	stopped := make(chan struct{})
	wrote := make(chan error, 1)
	s := workspaceWithOneLink(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-stopped
		_, err := w.Write(make([]byte, 32<<20))
		wrote <- err
	})
	run := rig.Start(t, s.cmd(s.wrap("--", "sh", "-c", `"$0" -sSI "$1" >/dev/null; echo $$; kill -STOP $$`,
		s.need("curl"), s.URL("/"))...))
	rig.Eventually(t, "run to wait", func() bool { return strings.Contains(run.Stderr(), "before stopping") })
	close(stopped)
	rig.Eventually(t, "the origin's last write", func() bool { return len(wrote) > 0 })
	assert.Must(t, <-wrote)

	command, _ := s.outerPIDs(s.parsePID(strings.TrimSpace(run.Stdout())), 1)
	assert.Must(t, syscall.Kill(command, syscall.SIGCONT))
	assert.Equal(t, "exit status", run.Wait(t).Code, 0)
}

// workspaceWithOneLink has a policy that admits only the front page, under links.
func workspaceWithOneLink(t *testing.T, handler http.HandlerFunc) *workspace {
	s := workspaceAt(t, rig.NewSite(t, handler))
	s.write("policy.yml", fmt.Sprintf("version: 1\nstart: [%q]\nallow:\n"+
		"  - {host: %s, ports: [%d], addresses: [127.0.0.1/32], links: 0}\n",
		s.URL("/"), rig.Host, s.Port), 0o600)
	return s
}
