package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A session is a reader's terminal: variables, the folder and $? carry over.
type session struct {
	page   *testing.T // the server outlives a block
	dir    string
	env    []string
	status int
	server *rig.Process
}

func newSession(t *testing.T) *session {
	t.Helper()
	rig.Need(t, "curl")
	rig.Need(t, "openssl")
	s := &session{page: t, dir: folder(t)}
	s.env = append(standIns(t),
		"PATH="+filepath.Dir(rig.Binary(t, "fetchgate"))+":"+os.Getenv("PATH"),
		"STATE="+rig.WriteFile(t, "state", ""))
	return s
}

// folder returns a new copy of the files that the pages name.
func folder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	assert.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	for _, name := range []string{"configs", "test/demo", "test/testdata/site"} {
		assert.Must(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(rig.Root(t), name))))
	}
	// With --write, run would refuse a hard link.
	rig.Put(t, filepath.Join(dir, "sources.yml"), rig.ReadFile(t, filepath.Join(dir, "configs/sources.yml")))
	return dir
}

// standIns serves the pages' hosts on loopback, and returns the variables that lead there.
func standIns(t *testing.T) []string {
	t.Helper()
	site := rig.NewSite(t, nil, "openai.com", "docs.example", "mirror.example")
	site.Origin.Listen(t, "127.0.0.1:443")
	site.Origin.Listen(t, "127.0.0.1:8443")
	return append(site.Env(), "CURL_CA_BUNDLE="+site.CA.File)
}

var built = strings.NewReplacer(
	"go install ./cmd/...", "hash fetchgate build-backlog",
	"go install ./cmd/", "hash ",
	"go run ./cmd/", "",
)

// run runs a command, with both of its streams as Stdout.
func (s *session) run(t *testing.T, text string) rig.Result {
	t.Helper()
	text = built.Replace(text)
	if strings.HasPrefix(text, "fetchgate serve") {
		s.serve(t, text)
		return rig.Result{}
	}
	if strings.HasPrefix(text, demoCommand) {
		return rig.Result{Stdout: s.enterDemo(t)}
	}
	const keep = `trap '{ export -p; printf "cd %q\n" "$PWD"; } >"$STATE"' EXIT`
	r := rig.Run(t, s.bash(t, fmt.Sprintf("exec 2>&1; %s; (exit %d)\n%s", keep, s.status, text)))
	s.status = r.Code
	return r
}

func (s *session) bash(t *testing.T, script string) rig.Cmd {
	t.Helper()
	return rig.Cmd{Path: rig.Need(t, "bash"), Args: []string{"-c", `. "$STATE"; ` + script}, Env: s.env, Dir: s.dir}
}

func (s *session) serve(t *testing.T, text string) {
	t.Helper()
	if s.server != nil && !s.server.Exited() {
		s.server.Signal(t, syscall.SIGTERM)
		s.server.Wait(t)
	}
	log := filepath.Join(s.dir, "server.log")
	assert.Must(t, os.WriteFile(log, nil, 0o600))
	s.server = rig.Start(s.page, s.bash(t, fmt.Sprintf(`echo "export pid=$$" >>"$STATE"; exec >>%q 2>&1; exec %s`, log, text)))
	rig.Eventually(t, "the server to listen", func() bool {
		if s.server.Exited() {
			t.Fatalf("%s exited:\n%s", text, s.serverLog(t))
		}
		return strings.Contains(s.serverLog(t), "fetchgate: listening on ")
	})
}

func (s *session) serverLog(t *testing.T) string {
	t.Helper()
	return rig.ReadFile(t, filepath.Join(s.dir, "server.log"))
}
