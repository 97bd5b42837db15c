package run

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// inspectSite makes the policy inspect the workspace's site.
func (s *workspace) inspectSite() {
	s.write("policy.yml", s.Policy("inspect: true"), 0o600)
}

func wantToolOutput(t *testing.T, got rig.Result, text string) {
	t.Helper()
	if got.Code != 0 || !strings.Contains(got.Stdout, text) {
		t.Fatalf("want status 0 and %q, got %+v", text, got)
	}
}

func TestConfinedGitCommits(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).inConfinedMode()
	git := s.need("git")
	s.write("home/.gitconfig", "[user]\nname = test\nemail = test@origin.test\n", 0o600)
	prints(t, s.bare(git, "init", "-q", "-b", "main"), "")
	const commit = `echo text >>README && git add README && git commit -qm "$0"`

	// The policy lies in the checkout, as it does in most projects.
	anonymous := s.run("--write", ".", "--", "sh", "-c", commit, "Nobody")
	assert.Contains(t, "with no identity", anonymous.Stderr, "Please tell me who you are")
	prints(t, s.run("--write", ".", "--read", "home/.gitconfig", "--", "sh", "-c", commit, "Add"), "")
	prints(t, s.bare(git, "log", "--format=%s by %an"), "Add by test\n")
}

func npmTarball(t *testing.T, files map[string]string) []byte {
	t.Helper()
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for name, text := range files {
		header := &tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))}
		assert.Must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(text))
		assert.Must(t, err)
	}
	assert.Must(t, archive.Close())
	assert.Must(t, compressed.Close())
	return packed.Bytes()
}

func TestConfinedNpmInstalls(t *testing.T) {
	t.Parallel()
	const manifest = `"name": "plover", "version": "1.0.0"`
	tarball := npmTarball(t, map[string]string{
		"package.json": `{` + manifest + `, "scripts": {"postinstall": "echo 42 >index.json"}}`,
	})
	s := workspaceAt(t, rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/plover.tgz" {
			_, _ = w.Write(tarball) // If this fails, npm does.
			return
		}
		fmt.Fprintf(w, `{"name": "plover", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{%s, "hasInstallScript": true, "dist": {"tarball": "https://%s/plover.tgz"}}}}`,
			manifest, r.Host)
	})).inConfinedMode()
	s.inspectSite()
	s.write("package.json", "{}\n", 0o600)

	got := s.run("--write", ".", "--fail-on-deny", "--", s.need("npm"), "install", "--no-audit",
		"--no-update-notifier", "--registry", s.URL("/"), "plover")
	wantToolOutput(t, got, "added 1 package")
	built := rig.ReadFile(t, s.path("node_modules/plover/index.json"))
	assert.Equal(t, "what the install script wrote", built, "42\n")
	assert.Contains(t, "package.json", rig.ReadFile(t, s.path("package.json")), "plover")
	prints(t, s.bare("/bin/ls", "-A", "home"), "")
}

func TestConfinedTmuxRunsASession(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).inConfinedMode()
	s.need("tmux")
	const script = `tmux new-session -d sh
		tmux send-keys 'echo answer $((6*7)); tmux wait-for -S typed' Enter
		tmux wait-for typed
		until tmux capture-pane -p | grep 'answer 42'; do sleep 0.1; done`
	wantToolOutput(t, s.run("--", "sh", "-ec", script), "answer 42")
}

func TestConfinedTmuxAttachesToTheTerminal(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).inConfinedMode()
	s.need("tmux")
	s.env = append(s.env, "TERM=xterm")
	term := newTerminal(t, s)
	const session = `echo a$((6*7)); read word; echo got-$word; read word`
	term.press("$RUN tmux new-session '"+session+"'\n", "a42")
	term.press("line\r", "got-line")
	term.press("\r", prompt)
	term.press("echo status $?\n", "status 0")
}

func TestConfinedForkserverPoolWorks(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t).inConfinedMode()
	s.write("pool.py", `import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(sum(pool.map(abs, range(-100, 0))))
`, 0o600)
	prints(t, s.run("--", s.need("python3"), "pool.py"), "5050\n")
}
