package inspect

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNothingIsForwardedWithoutItsRecord(t *testing.T) {
	t.Parallel()
	eachProtocol(t, func(t *testing.T, proto rig.Protocol) {
		reader, log, err := os.Pipe()
		assert.Must(t, err)
		defer log.Close()
		s := rig.NewSite(t, nil)
		o := s.Options()
		o.Policy = allow(s, inspected)
		o.CADir = rig.NewCADir(t)
		o.Stdout = log
		c := openSession(t, rig.Serve(t, o), proto)
		c.wantPage(t, request{path: "/logged"}) // now the origin's connection is ready
		reader.Close()
		// A child of a parallel test holds the read end between its fork and its exec.
		rig.Eventually(t, "the pipe to break", func() bool {
			_, err := log.WriteString("\n")
			return err != nil
		})
		for range 3 {
			wantRefusal(t, c.ask(t, request{path: "/unlogged"}), 503, "audit_failure")
		}
		assert.Equal(t, "at the origin", seen(s), "GET /logged")
	})
}

func TestConcurrentRequestsKeepTheirOwnVerdicts(t *testing.T) {
	t.Parallel()
	eachPair(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.RawQuery) }, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		p.Reload(t, allow(p.Site, readOnly), rig.Reloaded)
		client := p.InspectedClient(t, proto)
		fetch := func(method, query string) string {
			r, _ := http.NewRequest(method, p.Site.URL("/?"+query), nil) // the URL is well-formed
			resp, err := client.Do(r)
			if err != nil {
				return err.Error()
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body) // a short one fails the comparison
			return string(body)
		}
		fetch("DELETE", "") // HTTP/2 then shares one tunnel
		const each = 30
		var all sync.WaitGroup
		for i := range each {
			all.Go(func() { assert.Equal(t, "answer", fetch("GET", strconv.Itoa(i)), strconv.Itoa(i)) })
			all.Go(func() { assert.Contains(t, "answer", fetch("DELETE", ""), badMethod) })
		}
		all.Wait()
		client.CloseIdleConnections()
		log := p.Stop(t)
		assert.Equal(t, "allowed and refused", [2]int{count(log, "request allow"), count(log, "request deny "+badMethod)}, [2]int{each, each + 1})
		// The client breaks off the handshakes of the spare connections that it was still opening.
		closes := count(log, "close") + count(log, "close client_tls_failed")
		assert.Equal(t, "closes", closes, each+count(log, "connect allow"))
		assert.Equal(t, "requests at the origin", len(p.Site.Origin.Requests()), each)
	})
}

func TestOriginLearnsThatTheClientLeft(t *testing.T) {
	t.Parallel()
	var left sync.Map // by Host
	eachPair(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		left.Store(r.Host, true)
	}, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		resp, err := p.InspectedClient(t, proto).Get(p.Site.URL("/"))
		assert.Must(t, err)
		resp.Body.Close()
		rig.Eventually(t, "the origin to notice", func() bool { _, ok := left.Load(p.Site.Authority()); return ok })
		p.Await(t, "close")
	})
}

func TestAnswersTrailersPass(t *testing.T) {
	t.Parallel()
	eachPair(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Sum")
		_, _ = io.WriteString(w, rig.Greeting)
		w.Header().Set("X-Sum", "1")
	}, func(t *testing.T, p *rig.Proxy, proto rig.Protocol) {
		resp, err := p.InspectedClient(t, proto).Get(p.Site.URL("/"))
		assert.Must(t, err)
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		assert.Must(t, err)
		assert.Equal(t, "trailer", resp.Trailer.Get("X-Sum"), "1")
	})
}

func TestOnlyAnAllowedUploadIsInvited(t *testing.T) {
	t.Parallel()
	s, _ := sink(t)
	c := openSession(t, serve(t, s, allow(s, "methods: [POST]")), rig.HTTP1)
	const rest = " / HTTP/1.1\r\nHost: " + rig.Host + "\r\nContent-Length: 4\r\nExpect: 100-continue\r\n\r\n"
	c.Send(t, "POST"+rest)
	assert.Equal(t, "status", c.Reply(t).Code, 100)
	c.Send(t, "data")
	reply := c.Reply(t)
	if reply.Code == 100 { // one from net/http and one from the origin, which is legal
		reply = c.Reply(t)
	}
	assert.Equal(t, "page", reply.Body, rig.Greeting)
	c.Send(t, "PUT"+rest)
	wantRefusal(t, c.Reply(t), 403, badMethod)
}
