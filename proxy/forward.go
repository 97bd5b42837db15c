package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const maxResponseHeadBytes = 1 << 20

// An originConn is a connection that remembers the vetted address it went to.
type originConn struct {
	net.Conn
	addr netip.AddrPort
}

// newTransport speaks verified TLS over the connections that dial makes. It
// has no proxy, follows no redirect and leaves compression alone.
func (s *Server) newTransport(http2 bool, dial func(context.Context) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		TLSClientConfig:        &tls.Config{RootCAs: s.cfg.RootCAs, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    s.cfg.DialTimeout,
		ForceAttemptHTTP2:      http2,
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxResponseHeadBytes,
	}
}

func isCertificateError(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// An exchange is a flow that carries one request and its response. It uses
// ReverseProxy, since goproxy's forwarding buffers chunks and hides truncation.
type exchange struct {
	*flow
	target    policy.Target
	transport *http.Transport

	decide  sync.Once
	allowed bool
	refused error
	status  int
}

// forward sends a request that passed every check, and ends the flow.
func (f *flow) forward(w http.ResponseWriter, r *http.Request, t policy.Target, transport *http.Transport) {
	x := &exchange{flow: f, target: t, transport: transport}
	defer func() { // also when ReverseProxy aborts a truncated response by panicking
		if x.allowed {
			f.close(x.status)
		}
	}()
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	// Nil keeps net/http from inventing these when the origin sent none.
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
	(&httputil.ReverseProxy{
		Rewrite:       x.rewrite,
		Transport:     x,
		FlushInterval: -1,
		BufferPool:    bufferPool{},
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { x.fail(w, r, err) },
	}).ServeHTTP(w, r)
	f.server.finishSoon(w)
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

	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
	// After another upgrade, such as to h2c, the client could send requests unseen.
	if upgrade := r.Out.Header.Get("Upgrade"); upgrade != "" && !strings.EqualFold(upgrade, "websocket") {
		r.Out.Header.Del("Upgrade")
		r.Out.Header.Del("Connection")
	}
	if r.Out.Body != nil {
		r.Out.Body = &countedBody{r.Out.Body, &x.up}
	}
}

// RoundTrip writes the allow record at the last moment: the origin's
// certificate is verified, and no byte of the request has been sent.
func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(r.Context(), cancel)
	resp, err := x.transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			origin := info.Conn.(*tls.Conn).NetConn().(*originConn)
			x.decide.Do(func() {
				x.rec.Pinned = origin.addr
				x.refused = x.allow()
				x.allowed = x.refused == nil
			})
			if !x.allowed {
				cancel()
				origin.Close()
			}
		},
	})))
	if err != nil {
		return nil, err
	}
	x.status = resp.StatusCode
	if duplex, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &countedDuplex{countedBody{duplex, &x.down}, duplex, &x.up}
	} else {
		resp.Body = &countedBody{resp.Body, &x.down}
	}
	return resp, nil
}

// fail answers a request for which no response came.
func (x *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	_, explained := errors.AsType[*failure](err)
	switch {
	case x.refused != nil:
		err = x.refused
	case r.Context().Err() != nil:
		err = clientClosed("the response", err)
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

type countedBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}

// A countedDuplex is the origin's side of a WebSocket.
type countedDuplex struct {
	countedBody
	w       io.Writer
	written *atomic.Int64
}

func (d *countedDuplex) Write(p []byte) (int, error) {
	n, err := d.w.Write(p)
	d.written.Add(int64(n))
	return n, err
}

func (d *countedDuplex) CloseWrite() error { return closeWrite(d.w) }

type bufferPool struct{}

func (bufferPool) Get() []byte  { return getBuffer()[:] }
func (bufferPool) Put(b []byte) { putBuffer((*buffer)(b)) }
