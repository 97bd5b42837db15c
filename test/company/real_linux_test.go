package company

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The real parents run in a namespace that has only loopback, and can resolve no name.

func startTinyproxy(t *testing.T, port int, needsLogin bool) {
	config := fmt.Sprintf("Listen 127.0.0.1\nPort %d\nTimeout 60\n", port)
	if needsLogin {
		config += "BasicAuth alice " + password + "\n"
	}
	args := []string{"-d", "-c", rig.WriteFile(t, "tinyproxy.conf", config)}
	rig.Start(t, rig.Cmd{Path: rig.Need(t, "tinyproxy"), Args: args})
}

const squidConfig = `visible_hostname parent
dns_nameservers 127.0.0.1
access_log none
cache_log /dev/null
cache deny all
cache_mem 0 MB
pinger_enable off
netdb_filename none
pid_filename none
coredump_dir none
max_filedescriptors 1024
http_access deny !CONNECT
`

func startSquid(t *testing.T, port int, needsLogin bool) {
	dir := rig.PublicDir(t)
	config := squidConfig + fmt.Sprintf("http_port 127.0.0.1:%d\n", port)
	if needsLogin {
		script := `while read -r line; do [ "$line" = "alice ` + password + `" ] && echo OK || echo ERR; done`
		assert.Must(t, os.WriteFile(dir+"/login.sh", []byte(script), 0o644))
		config += "auth_param basic program /bin/sh " + dir + "/login.sh\n" +
			"acl known proxy_auth REQUIRED\nhttp_access deny !known\n"
	}
	assert.Must(t, os.WriteFile(dir+"/squid.conf", []byte(config+"http_access allow all\n"), 0o644))
	args := []string{"-N", "-d1", "-n", fmt.Sprint("fetchgatetest", port), "-f", dir + "/squid.conf"}
	rig.Start(t, rig.Cmd{Path: rig.Need(t, "squid"), Args: args, Dir: dir})
}

func TestTinyproxy(t *testing.T) { testRealParent(t, startTinyproxy, "401") }

func TestSquid(t *testing.T) {
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "Squid needs a second user in its namespace, which takes root")
	}
	testRealParent(t, startSquid, "407")
}

func testRealParent(t *testing.T, start func(*testing.T, int, bool), wrongLoginStatus string) {
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const open, guarded = "127.0.0.1:3001", "127.0.0.1:3002"
	start(t, 3001, false)
	start(t, 3002, true)
	for _, addr := range []string{open, guarded} {
		rig.Eventually(t, "the parent to listen", func() bool {
			conn, err := net.Dial("tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
	s := newSite(t)
	for _, c := range []struct{ parent, client, log string }{
		{open, rig.Greeting, `"via":"http://` + open + `"`},
		{login + guarded, rig.Greeting, `"via":"http://` + guarded + `"`},
		{guarded, "the parent proxy answered 407", "check the login"},
		{"alice:wrong@" + guarded, "the parent proxy answered " + wrongLoginStatus, "check the login"},
		{"127.0.0.1:3003", "the parent proxy failed", "connection refused"},
	} {
		p := serve(t, s, nil, "--upstream-proxy", "http://"+c.parent)
		wantEachWay(t, p, c.client)
		if log := stopAndRead(t, p); strings.Count(log, c.log) < 4 {
			t.Errorf("through %s, fewer than 4 records have %s:\n%s", c.parent, c.log, log)
		}
	}
}
