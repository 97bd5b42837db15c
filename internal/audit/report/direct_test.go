package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func directRefusal(reason policy.Reason, host string, port uint16) *audit.Record {
	return &audit.Record{Event: audit.Direct, Decision: policy.Denied, Reason: reason, Host: host, Port: port}
}

func TestDirectConnectionIsToldItsCure(t *testing.T) {
	for want, rec := range map[string]*audit.Record{
		"$HTTPS_PROXY, and then, to allow reading, add under allow in a --policy file:  - {host: \"b.test\", ports: [5432]}": directRefusal(policy.NotAllowlisted, "b.test", 5432),
		"use the host's name":                  directRefusal(policy.NotAllowlisted, "192.88.98.1", 8443),
		"name the server in its TLS handshake": directRefusal(policy.NotProxied, "a.test", 443),
		"git needs an https:// remote":         directRefusal(policy.PortNotAllowed, "a.test", 22),
		"--host-port":                          directRefusal(policy.Private, "10.0.0.1", 5432),
		"add:  --allow b.test":                 directRefusal(policy.NotAllowlisted, "b.test", 0),
	} {
		b := newBrief(t, policy.Config{Allow: []string{"a.test"}})
		b.Add(rec)
		assert.Contains(t, "advice", strings.Join(b.Lines(1), "\n"), want)
	}
}

func TestBriefHoldsFewLookupsAndCountsAll(t *testing.T) {
	b := newBrief(t, policy.Config{})
	for i := range 2 * maxHeldLookups {
		b.Add(directRefusal(policy.NotAllowlisted, fmt.Sprint("h", i), 0))
	}
	assert.Equal(t, "held", len(b.summary.lookups), maxHeldLookups)
	assert.Equal(t, "lines", strings.Join(b.Lines(0), ""), fmt.Sprintf("and %d more", 2*maxHeldLookups))
}

func TestLookupAndItsConnectionCountOnce(t *testing.T) {
	const start = `{"v":1,"ts":"2026-01-01T00:00:00Z","decision":"deny","reason":"not_allowlisted",`
	const log = start + `"id":"a","event":"direct","host":"fetched.test"}` + "\n" +
		start + `"id":"b","event":"direct","host":"resolved.test"}` + "\n" +
		start + `"id":"c","event":"connect","host":"fetched.test","port":443}` + "\n" +
		start + `"id":"d","event":"connect","host":"fetched.test","port":443}`
	for format, want := range map[Format][]string{
		Table: {"0 allowed, 3 denied", "resolved.test"},
		JSON:  {`"records": 4`, `"denied": 3`, "resolved.test"},
	} {
		var out strings.Builder
		_, err := Run(Options{Format: format}, []string{Stdin}, strings.NewReader(log), &out)
		assert.Must(t, err)
		assert.Contains(t, "summary", out.String(), want...)
	}
}

func TestOnlyALookupCanBeAllowedLater(t *testing.T) {
	const log = `{"v":1,"ts":"2026-01-01T00:00:00Z","id":"a","event":"direct","decision":"deny","reason":"not_allowlisted","host":"lookup.test","count":3}
{"v":1,"ts":"2026-01-01T00:00:00Z","id":"b","event":"direct","decision":"deny","reason":"not_allowlisted","host":"connection.test","port":443}
`
	report := func(o Options) string {
		var out strings.Builder
		_, err := Run(o, []string{Stdin}, strings.NewReader(log), &out)
		assert.Must(t, err)
		return out.String()
	}
	suggested := report(Options{Suggest: true})
	assert.Contains(t, "suggestion", suggested, `- "lookup.test"  # 3 times`, "would not let them through: 1")
	assert.Lacks(t, "suggestion", suggested, "connection.test")

	everything, err := policy.Load(policy.Config{Allow: []string{"*"}})
	assert.Must(t, err)
	replayed := report(Options{Replay: everything})
	assert.Contains(t, "replay", replayed, "3 would now be allowed", "lookup.test")
	assert.Lacks(t, "replay", replayed, "connection.test")
	assert.Contains(t, "summary", report(Options{}), "4 denied", "connection.test:443")
}
