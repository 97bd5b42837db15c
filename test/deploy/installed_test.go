package deploy

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// testInstalled installs the .deb, uses it, upgrades it and purges it.
func testInstalled(t *testing.T, clone string) {
	needRoot(t)
	for _, program := range []string{"curl", "dpkg", "logrotate", "nsenter", "systemd-analyze"} {
		rig.Need(t, program)
	}
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	m := newMachine(t)
	calls := m.fakeSystemd(t)
	deb := packageFile(clone, runtime.GOARCH, "deb")
	// Other packages' triggers, such as man-db's, would only take time.
	install := []string{"dpkg", "--no-triggers", "--install", deb}
	const restartIfRunning = "daemon-reload\ntry-restart fetchgate.service\n"

	m.must(t, install...)
	assert.Equal(t, "systemctl at installation", calls(), restartIfRunning)
	assert.Equal(t, "the tokens' file", m.must(t, "stat", "-c", "%U %a", packagedEnvironment), "root 600")
	assert.Equal(t, "the policy", m.must(t, "stat", "-c", "%U %a", packagedPolicy), "root 644")
	checked := m.must(t, "fetchgate", "check", "--dns", "127.0.0.1:1", "--policy", packagedPolicy)
	assert.Equal(t, "no host is allowed", strings.HasSuffix(checked, "with no role: none"), true)
	checkUnit(t, m)
	checkProfile(t, m)
	site := rig.NewSite(t, nil)
	checkService(t, m, site)
	checkCommands(t, m, site)

	m.must(t, install...)
	assert.Equal(t, "systemctl at an upgrade", calls(), restartIfRunning)
	assert.Equal(t, "the edited policy", rig.ReadFile(t, m.path(packagedPolicy)), site.Policy())

	m.must(t, "dpkg", "--no-triggers", "--purge", "fetchgate")
	assert.Equal(t, "systemctl at removal", calls(), "disable --now fetchgate.service\n")
	for _, name := range []string{"/usr/bin/fetchgate", "/etc/fetchgate", packagedUnit} {
		_, err := os.Stat(m.path(name))
		assert.Equal(t, name+" is gone", os.IsNotExist(err), true)
	}
	assert.Contains(t, "the log after a purge", rig.ReadFile(t, m.path(packagedLog)), rig.Host)
}

// settings returns the values that a unit gives to a key.
func settings(unit, key string) []string {
	var values []string
	for line := range strings.Lines(unit) {
		value, found := strings.CutPrefix(line, key+"=")
		if found {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// startService stands in for systemd. It takes the unit's user, capability,
// variables, log folder and command line, but not its mounts or filters.
func startService(t *testing.T, m machine) *rig.Proxy {
	unit := rig.ReadFile(t, m.path(packagedUnit))
	one := func(key string) string { return strings.Join(settings(unit, key), " ") }
	m.must(t, "install", "-d", "-o", one("User"), "-g", one("Group"),
		"-m", one("LogsDirectoryMode"), "/var/log/"+one("LogsDirectory"))
	capability := strings.ToLower(strings.TrimPrefix(one("AmbientCapabilities"), "CAP_"))
	argv := []string{
		"sh", "-ac", `. "$0" && exec "$@"`, one("EnvironmentFile"),
		"setpriv", "--reuid", one("User"), "--regid", one("Group"), "--init-groups",
		"--no-new-privs", "--inh-caps=+" + capability, "--ambient-caps=+" + capability,
	}
	cmd := m.cmd(append(argv, strings.Fields(one("ExecStart"))...)...)
	cmd.Env = append(cmd.Env, settings(unit, "Environment")...)
	return rig.StartProxy(t, cmd)
}

func checkService(t *testing.T, m machine, site *rig.Site) {
	environment := rig.ReadFile(t, m.path(packagedEnvironment)) + "FETCHGATE_DNS=" + site.DNS.Addr
	assert.Must(t, os.WriteFile(m.path(packagedEnvironment), []byte(environment), 0o600))
	proxy := startService(t, m)
	assert.Equal(t, "the address", proxy.Addr, "127.0.0.1:3128")
	fetch := func(url string) rig.Result {
		return rig.Run(t, m.cmd("curl", "-sS", "-x", proxy.URL(), "--cacert", site.CA.File, url))
	}
	logged := func(name, text string) {
		rig.Eventually(t, text+" in "+name, func() bool {
			log, err := os.ReadFile(m.path(name))
			return err == nil && strings.Contains(string(log), text)
		})
	}
	assert.Contains(t, "under the default policy", fetch("https://"+rig.Host).Stderr, "403")
	logged(packagedLog, "not_allowlisted")
	assert.Equal(t, "lookups under the default policy", len(site.DNS.Queries()), 0)

	m.must(t, "logrotate", "--force", "--state=/run/logrotate.state", packagedRotation)
	logged(packagedLog+".1", "not_allowlisted")
	logged(packagedLog, "")

	assert.Must(t, os.WriteFile(m.path(packagedPolicy), []byte(site.Policy()), 0o644))
	proxy.Signal(t, syscall.SIGHUP)
	proxy.AwaitStderr(t, "reloaded", 1)
	assert.Equal(t, "after a reload", fetch(site.URL("/")), rig.Result{Stdout: rig.Greeting})
	logged(packagedLog, `"close"`)
	proxy.Signal(t, syscall.SIGTERM)
	assert.Equal(t, "exit status", proxy.Wait(t).Code, 0)
}

// checkCommands runs both programs as a user without privileges.
func checkCommands(t *testing.T, m machine, site *rig.Site) {
	const home = "/run/home"
	m.must(t, "cp", "-r", inRepo(t, rig.SiteFixture), home)
	m.must(t, "cp", site.CA.File, home+"/ca.pem")
	m.must(t, "chown", "-R", "nobody", home)
	asUser := func(argv ...string) string {
		prefix := []string{
			"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "HOME=" + home,
			"SSL_CERT_FILE=" + home + "/ca.pem",
		}
		return m.must(t, append(prefix, argv...)...)
	}
	o := rig.Options{PolicyFile: packagedPolicy, DNS: site.DNS.Addr}
	run := o.RunCmd(t, "--", "curl", "-sS", site.URL("/"))
	run.Path = "/usr/bin/fetchgate"
	page := asUser(run.Argv()...)
	assert.Equal(t, "run", page, strings.TrimSpace(rig.Greeting))
	asUser("/usr/bin/build-backlog", "--root", home, "--no-resolve", "--apply")
	assert.Contains(t, "the backlog", rig.ReadFile(t, m.path(home+"/_data/backlog.yml")), "WIRE-008")
}
