package proxy

import (
	"bufio"
	"context"
	"errors"
	"log"
	"net"
	"net/http"

	"github.com/elazarl/goproxy"

	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

// A hijacker takes the connection of a CONNECT over from the HTTP server. That call is all
// that goproxy is used for.
type hijacker struct{ goproxy *goproxy.ProxyHttpServer }

// newHijacker avoids goproxy's constructor, which would read HTTPS_PROXY, and
// makes its own ways to dial fail.
func newHijacker(errorLog *log.Logger) hijacker {
	errUnvetted := errors.New("only vetted addresses may be dialled")
	server := &goproxy.ProxyHttpServer{
		Logger:      errorLog,
		ConnectDial: func(string, string) (net.Conn, error) { return nil, errUnvetted },
		Tr: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				return nil, errUnvetted
			},
		},
	}
	server.OnRequest().HijackConnect(func(*http.Request, net.Conn, *goproxy.ProxyCtx) {})
	return hijacker{server}
}

// hijack leaves conn to the caller, and returns the bytes that came behind the CONNECT.
func (h hijacker) hijack(w http.ResponseWriter, r *http.Request, conn net.Conn) []byte {
	writer := &hijackable{ResponseWriter: w, conn: conn}
	h.goproxy.ServeHTTP(writer, r)
	return writer.early
}

// A hijackable keeps the bytes behind a CONNECT, which goproxy would drop.
type hijackable struct {
	http.ResponseWriter
	conn  net.Conn
	early []byte
}

func (h *hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.early = httpconn.TakeOver(h.ResponseWriter)
	return h.conn, &bufio.ReadWriter{}, nil
}
