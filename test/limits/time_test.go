package limits

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestDefaultTimeouts(t *testing.T) {
	t.Parallel()
	help := rig.Fetchgate(t, "serve", "--help").Stdout
	page := rig.ReadFile(t, filepath.Join(rig.Root(t), "docs", "reference.md"))
	defaults := regexp.MustCompile(`(--\w+-timeout) .*\(default (\d+)(s|m)(?:0s)?\)`).FindAllStringSubmatch(help, -1)
	if len(defaults) != strings.Count(help, " duration ") || len(defaults) == 0 {
		t.Fatalf("read %d defaults from:\n%s", len(defaults), help)
	}
	for _, m := range defaults {
		assert.Contains(t, "the output", page, "(`"+m[1]+"`) | "+m[2]+" "+m[3])
	}
}

func TestSilentAdminClient(t *testing.T) {
	t.Parallel()
	c := adminPort(t, rig.NewSite(t, nil).Serve(t, rig.WithAdmin)).Dial(t)
	c.Send(t, "GET /healthz HTTP/1.1\r\n")
	if got := c.Rest(t); got != "" {
		t.Errorf("half a request got %q", got)
	}
}

func TestHealthOfASilentServer(t *testing.T) {
	t.Parallel()
	silent := rig.NewCanary(t, "127.0.0.1:0", nil)
	wantExit(t, rig.Fetchgate(t, "health", "--admin-listen", silent.Addr), 1, "Timeout")
}

func TestSilentDNS(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.Must(t, err)
	defer silent.Close()
	r := rig.Fetchgate(t, "check", "--dns", silent.LocalAddr().String(), "--allow", rig.Host, rig.Host)
	wantExit(t, r, 1)
	assert.Contains(t, "the output", r.Stdout, "dns_failure")
}

func TestOriginThatNeverShakesHands(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, rig.NewCanary(t, "127.0.0.1:0", nil).Port)
	assert.Contains(t, "the output", s.Serve(t, "--dial-timeout", "2s").Ask(t, rig.Get(s.URL("/"))).Status, "504")
}

func TestOriginThatNeverSaysContinue(t *testing.T) {
	t.Parallel()
	s := rawOrigin(t, func(conn net.Conn, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"+string(body))
	})
	c := s.Serve(t).Dial(t)
	c.Send(t, "POST "+s.URL("/")+" HTTP/1.1\r\nHost: "+s.Authority()+"\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\nping")
	reply := c.Reply(t)
	if reply.Code == http.StatusContinue {
		reply = c.Reply(t)
	}
	assert.Contains(t, "the output", reply.Body, "ping")
}

func TestShutdownWithALogThatNobodyReads(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	assert.Must(t, err)
	defer reader.Close()
	defer writer.Close()
	o := rig.NewSite(t, nil).Options("--drain-timeout", "0s", rig.WithAdmin)
	o.Stdout = writer
	p := rig.Serve(t, o)
	for range 40 { // more than the largest pipe holds
		p.Dial(t).Send(t, "GET https://a.test/"+strings.Repeat("a", 32*kib)+" HTTP/1.1\r\nHost: a.test\r\n\r\n")
	}
	port := adminPort(t, p)
	rig.Eventually(t, "the log to block", func() bool {
		return port.Ask(t, "GET /readyz HTTP/1.1\r\nHost: a\r\n\r\n").Code == http.StatusServiceUnavailable
	})
	p.Signal(t, syscall.SIGTERM)
	wantExit(t, p.Wait(t), 1, "the audit log is blocked")
}

func TestRunCutsWhatItsCommandLeftOpen(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	dir := filepath.Dir(rig.WriteFile(t, "policy.yml", s.Policy("inspect: false")))
	// The command hands its proxy to the test, and ends when told to.
	const script = `echo "${HTTPS_PROXY#http://}"; while [ -e policy.yml ]; do sleep 0.05; done`
	o := s.Options("--no-isolate", "--audit-log", "audit.jsonl")
	o.PolicyFile = "policy.yml"
	c := o.RunCmd(t, "--", "sh", "-c", script)
	c.Dir = dir
	process := rig.Start(t, c)
	rig.Eventually(t, "the proxy's address", func() bool { return strings.HasSuffix(process.Stdout(), "\n") })
	p := rig.ProxyAt(t, strings.TrimSpace(process.Stdout()))
	tunnel := p.Tunnel(t, s.Authority()).TLS(t, s.CA.ClientConfig(rig.Host))
	defer tunnel.Close()
	assert.Must(t, os.Remove(filepath.Join(dir, "policy.yml")))
	wantExit(t, process.Wait(t), 0)
	rig.WantRecords(t, rig.ReadRecords(t, filepath.Join(dir, "audit.jsonl")), "connect allow", "close shutdown")
}
