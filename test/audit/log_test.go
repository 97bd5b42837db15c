package audit

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestTunnelRecords(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	o := s.Options()
	o.Env = []string{"TZ=Asia/Tokyo"}
	p := rig.Serve(t, o)
	tunnel := p.Tunnel(t, s.Authority())
	rig.WantGreeting(t, s, tunnel)

	records := p.WantLog(t, "connect allow", "close")
	allow := records[0]
	closed := records[1]
	assert.Equal(t, "time zone", allow.Time.Location(), time.UTC)
	assert.Equal(t, "client", allow.Client, tunnel.LocalAddr().String())
	assert.Equal(t, "host", allow.Host, rig.Host)
	assert.Equal(t, "port", allow.Port, s.Port)
	assert.Equal(t, "rule", filepath.Base(allow.Rule), "policy.yml:3")
	assert.Equal(t, "resolved", strings.Join(allow.Resolved, " "), "127.0.0.1")
	assert.Equal(t, "pinned", allow.Pinned, s.At("127.0.0.1"))
	assert.Equal(t, "policy is set", allow.Policy != "", true)
	assert.Equal(t, "id", closed.ID, allow.ID)
	assert.Equal(
		t,
		"counts are set",
		closed.BytesUp > 0 && closed.BytesDown > 0 && closed.DurationMS != nil,
		true,
	)
	assert.Lacks(t, "the log", p.Stdout(), `""`, "null", `"sni"`, `"ech"`, `"status"`, `"path"`)
}

func TestRecordNamesTheSource(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	sources := rig.WriteFile(
		t,
		"sources.yml",
		"sources:\n  - {id: lab, url: \"https://origin.test/news\", trust: primary}\n",
	)
	o := s.Options()
	o.Policy = strings.Replace(o.Policy, "host: origin.test", "sources: "+sources, 1)
	p := rig.Serve(t, o)
	rig.WantGreeting(t, s, p.Tunnel(t, s.Authority()))
	allow := p.Await(t, "connect allow")
	assert.Equal(t, "source", allow.Source, "lab")
	assert.Equal(t, "trust", allow.Trust, "primary")
}

func TestLogHoldsNoQueryOrCredential(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := s.Serve(t)
	const host = " HTTP/1.1\r\nHost: origin.test\r\n\r\n"
	requests := []string{
		rig.Get(
			s.URL("/page?key=SECRET"),
			"Authorization: Bearer SECRET",
			"Cookie: a=SECRET",
			"Proxy-Authorization: Basic SECRET",
		),
		rig.Get("https://unlisted.test/page?key=SECRET"),
		rig.Get("https://unlisted.test/%zz?key=SECRET"),
		rig.Get("http://unlisted.test/page#SECRET"),
		"GET https://SECRET:SECRET@origin.test/page?key=SECRET" + host,
		"GET https://user:SECRET/SECRET@origin.test/" + host,
		"GET /page?key=SECRET" + host,
		"GET https://origin.test/a b?key=SECRET" + host,
		"CONNECT SECRET:SECRET@origin.test:443" + host,
		"CONNECT origin.test:443?key=SECRET" + host,
		"CONNECT origin.test:443 HTTP/1.1\r\nProxy-Authorization Basic SECRET\r\n\r\n",
	}
	for _, request := range requests {
		p.Ask(t, request)
	}
	assert.Equal(t, "records", len(p.Stop(t)), len(requests)+1) // and the first one's close
	for line := range strings.Lines(p.Stdout() + p.Stderr()) {
		assert.Lacks(t, "the output", strings.ToUpper(line), "SECRET")
	}
}

