package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// proxyVerdict asks a proxy that cannot connect for url. Trying to is its "allow".
func proxyVerdict(t *testing.T, p *policy.Policy, url string) string {
	var log bytes.Buffer
	var dialled atomic.Bool
	server, err := proxy.New(proxy.Config{Policy: p, Resolver: rig.PublicResolver{}, Audit: &log,
		Dial: func(_ context.Context, addr netip.AddrPort) (net.Conn, error) {
			dialled.Store(true)
			assert.Equal(t, "dialled", addr.String(), rig.PublicAddr+":443")
			return nil, errors.New("this dialer only records")
		}})
	assert.Must(t, err)
	conn := rig.ServeInProcess(t, server, rig.Listen(t, "127.0.0.1:0")).Dial(t)
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: unused.test\r\nConnection: close\r\n\r\n", url)
	_, _ = io.Copy(io.Discard, conn) // the record is what counts
	conn.Close()
	assert.Must(t, server.Shutdown(t.Context()))

	records := rig.ParseRecords(t, log.String())
	if len(records) != 1 {
		t.Fatalf("%q: want one record: %s", url, &log)
	}
	if dialled.Load() {
		assert.Equal(t, "record", records[0].Summary(), "request error connect_failed")
		return "allow"
	}
	return records[0].Reason
}

func TestProxyCheckAndBacklogAgree(t *testing.T) {
	var urls, wants, lines []string
	_, table, _ := strings.Cut(
		rig.ReadFile(t, rig.Root(t)+"/policy/testdata/urls.tsv"),
		"url\twant\n",
	)
	for row := range strings.Lines(table) {
		quoted, want, _ := strings.Cut(strings.TrimSpace(row), "\t")
		var url string
		assert.Must(t, json.Unmarshal([]byte(quoted), &url))
		lines = append(lines, rig.Idea(rig.Story(len(urls)), url))
		urls = append(urls, url)
		wants = append(wants, want)
	}
	s := rig.NewWireSite(t, lines...)
	s.Write(
		"policy.yml",
		"version: 1\nallow: [example-lab.com, '*.cdn.example']\ndeny: [bad.cdn.example]\n",
	)
	flags := []string{"--policy", s.Path("policy.yml"), "--dns", rig.NewDNS(t).Addr}
	sources := "sources:\n" // wider than the policy, so that the policy has to decide
	for _, host := range []string{"example-lab.com", "www.example-lab.com", "cdn.example", "a.b.cdn.example", "r3---sn-x.cdn.example", "bad.cdn.example"} {
		sources += fmt.Sprintf("  - {id: %[1]s, url: 'https://%[1]s/'}\n", host)
		flags = append(flags, "--resolve", host+"="+rig.PublicAddr)
	}
	s.Write(rig.SourcesFile, sources)

	s.RunCmd(0, s.Cmd(append(flags, "--apply", "--max-add", "99", "--audit-log", "audit.jsonl")...))
	proposed := rig.ParseRecords(t, s.Read("audit.jsonl"))
	checked := rig.ParseRecords(
		t,
		rig.Fetchgate(t, append(append([]string{"check", "--json"}, flags...), urls...)...).Stdout,
	)
	if len(urls) == 0 || len(proposed) != len(urls) || len(checked) != len(urls) {
		t.Fatalf(
			"%d rows, %d proposal records, %d check records",
			len(urls),
			len(proposed),
			len(checked),
		)
	}
	p, err := policy.Load(policy.Config{File: s.Path("policy.yml")})
	assert.Must(t, err)
	var allowed []string
	for i, url := range urls {
		assert.Equal(t, "proxy on "+url, proxyVerdict(t, p, url), wants[i])
		assert.Equal(t, "check on "+url, cmp.Or(checked[i].Reason, checked[i].Decision), wants[i])
		assert.Equal(
			t,
			"build-backlog on "+url,
			cmp.Or(proposed[i].Reason, proposed[i].Decision),
			wants[i],
		)
		if wants[i] == "allow" {
			allowed = append(allowed, url)
		}
	}
	assert.Equal(
		t,
		"URLs in the backlog",
		s.Column("source_url", rig.SiteItems),
		strings.Join(allowed, " "),
	)
}
