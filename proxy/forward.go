package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"github.com/fetchgate/fetchgate/policy"
)

// An exchange is a flow that carries one request and its response. It uses
// ReverseProxy, since goproxy's forwarding buffers chunks and hides truncation.
type exchange struct {
	*flow
	transport *http.Transport
	upload    *upload   // nil if the request has no body
	status    int       // the origin's
	body      io.Closer // the origin's; ReverseProxy takes it out of a 101
	unwatch   func() bool

	decide  sync.Once
	allowed bool
	refused error
}

// forward sends a request that passed every check, and ends the flow.
func (f *flow) forward(w http.ResponseWriter, r *http.Request, transport *http.Transport) {
	x := &exchange{flow: f, transport: transport}
	if r.ContentLength != 0 {
		x.upload = newUpload(f, r.Body)
	}
	defer x.finish(w) // also when ReverseProxy aborts a truncated response by panicking

	// After another upgrade, such as to h2c, the client could send requests unseen.
	if upgrade := r.Header["Upgrade"]; len(upgrade) != 1 || !strings.EqualFold(upgrade[0], "websocket") {
		r.Header.Del("Upgrade")
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	(&httputil.ReverseProxy{
		Rewrite:        x.rewrite,
		Transport:      x,
		FlushInterval:  -1,
		BufferPool:     bufferPool{},
		ErrorLog:       quiet,
		ModifyResponse: func(resp *http.Response) error { x.answer(w, r, resp); return nil },
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { x.fail(w, r, err) },
	}).ServeHTTP(w, r)
}

// quiet drops complaints about peers that hang up, which the records cover.
var quiet = log.New(io.Discard, "", 0)

// rewrite sends what was judged, and undoes ReverseProxy's other changes.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	path := x.target.Path()
	u := &url.URL{Scheme: "https", Host: x.target.Authority(), Opaque: path}
	if strings.HasPrefix(path, "//") { // as Opaque, it would be read as a host
		u.Opaque, u.RawPath = "", path
		u.Path, _ = url.PathUnescape(path) // ParseURL checked the escapes
	}
	sent, _, _ := strings.Cut(r.In.RequestURI, "#")
	_, u.RawQuery, u.ForceQuery = strings.Cut(sent, "?")
	r.Out.URL, r.Out.Host = u, u.Host
	r.Out.Trailer = nil // they come too late to be judged or counted

	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	if x.upload != nil {
		r.Out.Body = x.upload
	}
}

// RoundTrip writes the allow record at the last moment: the origin's
// certificate is verified, and no byte of the request has been sent.
func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(r.Context(), cancel)
	return x.transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			origin := info.Conn.(*tls.Conn).NetConn().(*originConn)
			x.decide.Do(func() {
				x.rec.Pinned = origin.addr
				x.refused = x.allow()
				x.allowed = x.refused == nil
				if x.upload != nil {
					x.unwatch = context.AfterFunc(origin.life, func() { x.upload.Close() })
				}
			})
			if !x.allowed {
				cancel()
				origin.Close()
			}
		},
	})))
}

// answer prepares the origin's response for the client.
func (x *exchange) answer(w http.ResponseWriter, r *http.Request, resp *http.Response) {
	x.status, x.body = resp.StatusCode, resp.Body
	body := download{resp.Body, x.flow}
	if socket, ok := resp.Body.(io.Writer); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = duplex{body, socket}
		return
	}
	resp.Body = body
	// Nil keeps net/http from inventing these when the origin sent none.
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	if x.upload != nil && !x.upload.whole.Load() && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // the rest of the body is not a next request
	}
}

// fail answers a request for which no response came.
func (x *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	_, explained := errors.AsType[*failure](err)
	switch {
	case x.refused != nil:
		err = x.refused
	case r.Context().Err() != nil:
		err = clientClosed("the response", err)
	case x.upload != nil && x.upload.broken.Load():
		err = &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request's body is malformed"}
	case !explained:
		err = connectFailed(err)
	}
	if !x.allowed {
		x.refuse(err).serve(w, r, x.conn)
		return
	}
	told := x.rec // it has its decision; its close will show that no status came
	told.Decide(err)
	newRefusal(&told, err).serve(w, r, x.conn)
}

func (x *exchange) finish(w http.ResponseWriter) {
	if x.body != nil {
		x.body.Close() // ReverseProxy forgets to after a 101 that it rejects
	}
	if x.unwatch != nil {
		x.unwatch()
	}
	if x.upload != nil {
		x.upload.finish(w)
	}
	x.server.finishSoon(w)
	if x.allowed {
		x.close(x.status)
	}
}
