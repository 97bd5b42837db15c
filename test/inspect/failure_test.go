package inspect

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// dyingSite returns a site whose handler can close the TCP connection of its request.
func dyingSite(
	t *testing.T, proto rig.Protocol, handler func(w http.ResponseWriter, r *http.Request, die func()),
) *rig.Site {
	t.Helper()
	var sockets sync.Map
	s := rig.SiteAt(t, 0)
	config := s.ServerConfig(t)
	config.NextProtos = []string{string(proto)}
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		sockets.Store(hello.Conn.RemoteAddr().String(), hello.Conn)
		return nil, nil
	}
	s.Origin = rig.NewOrigin(t, config, func(w http.ResponseWriter, r *http.Request) {
		socket, _ := sockets.Load(r.RemoteAddr)
		handler(w, r, func() { socket.(net.Conn).Close() })
	})
	s.Port = s.Origin.Port
	return s
}

// detailOf returns the detail of the first record that has a reason.
func detailOf(t *testing.T, log, reason string) string {
	t.Helper()
	for line := range strings.Lines(log) {
		var r struct{ Reason, Detail string }
		assert.Must(t, json.Unmarshal([]byte(line), &r))
		if r.Reason == reason {
			return r.Detail
		}
	}
	return ""
}

// auditReport returns what fetchgate audit says of a log.
func auditReport(t *testing.T, log string) string {
	t.Helper()
	return rig.Fetchgate(t, "audit", rig.WriteFile(t, "audit.jsonl", log)).Stdout
}

func TestOriginsDeathIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]rig.Protocol{{rig.HTTP1, rig.HTTP1}, {rig.HTTP2, rig.HTTP1}, {rig.HTTP2, rig.HTTP2}} {
		for _, when := range []string{"before", "during"} {
			t.Run(pair[0].Name()+" to "+pair[1].Name()+" "+when, func(t *testing.T) {
				t.Parallel()
				headArrived := make(chan struct{})
				s := dyingSite(t, pair[1], func(w http.ResponseWriter, _ *http.Request, die func()) {
					if when == "during" {
						_, _ = io.WriteString(w, "start")
						_ = http.NewResponseController(w).Flush()
						<-headArrived
					}
					die()
				})
				p := serve(t, s, allow(s, inspected))
				client := p.InspectedClient(t, pair[0])
				resp, err := client.Get(s.URL("/"))
				close(headArrived)
				assert.Must(t, err)
				_, err = io.ReadAll(resp.Body)
				resp.Body.Close()
				if when == "before" {
					assert.Equal(t, "status", resp.StatusCode, http.StatusBadGateway)
				} else {
					assert.Equal(t, "the reply looks whole", err == nil, false)
				}

				client.CloseIdleConnections()
				log := p.WantLog(t, "connect allow", "request allow", "close connect_failed", "close")
				assert.Equal(t, "id of the close", log[2].ID, log[1].ID)
				assert.Equal(t, "it has a detail", detailOf(t, p.Stdout(), "connect_failed") != "", true)
				assert.Contains(t, "audit", auditReport(t, p.Stdout()), " 1 error", "connect_failed")
			})
		}
	}
}

func TestOriginsDeathIsInTheRunsSummary(t *testing.T) {
	t.Parallel()
	s := dyingSite(t, rig.HTTP1, func(_ http.ResponseWriter, _ *http.Request, die func()) { die() })
	got := run(t, s, allow(s, inspected), nil, "--", rig.Need(t, "curl"), "-s", s.URL("/"))
	assert.Contains(t, "summary", got.Stderr, "connect_failed", rig.Host)
}

func TestDroppedPostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]rig.Protocol{{rig.HTTP1, rig.HTTP1}, {rig.HTTP2, rig.HTTP1}, {rig.HTTP2, rig.HTTP2}} {
		t.Run(pair[0].Name()+" to "+pair[1].Name(), func(t *testing.T) {
			t.Parallel()
			s := dyingSite(t, pair[1], func(w http.ResponseWriter, r *http.Request, die func()) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Method == "POST" {
					die()
				}
				_, _ = io.WriteString(w, rig.Greeting)
			})
			p := serve(t, s, allow(s, inspected))
			posts := []request{
				{method: "POST", header: []string{"Idempotency-Key: 1"}},
				{method: "POST", header: []string{"X-Idempotency-Key: 1"}},
				{method: "POST", header: []string{"Idempotency-Key: 1"}, body: "data"},
			}
			for _, post := range posts {
				c := openSession(t, p, pair[0])
				c.wantPage(t, request{}) // Only a connection that was used before invites a retry.
				assert.Equal(t, "status", c.ask(t, post).Code, http.StatusBadGateway)
			}
			assert.Equal(t, "POSTs at the origin", strings.Count(seen(s), "POST"), len(posts))
			assert.Equal(t, "key", s.Origin.Requests()[1].Header.Get("Idempotency-Key"), "1")
		})
	}
}

func TestDistrustedCAIsAnErrorWithItsFix(t *testing.T) {
	t.Parallel()
	for name, argv := range map[string][]string{
		"curl":   {"curl", "-s"},
		"python": {"python3", "-c", pythonGet},
		"node":   {"node", "-e", nodeGet},
		"go":     {"go", goClientArg},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := rig.NewSite(t, nil)
			log := rig.WriteFile(t, "audit.jsonl", "")
			// The client trusts the origin's CA alone, and its own complaint is dropped.
			const script = `export SSL_CERT_FILE=$0 SSL_CERT_DIR=/none NODE_EXTRA_CA_CERTS=$0
				exec "$@" 2>/dev/null`
			client := need(t, argv[0])
			args := []string{"--audit-log", log, "--read", s.CA.File, "--read", client}
			args = append(args, "--", "sh", "-c", script, s.CA.File, client)
			args = append(args, argv[1:]...)
			if name == "curl" { // No variable turns off the system's folder of roots, which has the run's CA.
				args = append(args, "--cacert", s.CA.File, "--capath", "/none")
			}
			got := run(t, s, allow(s, inspected), nil, append(args, s.URL("/"))...)

			assert.Equal(t, "the client succeeded", got.Code == 0, false)
			assert.Equal(t, "at the origin", seen(s), "")
			records := rig.ReadFile(t, log)
			rig.WantRecords(t, rig.ParseRecords(t, records), "connect allow", "close client_tls_failed")
			assert.Contains(t, "summary", got.Stderr, "client_tls_failed", rig.Host, "trust")
			assert.Contains(t, "audit", auditReport(t, records), " 1 error", "client_tls_failed", "trust")
		})
	}
}
