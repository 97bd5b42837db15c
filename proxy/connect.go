package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/elazarl/goproxy"

	"github.com/fetchgate/fetchgate/internal/hello"
	"github.com/fetchgate/fetchgate/internal/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// newDispatcher has goproxy hand every CONNECT to connect. Its constructor
// would read HTTPS_PROXY, and its own ways to dial are made to fail.
func (s *Server) newDispatcher() *goproxy.ProxyHttpServer {
	errUnvetted := errors.New("only vetted addresses may be dialled")
	p := &goproxy.ProxyHttpServer{
		Logger:      s.cfg.ErrorLog,
		ConnectDial: func(string, string) (net.Conn, error) { return nil, errUnvetted },
		Tr: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errUnvetted },
		},
	}
	p.OnRequest().HijackConnect(func(_ *http.Request, conn net.Conn, _ *goproxy.ProxyCtx) {
		conn.(*clientConn).connecting.connect()
	})
	return p
}

// A hijacker keeps the bytes that came behind the CONNECT, which goproxy drops.
type hijacker struct {
	http.ResponseWriter
	conn *clientConn
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.conn.leaving.Store(true)
	conn, rw, err := http.NewResponseController(h.ResponseWriter).Hijack()
	h.conn.leaving.Store(false)
	if err == nil {
		early, _ := rw.Peek(rw.Reader.Buffered()) // cannot fail
		h.conn.leftover = bytes.Clone(early)
	}
	return conn, rw, err
}

// connect is the whole path of a tunnel. It owns the client's connection.
func (f *flow) connect() {
	c := f.conn
	pinned, origin, err := f.reach()
	if err != nil {
		f.refuse(err).writeTo(c)
		c.Close()
		return
	}
	f.origin = origin
	t := &tunnel{flow: f}
	f.opaque = !pinned.Inspected()
	f.onCut(t.hangUp)

	buf := getBuffer()
	defer putBuffer(buf)
	first, size, err := t.greet(buf[:0])
	if err == nil {
		err = f.allow()
	}
	if err != nil {
		f.refuse(err) // past the 200, closing is the only answer
		origin.Close()
		c.Close()
		return
	}
	if f.opaque {
		t.relay(first[:size], first[size:])
	} else {
		t.inspect(pinned, first)
	}
}

func (f *flow) reach() (pinned policy.Pinned, origin net.Conn, err error) {
	admitted, err := f.admit()
	if err != nil {
		return pinned, nil, err
	}
	if pinned, err = f.pin(f.server.ctx, admitted); err != nil {
		return pinned, nil, err
	}
	origin, f.rec.Pinned, err = f.server.dial(f.server.ctx, pinned)
	return pinned, origin, err
}

// greet answers the CONNECT and checks the ClientHello. It returns all that
// the client has sent, of which the hello is the first size bytes.
func (t *tunnel) greet(buf []byte) (got []byte, size int, err error) {
	client := t.conn.Conn
	got, t.conn.leftover = append(buf, t.conn.leftover...), nil
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil, 0, clientClosed("the ClientHello", err)
	}
	expectWithin(client, t.server.cfg.HeaderTimeout)
	defer expectWithin(client, 0)

	var reader hello.Reader
	for {
		h, done, err := reader.Read(got)
		if err != nil {
			return nil, 0, &policy.Refusal{Reason: policy.NotTLS, Detail: err.Error()}
		}
		if done {
			t.rec.ECH = h.ECH
			return got, h.Size, t.checkName(h)
		}
		got = slices.Grow(got, 1024)
		n, err := client.Read(got[len(got):cap(got)])
		if got = got[:len(got)+n]; n == 0 && err != nil {
			return nil, 0, clientClosed("the ClientHello", err)
		}
	}
}

// checkName requires the hello to name the CONNECT host, or nothing for an IP literal.
func (t *tunnel) checkName(h hello.Hello) error {
	ok := h.ServerName == ""
	if !t.target.Addr().IsValid() {
		// Equal lengths keep Unicode's case folding, such as K for k, out of it.
		name := strings.TrimSuffix(h.ServerName, ".")
		ok = len(name) == len(t.target.Host()) && strings.EqualFold(name, t.target.Host())
	}
	if ok {
		return nil
	}
	t.rec.SNI = safetext.Cut(h.ServerName, 256)
	return &policy.Refusal{Reason: policy.SNIMismatch}
}
