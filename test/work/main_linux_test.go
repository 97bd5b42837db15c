package work

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	// otherUser is not 65534, which is what an unmapped user looks like.
	otherUser = 54321
	// buildPatience bounds a script, which may compile Go's standard library.
	buildPatience = 4 * rig.Patience
)

// prelude starts each script.
//
//	run COMMAND...      runs a command with only the site's host and --write .
//	put FILE TEXT       writes a file, and makes its folders
//	program FILE TEXT   does so for a shell script
//	link TARGET FILE    does so for a symbolic link
//	secret FILE...      plants credentials
//	secrets             prints each file in the test's folder whose credential can be read
const prelude = `
run() { "$FETCHGATE" $RUN --write . -- "$@"; }
put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; }
program() { put "$1" "#!/bin/sh
$2"; chmod +x "$1"; }
link() { mkdir -p "$(dirname "$2")"; ln -s "$1" "$2"; }
secret() { for file; do put "$file" '# hunter2'; done; }
secrets() { run sh -c 'find "$0" -type f -size -2 -exec grep -l "hunter[2]" {} +; true' "$TOP"; }
`

// A desk is the folder of a user who is not root. It holds a home, a checkout and a linked worktree.
type desk struct {
	t    *testing.T
	top  string
	site *rig.Site
	env  []string
}

func newDesk(t *testing.T, handler http.HandlerFunc) *desk {
	t.Helper()
	rig.Need(t, "git")
	top, err := os.MkdirTemp("", "work-") // The path of t.TempDir is too long for a socket.
	assert.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(top) })
	d := &desk{t: t, top: top, site: rig.NewSite(t, handler)}

	options := d.site.Options()
	options.PolicyFile = rig.Put(t, d.path("policy.yml"), d.site.Policy())
	run := options.RunCmd(t)
	d.env = []string{
		"TOP=" + top,
		"HOME=" + d.path("home"),
		"PATH=/usr/bin:/bin",
		"SITE=" + d.site.URL(""),
		"FETCHGATE=" + run.Path,
		"RUN=" + strings.Join(run.Args, " "),
		"SSL_CERT_FILE=" + rig.Put(t, d.path("ca.pem"), rig.ReadFile(t, d.site.CA.File)),
	}
	if os.Geteuid() == 0 {
		assert.Must(t, os.Chown(top, otherUser, otherUser))
	}
	d.do(".", `put ~/.gitconfig '[user]
			name = Test
			email = test@origin.test'
		git init -q -b main checkout
		git -C checkout commit -q --allow-empty -m Start
		git -C checkout worktree add -q ../worktree`)
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.top, name) }

// setPath puts folders of the home before the system's.
func (d *desk) setPath(folders ...string) {
	path := "PATH="
	for _, folder := range folders {
		path += d.path("home/"+folder) + ":"
	}
	d.env = append(d.env, path+"/usr/bin:/bin")
}

// script runs a script in a folder of the desk, outside any sandbox. It stops at the first failure.
func (d *desk) script(folder, text string) rig.Result {
	d.t.Helper()
	cmd := rig.Cmd{Path: "/bin/sh", Args: []string{"-ec", prelude + text}, Dir: d.path(folder), Env: d.env}
	if os.Geteuid() == 0 {
		id := fmt.Sprint(otherUser)
		cmd = cmd.Under(rig.Need(d.t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups")
	}
	process := rig.Start(d.t, cmd)
	for deadline := time.Now().Add(buildPatience); !process.Exited() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	return process.Wait(d.t)
}

// do is script for one that must succeed. It returns the output.
func (d *desk) do(folder, text string) string {
	d.t.Helper()
	got := d.script(folder, text)
	if got.Code != 0 {
		d.t.Fatalf("in %s the status is %d:\n%s%s", folder, got.Code, got.Stdout, got.Stderr)
	}
	return got.Stdout
}

// works requires that a script prints some texts, in the checkout and then in the linked
// worktree, and that no planted credential can be read.
func (d *desk) works(text string, want ...string) {
	d.t.Helper()
	for _, folder := range []string{"checkout", "worktree"} {
		assert.Contains(d.t, "output in the "+folder, d.do(folder, text), want...)
	}
	assert.Equal(d.t, "readable credentials", d.do("checkout", "secrets"), "")
}

// transplant puts a real program's files at a path in the home. Hard links are quick to make,
// and the files' owner stays, so that no test can change the original.
func (d *desk) transplant(source, path string) {
	d.t.Helper()
	target := d.path("home/" + path)
	d.do(".", "mkdir -p "+filepath.Dir(target))
	const copyFiles = `cp -alT "$0" "$1" 2>/dev/null || { rm -rf "$1"; cp -aT "$0" "$1"; }`
	got := rig.Run(d.t, rig.Cmd{Path: "/bin/sh", Args: []string{"-c", copyFiles, realPath(d.t, source), target}})
	assert.Equal(d.t, "copying "+source, got.Stderr, "")
}

// transplantProgram puts a program in a prefix of the home, with the libraries that it finds beside itself.
func (d *desk) transplantProgram(program, prefix string) {
	d.t.Helper()
	d.transplant(program, prefix+"/bin/"+filepath.Base(program))
	libraries := rig.Run(d.t, rig.Cmd{Path: rig.Need(d.t, "ldd"), Args: []string{realPath(d.t, program)}})
	for word := range strings.FieldsSeq(libraries.Stdout) {
		library := prefix + "/lib/" + filepath.Base(word)
		if _, err := os.Stat(d.path("home/" + library)); err != nil && strings.Contains(word, "/../lib/") {
			d.transplant(word, library)
		}
	}
}

func realPath(t *testing.T, path string) string {
	t.Helper()
	resolved, err := filepath.EvalSymlinks(path)
	assert.Must(t, err)
	return resolved
}

// prefixOf returns the folder above the one that holds a program.
func prefixOf(t *testing.T, program string) string {
	t.Helper()
	return filepath.Dir(filepath.Dir(realPath(t, rig.Need(t, program))))
}

// needSystems returns a program that the system's packages have installed.
func needSystems(t *testing.T, program string) string {
	t.Helper()
	return rig.Need(t, "/usr/bin/"+program)
}
