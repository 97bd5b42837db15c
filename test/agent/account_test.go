//go:build linux

package agent

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// realValue is what the mocks take as a login, and what no client may see.
const realValue = "real-7c1e9b40d6a3f852"

var (
	// realLogin is the value as fetchgate writes it in a Basic login.
	realLogin   = base64.StdEncoding.EncodeToString([]byte("x-access-token:" + realValue))
	maskedValue = strings.Repeat("*", len(realValue))
)

// anyMethod lets the clients make changes, since a secret alone admits only reading.
const anyMethod = `methods: ["*"]`

// A command is one of the two ways to put a client behind fetchgate.
type command string

const (
	run   command = "run"
	serve command = "serve"
)

// underBoth runs a test for each command, in a network namespace.
func underBoth(t *testing.T, test func(*testing.T, command)) {
	t.Helper()
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	for _, c := range []command{run, serve} {
		t.Run(string(c), func(t *testing.T) { test(t, c) })
	}
}

// An account is a user who is not root, and mocks that want realValue.
type account struct {
	mock.Site
	dir  string
	home string
	// work is the folder in home where the user's scripts start.
	work string
	// nameServer leads fetchgate run to the mocks.
	nameServer string
	// secrets are the variables that are secrets for all of the hosts. Only the first has a value.
	secrets []string
}

func newAccount(t *testing.T, mocks map[string]http.Handler, secrets ...string) *account {
	t.Helper()
	guarded := map[string]http.Handler{}
	for name, handler := range mocks {
		guarded[name] = mock.RequireLogin(realValue, handler)
	}
	return newOpenAccount(t, guarded, secrets...)
}

// newOpenAccount leaves it to the mocks to ask for a login.
func newOpenAccount(t *testing.T, mocks map[string]http.Handler, secrets ...string) *account {
	t.Helper()
	s := &account{Site: mock.NewSite(t, mocks), dir: rig.PublicDir(t), secrets: secrets}
	s.nameServer = s.DNS.Addr
	s.home = s.dir + "/home"
	s.work = s.home + "/work"
	assert.Must(t, os.MkdirAll(s.work, 0o700))
	rig.Put(t, s.dir+"/bin/fetchgate", rig.ReadFile(t, rig.Binary(t, "fetchgate")))
	return s
}

// addClaude links to Claude Code from where its own installer does.
func (s *account) addClaude(t *testing.T) {
	t.Helper()
	assert.Must(t, os.MkdirAll(s.home+"/.local/bin", 0o755))
	assert.Must(t, os.Symlink(rig.InstallClaude(t), s.home+"/.local/bin/claude"))
}

// path returns the user's PATH.
func (s *account) path() string {
	return s.home + "/.local/bin:" + s.dir + "/bin:" + os.Getenv("PATH")
}

// secretEnv sets the first secret to value, and the others to nothing, as workflows do.
func (s *account) secretEnv(value string) []string {
	env := []string{s.secrets[0] + "=" + value}
	for _, name := range s.secrets[1:] {
		env = append(env, name+"=")
	}
	return env
}

// runEnv gives fetchgate run the value, and leads it to the mocks.
func (s *account) runEnv(t *testing.T) []string {
	t.Helper()
	roots := rig.Put(t, s.dir+"/roots.pem", rig.ReadFile(t, s.CA.File))
	return append(s.secretEnv(realValue), "FETCHGATE_DNS="+s.nameServer, "SSL_CERT_FILE="+roots)
}

// runLine returns the start of a fetchgate run for a script, which goes on with more flags.
func (s *account) runLine(t *testing.T) string {
	t.Helper()
	return rig.Options{DNS: s.nameServer}.RunCmd(t).Line()
}

// shell runs a script as the user. Neither its output nor its files may have the value.
func (s *account) shell(t *testing.T, env []string, script string) rig.Result {
	t.Helper()
	path := "PATH=" + s.path()
	r := rig.Run(t, unprivileged(t, s.dir, rig.Cmd{
		Path: "bash",
		Args: []string{"-euc", script},
		Dir:  s.work,
		Env:  slices.Concat(env, []string{path, "HOME=" + s.home}),
	}))
	assert.Lacks(t, "the output", r.Stdout+r.Stderr, realValue, realLogin)
	assert.Must(t, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			assert.Lacks(t, path, rig.ReadFile(t, path), realValue, realLogin)
		}
		return err
	}))
	return r
}

// client runs a script behind fetchgate. It must succeed, and have nothing refused.
func (s *account) client(t *testing.T, c command, script string) rig.Result {
	t.Helper()
	start := s.underRun
	if c == serve {
		start = s.behindServe
	}
	r, log := start(t, rig.Put(t, s.work+"/client.sh", "env > environment\n"+script))
	assert.Equal(t, "exit status", r.Code, 0)
	name := s.secrets[0]
	environment := rig.ReadFile(t, s.work+"/environment")
	assert.Contains(t, "the environment", environment, name+"=fetchgate-placeholder-"+name+"\n")
	assert.Contains(t, "the log", log, `"secret":"`+name+`"`)
	assert.Lacks(t, "the log", log, realValue, realLogin)
	for _, record := range rig.ParseRecords(t, log) {
		// Claude Code also reports to hosts that no test allows.
		if record.Decision == "deny" && slices.Contains(s.Hosts, record.Host) {
			t.Errorf("%s %s%s was refused: %s", record.Method, record.Host, record.Path, record.Reason)
		}
	}
	return r
}

func (s *account) underRun(t *testing.T, script string) (r rig.Result, log string) {
	t.Helper()
	line := s.runLine(t) + " --audit-log " + s.dir + "/audit.jsonl"
	line += " --policy " + rig.Put(t, s.dir+"/policy.yml", s.Policy(anyMethod))
	for _, name := range s.secrets {
		line += " --secret " + name + "@" + strings.Join(s.Hosts, ",")
	}
	r = s.shell(t, s.runEnv(t), line+" --write . -- bash -eu "+script)
	return r, rig.ReadFile(t, s.dir+"/audit.jsonl")
}

func (s *account) behindServe(t *testing.T, script string) (r rig.Result, log string) {
	t.Helper()
	hosts := strings.Join(s.Hosts, ", ")
	o := s.Options()
	o.Policy = s.Policy(anyMethod) + "secrets:\n"
	for _, name := range s.secrets {
		o.Policy += fmt.Sprintf("  %s: [%s]\n", name, hosts)
	}
	o.CADir = rig.NewCADir(t)
	o.Env = s.secretEnv(realValue)
	proxy := rig.Serve(t, o)

	ca := rig.Put(t, s.dir+"/ca.pem", rig.ReadFile(t, proxy.CAFile))
	env := append(rig.TrustEnv(ca), "HTTPS_PROXY="+proxy.URL())
	env = append(env, s.secretEnv("fetchgate-placeholder-"+s.secrets[0])...)
	r = s.shell(t, env, "bash -eu "+script)
	proxy.Stop(t)
	assert.Lacks(t, "the proxy's messages", proxy.Stderr(), realValue, "warning")
	return r, proxy.Stdout()
}
