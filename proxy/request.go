package proxy

import (
	"cmp"
	"net/http"

	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// serveRequest is the whole path of a request, whether it came inside a tunnel or without
// one. Its origin gets no byte of it before Allow has written the record.
func (s *Server) serveRequest(f *flow.Flow, x *forward.Exchange, r *http.Request) error {
	// Judge the head. A leaked placeholder is looked for as soon as the host is known to be
	// allowed, which inside a tunnel is from the start.
	err := f.ReadRequest(r)
	if f.InTunnel() {
		err = cmp.Or(s.secrets.Screen(f, r), err)
	}
	if err != nil {
		return err
	}
	if err := f.Admit(); err != nil {
		return err
	}
	if !f.InTunnel() {
		if err := s.secrets.Screen(f, r); err != nil {
			return err
		}
	}
	if err := f.Charge(); err != nil {
		return err
	}
	if err := f.Permit(); err != nil {
		return err
	}
	if err := f.ChargeHead(r); err != nil {
		return err
	}
	if f.MayResolveEarly() {
		if err := f.ResolveAndPin(r.Context()); err != nil {
			return err
		}
	}

	// Judge the content: links, secrets and the body of a call to an API.
	out, err := x.Filter(s.filters)
	if err != nil {
		return err
	}
	if out.RedirectTo != "" {
		x.Redirect(out.RedirectTo)
		return nil
	}
	ctx := out.Context
	if out.Fetch != nil {
		if ctx, err = x.BeginFetch(); err != nil {
			return err
		}
	}
	if !f.IsResolved() {
		if err := f.ResolveAndPinLate(ctx); err != nil {
			return err
		}
	}

	// Connect, write the allow record, and only then forward.
	call, err := x.Connect(ctx, s.dialer)
	if err != nil {
		return err
	}
	if err := f.Allow(); err != nil {
		call.Cancel()
		return err
	}
	if err := x.Send(ctx, call); err != nil {
		return err
	}
	return x.Respond()
}
