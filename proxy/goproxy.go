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

// newHijacker returns what takes the connection of a CONNECT over from the HTTP server. That
// call is all that goproxy is used for. Its constructor would read HTTPS_PROXY, so it is
// avoided, and its own ways to dial are made to fail.
func newHijacker(errorLog *log.Logger) http.Handler {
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
	return server
}

// hijack leaves the connection to the caller, and returns the bytes that came behind the CONNECT.
func (c *client) hijack(w http.ResponseWriter, r *http.Request) []byte {
	writer := &hijackable{ResponseWriter: w, conn: c.conn}
	c.server.hijacker.ServeHTTP(writer, r)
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
