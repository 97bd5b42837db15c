package proxy

import (
	"context"
	"net/http"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const maxMethodBytes = 32

// servePlain is the whole path of a request that came without CONNECT.
func (s *Server) servePlain(w http.ResponseWriter, r *http.Request, c *clientConn) {
	f := s.begin(audit.Request, c)
	f.rec.Method = safetext.Cut(r.Method, maxMethodBytes)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f.onCut(func() { cancel(); c.hangUp() })

	var pinned policy.Pinned
	admitted, err := f.admit(r.RequestURI, policy.ParseURL)
	if err == nil {
		pinned, err = f.pin(ctx, admitted)
	}
	if err != nil {
		f.refuse(err).serve(w, r, c)
		return
	}
	transport := s.newTransport(false, func() (*originConn, error) {
		conn, addr, err := s.dial(ctx, pinned)
		if err != nil {
			return nil, err
		}
		return newOriginConn(conn, addr), nil
	})
	defer transport.CloseIdleConnections()
	f.forward(w, r.WithContext(ctx), transport)
}
