package direct

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	// These are addresses of a [network].
	otherIPv4 = "192.88.98.1"
	otherIPv6 = "2001:db8::1"
	// firstStandIn is what the first lookup of a run gets.
	firstStandIn = "28.0.0.1"

	unreadHost = "unread.test"
)

// A network is a namespace of the test's own, whose site is on port 443.
type network struct {
	*rig.Site
	t       *testing.T
	options rig.Options
	// under, if set, is a command line that starts fetchgate.
	under []string
}

// newNetwork returns nil outside the namespace.
func newNetwork(t *testing.T) *network {
	t.Helper()
	t.Parallel()
	ip := rig.Need(t, "ip")
	rig.Need(t, "python3")
	if !rig.InNamespace(t, "fetchgate") {
		return nil
	}
	for _, addr := range []string{otherIPv4, otherIPv6, firstStandIn} {
		if added := rig.Run(t, rig.Cmd{Path: ip, Args: []string{"address", "add", addr, "dev", "lo"}}); added.Code != 0 {
			rig.Unavailable(t, "cannot add "+addr+": "+added.Stderr)
		}
	}
	site := rig.NewSite(t, nil, rig.Host, unreadHost)
	site.Port = site.Origin.Listen(t, "127.0.0.1:443")
	n := &network{Site: site, t: t, options: site.Options()}
	n.options.Policy = "version: 1\nallow:\n" + site.Entry(rig.Host) + site.Entry(unreadHost, "inspect: false")
	return n
}

// An outcome is what a run left.
type outcome struct {
	rig.Result
	log     string
	records []rig.Record
}

// run runs Python, after testdata/network.py.
func (n *network) run(script string, flags ...string) outcome {
	n.t.Helper()
	log := filepath.Join(n.t.TempDir(), "audit.jsonl")
	script = rig.ReadFile(n.t, "testdata/network.py") + strings.ReplaceAll(script, "\n\t\t", "\n")
	cmd := n.options.RunCmd(n.t, append(flags, "--audit-log", log, "--", "python3", "-IS", "-c", script)...)
	if n.under != nil {
		cmd = cmd.Under(n.under[0], n.under[1:]...)
	}
	result := rig.Run(n.t, cmd)
	assert.Lacks(n.t, "the errors", result.Stderr, "Traceback")
	return outcome{result, log, rig.ReadRecords(n.t, log)}
}

// decisions returns a line for each record but the closes.
func (o outcome) decisions() string {
	var lines strings.Builder
	for _, r := range o.records {
		if r.Event != "close" {
			fmt.Fprintf(&lines, "%s %s%s:%d\n", r.Summary(), r.Host, r.Target, r.Port)
		}
	}
	return lines.String()
}

// lines joins lines as a program prints them.
func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

var bothModes = []string{"--confine", "--confine=false"}
