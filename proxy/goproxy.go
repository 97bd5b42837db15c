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

// A dispatcher has goproxy take a CONNECT's connection over.
type dispatcher struct{ goproxy *goproxy.ProxyHttpServer }

// newDispatcher avoids goproxy's constructor, which would read HTTPS_PROXY, and
// makes its own ways to dial fail.
func newDispatcher(errorLog *log.Logger) dispatcher {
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
	server.OnRequest().HijackConnect(func(_ *http.Request, conn net.Conn, _ *goproxy.ProxyCtx) {
		h := conn.(*handover)
		h.serve(h.early)
	})
	return dispatcher{server}
}

// dispatch calls serve once conn is hijacked, with the bytes that came behind the CONNECT.
func (d dispatcher) dispatch(
	w http.ResponseWriter, r *http.Request, conn *httpconn.Conn, serve func(early []byte),
) {
	d.goproxy.ServeHTTP(hijacker{w, &handover{Conn: conn, serve: serve}}, r)
}

// A handover is a connection on its way through goproxy, with what goproxy would drop.
type handover struct {
	*httpconn.Conn
	early []byte
	serve func(early []byte)
}

type hijacker struct {
	http.ResponseWriter
	handover *handover
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.handover.early = httpconn.TakeOver(h.ResponseWriter)
	return h.handover, &bufio.ReadWriter{}, nil
}
