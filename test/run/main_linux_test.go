package run

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// uid is who runs fetchgate. It is not 65534, which is what an unmapped uid looks like.
func uid() int {
	if os.Geteuid() == 0 {
		return 54321
	}
	return os.Geteuid()
}

// A workspace is a folder of a user who is not root, with a policy that allows a site.
type workspace struct {
	*rig.Site
	t                     testing.TB
	dir, fetchgate, probe string
	env                   []string
	modeFlags             []string // given to every fetchgate run
}

var probeBuild struct {
	sync.Once
	err     error
	refusal []byte // why this machine has no user namespaces
}

func newWorkspace(t testing.TB) *workspace { return workspaceAt(t, rig.NewSite(t, nil)) }

func workspaceAt(t testing.TB, site *rig.Site) *workspace {
	t.Helper()
	s := &workspace{Site: site, t: t, fetchgate: rig.Binary(t, "fetchgate")}
	s.probe = filepath.Join(filepath.Dir(s.fetchgate), "probe")
	probeBuild.Do(func() {
		if probeBuild.err = build(s.probe, "./probe"); probeBuild.err != nil {
			return
		}
		argv := s.asUser(s.withOwnResolver("/dev/null", "/bin/true")...)
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			probeBuild.refusal = out
		}
	})
	assert.Must(t, probeBuild.err)
	if probeBuild.refusal != nil {
		rig.Unavailable(t, fmt.Sprintf("no unprivileged user namespaces: %.100s", probeBuild.refusal))
	}
	s.dir = usersFolder(t)
	s.write("policy.yml", site.Policy(), 0o600)
	ca := s.write("ca.pem", rig.ReadFile(t, site.CA.File), 0o600)
	s.env = append(rig.TrustEnv(ca), "HOME="+usersFolder(t), "GIT_CONFIG_NOSYSTEM=1",
		"PATH="+os.Getenv("PATH")+":"+filepath.Dir(s.probe)) // A command sees what is on PATH.
	return s
}

func usersFolder(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "fetchgate-run-") // t.TempDir is closed to other users
	assert.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	assert.Must(t, os.Chown(dir, uid(), -1))
	return dir
}

func build(out, pkg string, env ...string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", out, pkg)
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s %s: %w\n%s", pkg, env, err, text)
	}
	_, err := os.ReadDir(pkg) // so that go test notices a change
	return err
}

func (s *workspace) path(name string) string { return filepath.Join(s.dir, name) }

func (s *workspace) write(name, text string, mode os.FileMode) string {
	s.t.Helper()
	syscall.ForkLock.RLock() // a child that inherited the open file would make it too busy to execute
	defer syscall.ForkLock.RUnlock()
	assert.Must(s.t, os.WriteFile(s.path(name), []byte(text), mode))
	assert.Must(s.t, os.Chown(s.path(name), uid(), -1))
	return s.path(name)
}

// wrap returns the command line of fetchgate run with these further arguments.
func (s *workspace) wrap(args ...string) []string {
	o := rig.Options{PolicyFile: "policy.yml", DNS: s.DNS.Addr, Args: s.modeFlags}
	return o.RunCmd(s.t, args...).Argv()
}

func (s *workspace) asUser(argv ...string) []string {
	return append([]string{s.probe, "user", strconv.Itoa(uid())}, argv...)
}

// withOwnResolver keeps a client that looks names up from the machine's name server.
func (s *workspace) withOwnResolver(file string, argv ...string) []string {
	return append([]string{s.probe, "namespace", strconv.Itoa(uid()), s.probe, "resolver", file}, argv...)
}

func (s *workspace) cmd(argv ...string) rig.Cmd {
	argv = s.asUser(argv...)
	return rig.Cmd{Path: argv[0], Args: argv[1:], Dir: s.dir, Env: s.env}
}

// bare runs a command as the user, and run runs fetchgate run.
func (s *workspace) bare(argv ...string) rig.Result { return rig.Run(s.t, s.cmd(argv...)) }
func (s *workspace) run(args ...string) rig.Result  { return s.bare(s.wrap(args...)...) }

// script runs a shell script in which "$@" is argv.
func (s *workspace) script(text string, argv ...string) rig.Result {
	return s.bare(append([]string{"/bin/sh", "-c", text, "sh"}, argv...)...)
}

// need finds a program that the user can run, which one in root's home is not.
func (s *workspace) need(program string) string {
	s.t.Helper()
	path := strings.TrimSpace(s.script(`command -v "$1"`, program).Stdout)
	if path == "" {
		rig.Unavailable(s.t, program+" is not installed")
	}
	return path
}
