package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// An inspection is a tunnel whose TLS ends at the proxy, so that each request
// in it can be judged.
type inspection struct {
	*flow
	origins   *origins
	transport *http.Transport
}

// inspect takes over an allowed tunnel, of which the client has sent first.
func (t *tunnel) inspect(pinned policy.Pinned, first []byte) {
	x := &inspection{flow: t.flow, origins: newOrigins(t.flow, t.origin)}
	t.onCut(func() { t.conn.hangUp(); x.origins.close() })
	under := &inspectedConn{Conn: t.conn.Conn, inspection: x, unread: bytes.Clone(first)}
	conn := tls.Server(under, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.server.minter.Leaf(pinned.Admitted()) },
		NextProtos:     []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	})
	_ = conn.SetDeadline(time.Now().Add(t.server.cfg.HeaderTimeout)) // on a closed connection, the handshake fails too
	if err := conn.Handshake(); err != nil {
		t.closing = safetext.Cut("the TLS handshake failed, perhaps as the client does not trust the CA: "+err.Error(), 256)
		under.Close()
		return
	}
	_ = conn.SetDeadline(time.Time{})

	http2 := conn.ConnectionState().NegotiatedProtocol == "h2"
	x.transport = t.server.newTransport(http2, x.origins.dial)
	client := &clientConn{Conn: conn, server: t.server, client: t.conn.client, inspection: x}
	server, one := t.server.inner, &oneConn{conn: client}
	if http2 {
		client.Conn = &http2Conn{Conn: conn, client: client, frames: newFrameScanner()}
		server, one.conn = t.server.innerHTTP2, client.Conn
	}
	if _ = server.Serve(one); !one.taken { // it returns once it has the connection
		under.Close()
	}
}

// serveInspected is the whole path of a request inside an inspected tunnel.
func (s *Server) serveInspected(w http.ResponseWriter, r *http.Request, c *clientConn) {
	f := s.begin(audit.Request, c)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f.onCut(func() {
		if r.ProtoMajor == 1 {
			f.tunnel.cut(f.cutFor)
		} else {
			setDeadlines(w, time.Unix(1, 0)) // resets this stream only
		}
		cancel()
	})

	f.rec.Resolved = f.tunnel.rec.Resolved // no second lookup
	admitted, err := f.admitRequest(r, f.parseInner(r), nil)
	if err == nil {
		_, err = f.vet(admitted)
	}
	if errors.Is(err, errUploadLimit) {
		w.Header().Set("Connection", "close") // GOAWAY in HTTP/2, since a retry needs a new connection
	}
	if err != nil {
		f.refuse(err).serve(w, r, c)
		return
	}
	f.forward(w, r.WithContext(ctx), c.inspection.transport)
}

// parseInner sets the target of an inspected request, which only the tunnel may choose.
func (f *flow) parseInner(r *http.Request) error {
	tunnel, url := f.tunnel.target, r.RequestURI
	if strings.HasPrefix(url, "/") {
		url = "https://" + tunnel.Authority() + url
	}
	if r.Method == http.MethodConnect {
		f.rec.SetTarget(tunnel, "")
		return &policy.Refusal{Reason: policy.MethodNotAllowed, Detail: "a tunnel may not hold another"}
	}
	if err := f.parse(url, policy.ParseURL); err != nil {
		return err
	}
	// HTTP/2 can have a Host header beside :authority.
	for _, host := range append([]string{r.Host, f.target.Authority()}, r.Header["Host"]...) {
		if !names(host, tunnel) {
			f.rec.Host, f.rec.Port = tunnel.Host(), tunnel.Port()
			return &policy.Refusal{Reason: policy.HostMismatch, Detail: "the request is for " + strconv.Quote(audit.Redact(host))}
		}
	}
	if f.target.Port() != tunnel.Port() {
		return &policy.Refusal{Reason: policy.HostMismatch, Detail: "the request is for another port"}
	}
	return nil
}

// names reports whether a Host value, whose port is optional, means t.
func names(host string, t policy.Target) bool {
	if strings.LastIndexByte(host, ':') <= strings.LastIndexByte(host, ']') {
		host += ":" + strconv.Itoa(int(t.Port()))
	}
	named, err := policy.ParseAuthority(host)
	return err == nil && !hasUnicodeHost(host) && named.Host() == t.Host() && named.Port() == t.Port()
}

// A oneConn is a listener that yields one connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
