package coding

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// realKey is what the mocks must get, and what no agent may see.
const realKey = "real-5d02c7e9a41b68f3"

// An account is a user with a home folder, and a checkout in it.
type account struct {
	uid  int
	dir  string // holds the home, and the test's own files
	home string
	work string
	env  []string
	// flags are given to every run.
	flags []string
}

func newAccount(t *testing.T, uid int) *account {
	t.Helper()
	// The path of tmux's socket must be short, and that of t.TempDir is not.
	dir, err := os.MkdirTemp("", "coding-")
	assert.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	a := &account{uid: uid, dir: dir, home: dir + "/home", work: dir + "/home/work"}
	a.env = []string{"HOME=" + a.home, "SHELL=/bin/bash", "LANG=C.UTF-8"}
	a.flags = []string{"--dns", rig.NewDNS(t).Addr}
	assert.Must(t, os.MkdirAll(a.work, 0o700))
	return a
}

// as makes a command the user's. Files that the test has written become the user's too.
func (a *account) as(t *testing.T, c rig.Cmd) rig.Cmd {
	t.Helper()
	c.Dir = a.work
	c.Env = slices.Concat(c.Env, a.env)
	if a.uid == os.Geteuid() {
		return c
	}
	id := fmt.Sprint(a.uid)
	if onlyOneUID := strings.Fields(rig.ReadFile(t, "/proc/self/uid_map"))[2] == "1"; onlyOneUID {
		return c.Under(rig.Need(t, "unshare"), "--map-user="+id, "--map-group="+id)
	}
	assert.Must(t, exec.Command("chown", "-hR", id+":"+id, a.dir).Run())
	return c.Under(rig.Need(t, "setpriv"), "--reuid="+id, "--regid="+id, "--clear-groups")
}

// script runs a script outside fetchgate, and returns its output.
func (a *account) script(t *testing.T, script string) string {
	t.Helper()
	got := rig.Run(t, a.as(t, rig.Cmd{Path: "/bin/sh", Args: []string{"-ec", script}}))
	if got.Code != 0 {
		t.Fatalf("the script %q: %+v", script, got)
	}
	return got.Stdout
}

// runCmd returns a fetchgate run whose command line ends in args.
func (a *account) runCmd(t *testing.T, args ...string) rig.Cmd {
	t.Helper()
	return rig.Cmd{Path: rig.Binary(t, "fetchgate"), Args: slices.Concat([]string{"run"}, a.flags, args)}
}

func (a *account) fetchgate(t *testing.T, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, a.as(t, a.runCmd(t, args...)))
}

// An internet has mocks under their real names, at an address that any entry admits.
type internet struct{ mock.Site }

// A local route leads this to the namespace's loopback. An interface's address would be refused.
const mockAddress = "192.88.98.1"

// newInternet is for use inside [rig.InNamespace].
func newInternet(t *testing.T, mocks map[string]http.Handler) internet {
	t.Helper()
	site := mock.NewSite(t, mocks)
	add := rig.Cmd{Path: rig.Need(t, "ip"), Args: []string{"route", "replace", "local", mockAddress, "dev", "lo"}}
	assert.Equal(t, "ip", rig.Run(t, add), rig.Result{})
	site.Origin.Listen(t, mockAddress+":443")
	return internet{site}
}

// connect leads an account's runs to the mocks.
func (n internet) connect(t *testing.T, a *account) {
	t.Helper()
	hosts := rig.Put(t, a.dir+"/hosts", mockAddress+" "+strings.Join(n.Hosts, " ")+"\n")
	a.flags = append(a.flags, "--hosts-file", hosts)
	a.env = append(a.env, "SSL_CERT_FILE="+rig.Put(t, a.dir+"/roots.pem", rig.ReadFile(t, n.CA.File)))
}

// install returns the folder in which npm has put the programs of a package, given as
// NAME@VERSION. If the package has an install script, that runs in a copy, with no network.
func install(t *testing.T, pkg, script string) string {
	t.Helper()
	modules := rig.Install(t, pkg) + "/node_modules"
	if script == "" {
		return modules + "/.bin"
	}
	copied := rig.PublicDir(t) + "/node_modules"
	name := pkg[:strings.LastIndex(pkg, "@")]
	// The other packages are large and stay as they are, so links will do for them.
	const steps = `cp -al "$1" "$2"; rm -r "$2/$3"; cp -a "$1/$3" "$2/$3"; cd "$2/$3"; "$4" "$5"`
	args := []string{"-ec", steps, "sh", modules, copied, name, rig.Need(t, "node"), script}
	if got := rig.Run(t, rig.Cmd{Path: "/bin/sh", Args: args}); got.Code != 0 {
		t.Fatalf("installing %s: %+v", pkg, got)
	}
	return filepath.Join(copied, ".bin")
}
