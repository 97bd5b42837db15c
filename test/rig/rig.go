// Package rig is the fixture of the end-to-end tests. It runs the built binaries against
// real servers on loopback.
//
// A [Site] is a name server, a CA and an origin. Its [Options] start a [Proxy], which has
// the clients and the log:
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestPostIsRefused(t *testing.T) {
//		site := rig.NewSite(t, nil)
//		o := site.Options()
//		o.Policy = site.Policy("methods: [GET]")
//		o.CADir = rig.NewCADir(t)
//		proxy := rig.Serve(t, o)
//
//		reply, err := proxy.InspectedClient(t, rig.HTTP2).Post(site.URL("/"), "", nil)
//		assert.Must(t, err)
//		defer reply.Body.Close()
//		assert.Equal(t, "status", reply.StatusCode, 403)
//		proxy.Await(t, "request deny method_not_allowed")
//	}
//
// The same options start fetchgate run:
//
//	got := rig.Run(t, o.RunCmd(t, "--", "curl", site.URL("/")))
//
// Whatever a helper starts is stopped when the test ends.
package rig

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience bounds every wait. Only a failing test waits this long.
const Patience = 45 * time.Second

// Need returns the path of a program. Without it the test is skipped.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, name := range []string{program, "/usr/sbin/" + program} { // sbin is not on a user's PATH
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Unavailable(t, program+" is not installed")
	return ""
}

// Unavailable skips a test that this machine cannot run, or fails it when CI=true.
func Unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Slow skips a test that takes long or downloads something, unless
// FETCHGATE_SLOW_TESTS is set or CI=true.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("FETCHGATE_SLOW_TESTS") == "" && os.Getenv("CI") != "true" {
		t.Skip("slow: set FETCHGATE_SLOW_TESTS=1 to run it")
	}
}

// Eventually polls until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
