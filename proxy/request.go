package proxy

import (
	"cmp"
	"context"
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// servePlain is the whole path of a request that came without CONNECT.
func (s *Server) servePlain(w http.ResponseWriter, r *http.Request, c *clientConn) {
	f := s.begin(audit.Request, c)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	f.onCut(func() { cancel(); c.hangUp() })

	var pinned policy.Pinned
	admitted, err := f.admitRequest(r, f.parse(r.RequestURI, policy.ParseURL), f.login(r))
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

// admitRequest runs the checks on a readable request that need no address.
func (f *flow) admitRequest(r *http.Request, badTarget, badLogin error) (policy.Admitted, error) {
	f.rec.SetRequest(policy.NewRequest(r.Method, r.Header, r.ContentLength != 0))
	if err := cmp.Or(badLogin, badTarget); err != nil {
		return policy.Admitted{}, err
	}
	if !httpguts.ValidHeaderFieldName(r.Method) { // a token too; net/http checks it only in HTTP/1
		return policy.Admitted{}, &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the method is malformed"}
	}
	admitted, err := f.admit()
	if err == nil {
		admitted, err = admitted.Permit(f.rec.Request())
	}
	if err != nil {
		return policy.Admitted{}, err
	}
	f.rec.SetAdmitted(admitted)
	return admitted, f.spendHead(r)
}
