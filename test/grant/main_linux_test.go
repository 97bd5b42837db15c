package grant

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// public looks like another machine's address. A local route leads it to loopback.
const public = "192.88.98.1"

var hosts = []string{"a.test", "b.test", "c.test", "key.test", "news.test", "www.wide.test"}

// A machine has a user, and an origin on port 443 of a public address.
type machine struct {
	*rig.Site
	t         *testing.T
	uid       int
	home      string
	hostsFile string
}

// newMachine returns nil outside the test's namespace. Its user is not root, where there is another.
func newMachine(t *testing.T, handler http.HandlerFunc) *machine {
	t.Helper()
	t.Parallel()
	for _, program := range []string{"curl", "python3", "setsid", "setpriv", "unshare"} {
		rig.Need(t, program)
	}
	route := rig.Cmd{Path: rig.Need(t, "ip"), Args: []string{"route", "add", "local", public, "dev", "lo"}}
	if !rig.InNamespace(t, "fetchgate") {
		return nil
	}
	assert.Equal(t, "ip", rig.Run(t, route).Code, 0)
	m := &machine{Site: rig.NewSite(t, handler, hosts...), t: t}
	m.Origin.Listen(t, public+":443")
	if os.Chown(t.TempDir(), rig.OtherUser, -1) == nil {
		m.uid = rig.OtherUser
	}
	m.home = m.folder("home")
	shared := m.folder("shared")
	m.hostsFile = m.put(shared+"/hosts", public+" "+strings.Join(hosts, " ")+"\n")
	m.CA.File = m.put(shared+"/ca.pem", rig.ReadFile(t, m.CA.File))
	return m
}

func (m *machine) folder(name string) string {
	m.t.Helper()
	path := filepath.Join(rig.PublicDir(m.t), name)
	assert.Must(m.t, os.MkdirAll(path, 0o755))
	assert.Must(m.t, os.Chown(path, m.uid, -1))
	return path
}

// put makes a file appear whole.
func (m *machine) put(path, text string) string {
	m.t.Helper()
	assert.Must(m.t, os.WriteFile(path+".part", []byte(text), 0o644))
	assert.Must(m.t, os.Rename(path+".part", path))
	return path
}

// asUser also gives c a session, so that what stops it cannot stop the test.
func (m *machine) asUser(c rig.Cmd) rig.Cmd {
	binaries := filepath.Dir(rig.Binary(m.t, "fetchgate"))
	c.Env = append([]string{"HOME=" + m.home, "PATH=/usr/bin:/bin:/usr/local/bin:" + binaries}, c.Env...)
	if c.Dir == "" {
		c.Dir = m.home
	}
	if id := strconv.Itoa(m.uid); m.uid != 0 {
		c = c.Under("setpriv", "--reuid", id, "--regid", id, "--clear-groups")
	}
	return c.Under("setsid")
}

func (m *machine) fetchgate(args ...string) rig.Cmd {
	return rig.Cmd{Path: rig.Binary(m.t, "fetchgate"), Args: args}
}

// allow runs fetchgate allow, with an answer on its standard input.
func (m *machine) allow(answer string, args ...string) rig.Result {
	m.t.Helper()
	c := m.fetchgate(append([]string{"allow"}, args...)...)
	c.Stdin = answer
	return rig.Run(m.t, m.asUser(c))
}

// grant is an allow that must succeed with no question.
func (m *machine) grant(args ...string) {
	m.t.Helper()
	got := m.allow("", args...)
	assert.Equal(m.t, "status and errors of allow", fmt.Sprint(got.Code, got.Stderr), "0")
	assert.Contains(m.t, "result", got.Stdout, "Allowed ")
}

func wantFailure(t *testing.T, got rig.Result, status int, parts ...string) {
	t.Helper()
	assert.Equal(t, "status", got.Code, status)
	assert.Equal(t, "result", got.Stdout, "")
	assert.Contains(t, "message", got.Stderr, parts...)
}

// sockets returns the names on which the runs in this namespace listen.
func (m *machine) sockets() []string {
	names := regexp.MustCompile(`@fetchgate/\S+`).FindAllString(rig.ReadFile(m.t, "/proc/self/net/unix"), -1)
	slices.Sort(names)
	return slices.Compact(names)
}

// A run's command is a shell that does one job after another.
type run struct {
	*rig.Process
	m    *machine
	dir  string
	log  string
	jobs int
}

const jobLoop = `n=0; while n=$((n+1)); do until [ -e job$n ]; do sleep 0.01; done; . ./job$n 2>&1; echo "end of job $n"; done`

// runCmd returns a run in dir, whose command line ends in args.
func (m *machine) runCmd(dir string, args ...string) rig.Cmd {
	o := rig.Options{DNS: m.DNS.Addr, CA: m.CA, Args: []string{"--hosts-file", m.hostsFile}, Env: []string{"KEY=the-real-value"}}
	c := o.RunCmd(m.t, args...)
	c.Dir = dir
	return c
}

func (m *machine) start(flags ...string) *run { return m.startIn(m.folder("work"), flags...) }

func (m *machine) startIn(dir string, flags ...string) *run {
	m.t.Helper()
	r := &run{m: m, dir: dir, log: m.folder("logs") + "/audit.jsonl"}
	m.put(dir+"/probe.py", rig.ReadFile(m.t, "testdata/probe.py"))
	if !slices.Contains(flags, "--audit-log") {
		flags = append(flags, "--audit-log", r.log)
	}
	args := append(flags, "--", "sh", "-c", jobLoop)
	r.Process = rig.Start(m.t, m.asUser(m.runCmd(dir, args...)))
	r.do(":")
	return r
}

// begin gives the command a job.
func (r *run) begin(script string) {
	r.jobs++
	r.m.put(fmt.Sprintf("%s/job%d", r.dir, r.jobs), script)
}

// do returns what a job prints.
func (r *run) do(script string) string {
	r.m.t.Helper()
	r.begin(script)
	end := fmt.Sprintf("end of job %d\n", r.jobs)
	rig.Eventually(r.m.t, script, func() bool { return r.Exited() || strings.HasSuffix(r.Stdout(), end) })
	assert.Equal(r.m.t, "the run has ended", r.Exited(), false)
	output := strings.TrimSuffix(r.Stdout(), end)
	if _, last, found := strings.Cut(output, fmt.Sprintf("end of job %d\n", r.jobs-1)); found {
		return last
	}
	return output
}

func (r *run) reaches(host string) bool { return r.do("curl -s https://"+host+"/") == rig.Greeting }

func (r *run) end() rig.Result {
	r.begin("exit 0")
	return r.Wait(r.m.t)
}

// granted returns the rules of the log's grants.
func (r *run) granted() string {
	var rules []string
	for _, rec := range rig.ReadRecords(r.m.t, r.log) {
		if rec.Event == "grant" {
			rules = append(rules, rec.Rule)
		}
	}
	return strings.Join(rules, "; ")
}