func TestLogCannotControlATerminal(t *testing.T) {
	t.Parallel()
	s, _ := rig.CanarySite(t, nil)
	p := s.Serve(t)
	const text = "a\u009b2J\u202eb"
	p.Ask(t, "CONNECT "+text+":443 HTTP/1.0\r\n\r\n")
	p.Ask(t, rig.Get("https://unlisted.test/"+text))
	c := p.Tunnel(t, s.Authority())
	c.Send(t, rig.ClientHello(t, text+"\x1b\x7f\n\xff"))
	c.Rest(t)
	assert.Equal(t, "records", len(p.Stop(t)), 3)
	assert.Lacks(t, "the output", p.Stdout()+p.Stderr(), "\u009b", "\u202e", "\x1b", "\x7f", "\xff")
}

func TestAuditLogFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	for _, policy := range []string{"version: 1\n", "version: 1\nallow: [origin.test]\n"} {
		p := rig.Serve(t, rig.Options{Policy: policy, Args: []string{"--audit-log", path}})
		p.Ask(t, rig.Connect("unlisted.test:443"))
		p.Stop(t)
		assert.Equal(t, "standard output", p.Stdout(), "")
	}
	records := rig.ReadRecords(t, path)
	rig.WantRecords(t, records, "connect deny not_allowlisted", "connect deny not_allowlisted")
	assert.Equal(t, "ids differ across a restart", records[0].ID != records[1].ID, true)
	assert.Equal(t, "hashes differ across policies", records[0].Policy != records[1].Policy, true)
	info, err := os.Stat(path)
	assert.Must(t, err)
	assert.Equal(t, "mode", info.Mode().Perm(), 0o600)
}

func TestAllowIsLoggedBeforeTheFirstByte(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	s, _ := rig.CanarySite(t, func(c net.Conn) {
		_, err := c.Read(make([]byte, 1))
		if err == nil {
			log, _ := os.ReadFile(path)
			_, _ = c.Write(log)
		}
	})
	c := s.Serve(t, "--audit-log", path).Tunnel(t, s.Authority())
	c.Send(t, rig.ClientHello(t, rig.Host))
	assert.Must(t, c.CloseWrite())
	rig.WantRecords(t, rig.ParseRecords(t, c.Rest(t)), "connect allow")
}

func TestUnwritableLogForwardsNothing(t *testing.T) {
	t.Parallel()
	for name, breakLog := range map[string]func(*testing.T, *rig.Options){
		"full disk": func(t *testing.T, o *rig.Options) {
			if _, err := os.Stat("/dev/full"); err != nil {
				rig.Unavailable(t, err.Error())
			}
			o.Args = []string{"--audit-log", "/dev/full"}
		},
		"closed pipe": func(t *testing.T, o *rig.Options) {
			reader, writer, err := os.Pipe()
			assert.Must(t, err)
			reader.Close()
			t.Cleanup(func() { writer.Close() })
			o.Stdout = writer
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewSite(t, nil)
			canary := rig.NewCanary(t, "127.0.0.1:0", nil)
			o := s.Options()
			o.Policy = strings.Replace(
				o.Policy,
				"ports: [",
				fmt.Sprintf("ports: [%d, ", canary.Port),
				1,
			)
			breakLog(t, &o)
			p := rig.Serve(t, o)

			c := p.Dial(t)
			c.Send(
				t,
				rig.Connect(
					fmt.Sprintf("origin.test:%d", canary.Port),
				)+rig.ClientHello(
					t,
					rig.Host,
				),
			)
			c.Rest(t)
			canary.WantNoBytes(t)

			queries := len(s.DNS.Queries())
			rig.WantRefusal(t, p.Ask(t, rig.Get(s.URL("/"))), 503, "audit_failure")
			assert.Equal(t, "DNS queries", len(s.DNS.Queries()), queries)
			assert.Equal(t, "requests at the origin", len(s.Origin.Requests()), 0)
			rig.Eventually(
				t,
				"a complaint on standard error",
				func() bool { return strings.Contains(p.Stderr(), "audit") },
			)
			assert.Equal(t, "the proxy exited", p.Exited(), false)
		})
	}
}
