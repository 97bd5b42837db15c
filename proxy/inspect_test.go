package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// An inspected is a Server in this process that inspects one site.
type inspected struct {
	testServer
	client *http.Client
}

// eachWay runs test once for each way, with a new site and Server.
func eachWay(
	t *testing.T, origin http.HandlerFunc, filter forward.Filter, test func(*testing.T, *inspected),
) {
	for _, w := range rig.Protocols {
		t.Run(w.Name(), func(t *testing.T) { test(t, newInspected(t, w, origin, filter)) })
	}
}

func newInspected(t *testing.T, w rig.Protocol, origin http.HandlerFunc, filter forward.Filter) *inspected {
	t.Helper()
	site := rig.NewSite(t, origin)
	cfg := Config{Policy: rig.LoadPolicy(t, site.Policy("methods: [GET, HEAD, POST]"))}
	var filters []forward.Filter
	if filter != nil {
		filters = append(filters, filter)
	}
	s := startServer(t, site, rig.Listen(t, "127.0.0.1:0"), cfg, filters...)
	return &inspected{s, s.InspectedClient(t, w)}
}

func (s *inspected) request(t *testing.T, method, path, body string) *http.Request {
	t.Helper()
	r, err := http.NewRequest(method, s.Site.URL(path), strings.NewReader(body))
	assert.Must(t, err)
	return r
}

func (s *inspected) do(t *testing.T, r *http.Request) (*http.Response, string) {
	t.Helper()
	resp, err := s.client.Do(r)
	assert.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.Must(t, err)
	return resp, string(body)
}

// decisions lists the log's decisions on requests.
func (s *inspected) decisions(t *testing.T) string {
	t.Helper()
	var found []string
	for _, r := range rig.ReadRecords(t, s.log) {
		if r.Event == "request" {
			found = append(found, r.Summary())
		}
	}
	return strings.Join(found, ", ")
}

func TestInspectionInProcess(t *testing.T) {
	eachWay(t, nil, nil, func(t *testing.T, s *inspected) {
		_, page := s.do(t, s.request(t, "GET", "/", ""))
		assert.Equal(t, "page", page, rig.Greeting)
		refusal, _ := s.do(t, s.request(t, "DELETE", "/", ""))
		assert.Equal(t, "status", refusal.StatusCode, http.StatusForbidden)
		assert.Equal(t, "decisions", s.decisions(t), "request allow, request deny method_not_allowed")
		assert.Equal(t, "requests at the origin", len(s.Site.Origin.Requests()), 1)
	})
}
