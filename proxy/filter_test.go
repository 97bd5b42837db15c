package proxy

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

type filterFunc func(*forward.Outgoing) (forward.Reply, error)

func (f filterFunc) Filter(r *forward.Outgoing) (forward.Reply, error) { return f(r) }

// marker adds the status to each head's X-Mark, and puts the body in upper case.
var marker = filterFunc(func(*forward.Outgoing) (forward.Reply, error) {
	return forward.Reply{
		Header: func(status int, header http.Header) {
			if mark := header.Get("X-Mark"); mark != "" {
				header.Set("X-Mark", fmt.Sprint(mark, " ", status))
			}
		},
		Body: func(body io.Reader) io.Reader {
			text, _ := io.ReadAll(body) // A short one fails the comparison.
			return strings.NewReader(strings.ToUpper(string(text)))
		},
	}, nil
})

func TestFilterRefuses(t *testing.T) {
	refuse := filterFunc(func(*forward.Outgoing) (forward.Reply, error) {
		return forward.Reply{}, &policy.Refusal{Reason: policy.PathNotAllowed, Detail: "by the filter"}
	})
	eachWay(t, nil, refuse, func(t *testing.T, s *inspected) {
		resp, body := s.do(t, s.request(t, "POST", "/", "data"))
		assert.Equal(t, "status", resp.StatusCode, http.StatusForbidden)
		assert.Contains(t, "refusal", body, "by the filter")
		assert.Equal(t, "decisions", s.decisions(t), "request deny path_not_allowed")
		assert.Equal(t, "requests at the origin", len(s.Site.Origin.Requests()), 0)
	})
}

func TestFilterSeesOnlyWhatThePolicyAdmits(t *testing.T) {
	unreached := filterFunc(func(*forward.Outgoing) (forward.Reply, error) {
		t.Error("the filter saw a request that the policy refuses")
		return forward.Reply{}, nil
	})
	eachWay(t, nil, unreached, func(t *testing.T, s *inspected) {
		resp, _ := s.do(t, s.request(t, "DELETE", "/", ""))
		assert.Equal(t, "status", resp.StatusCode, http.StatusForbidden)
	})
}

func TestFailingFilterIsTheProxysFault(t *testing.T) {
	failing := filterFunc(func(r *forward.Outgoing) (forward.Reply, error) {
		if r.Method == "POST" {
			panic(http.ErrAbortHandler)
		}
		return forward.Reply{}, io.ErrNoProgress
	})
	eachWay(t, nil, failing, func(t *testing.T, s *inspected) {
		resp, _ := s.do(t, s.request(t, "GET", "/", ""))
		assert.Equal(t, "status", resp.StatusCode, http.StatusServiceUnavailable)
		_, err := s.client.Do(s.request(t, "POST", "/", "data"))
		assert.Equal(t, "answered after a panic", err == nil, false)
		const record = "request error internal_error"
		assert.Equal(t, "decisions", s.decisions(t), record+", "+record)
	})
}

func TestFilterChangesARequest(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short one fails the comparison.
		fmt.Fprintf(w, "%s %s %s", r.RequestURI, r.Header.Get("X-Key"), body)
	}
	change := filterFunc(func(r *forward.Outgoing) (forward.Reply, error) {
		body, err := io.ReadAll(r.Body)
		r.Body = strings.NewReader(strings.ToUpper(string(body)))
		r.Header.Set("X-Key", "added")
		r.URI = "/other?new"
		return forward.Reply{}, err
	})
	eachWay(t, echo, change, func(t *testing.T, s *inspected) {
		_, body := s.do(t, s.request(t, "POST", "/?old", "data"))
		assert.Equal(t, "at the origin", body, "/other?new added DATA")
	})
}

func TestFilterSeesEveryHeadAndTheDecodedBody(t *testing.T) {
	origin := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Mark", "early")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Mark", "final")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusCreated)
		compressor := gzip.NewWriter(w)
		_, _ = io.WriteString(compressor, r.Header.Get("Accept-Encoding"))
		compressor.Close()
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"X-Mark", "last")
	}
	eachWay(t, origin, marker, func(t *testing.T, s *inspected) {
		var early string
		trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, h textproto.MIMEHeader) error {
			early = h.Get("X-Mark")
			return nil
		}}
		r := s.request(t, "GET", "/", "").WithContext(httptrace.WithClientTrace(t.Context(), trace))
		r.Header.Set("Accept-Encoding", "br, gzip")
		resp, body := s.do(t, r)
		assert.Equal(t, "1xx", early, "early 103")
		assert.Equal(t, "head", resp.Header.Get("X-Mark"), "final 201")
		assert.Equal(t, "trailer", resp.Trailer.Get("X-Mark"), "last 0")
		assert.Equal(t, "body", body, "GZIP")
		assert.Equal(t, "encoding", resp.Header.Get("Content-Encoding"), "")
	})
}

func TestFilterIsNotPassedByAnUnreadableBody(t *testing.T) {
	origin := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		_, _ = io.WriteString(w, "unseen")
	}
	eachWay(t, origin, marker, func(t *testing.T, s *inspected) {
		resp, body := s.do(t, s.request(t, "GET", "/", ""))
		assert.Equal(t, "status", resp.StatusCode, http.StatusBadGateway)
		assert.Lacks(t, "body", body, "unseen")
	})
}

func TestReplyIsUntouchedUnlessAFilterAsksForIt(t *testing.T) {
	origin := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		_, _ = io.WriteString(w, r.Header.Get("Accept-Encoding"))
	}
	pass := filterFunc(func(*forward.Outgoing) (forward.Reply, error) { return forward.Reply{}, nil })
	eachWay(t, origin, pass, func(t *testing.T, s *inspected) {
		r := s.request(t, "GET", "/", "")
		r.Header.Set("Accept-Encoding", "br, gzip")
		resp, body := s.do(t, r)
		assert.Equal(t, "body", body, "br, gzip")
		assert.Equal(t, "encoding", resp.Header.Get("Content-Encoding"), "br")
		assert.Equal(t, "length", resp.ContentLength, int64(len(body)))
	})
}

// What a client sent before it cancelled can still be read, and its memory is free by then.
func TestCancelledUploadIsNoEviction(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	readLate := filterFunc(func(r *forward.Outgoing) (forward.Reply, error) {
		oneByte := make([]byte, 1)
		_, err := r.Body.Read(oneByte)
		cancel()
		<-r.Context.Done()
		for err == nil {
			runtime.Gosched()
			_, err = r.Body.Read(oneByte)
		}
		return forward.Reply{}, err
	})
	s := newInspected(t, rig.HTTP2, nil, readLate)
	_, err := s.client.Do(s.request(t, "POST", "/", strings.Repeat("a", 200<<10)).WithContext(ctx))
	assert.Equal(t, "the call was cancelled", errors.Is(err, context.Canceled), true)
	rig.Eventually(t, "the decision", func() bool { return s.decisions(t) != "" })
	assert.Equal(t, "decisions", s.decisions(t), "request error client_closed")
}
