package proxy

import "context"

// FinishFetches refuses new requests under links, and waits for those that are open, which
// takes at most 30 seconds. It reports false if ctx ends first. Call it before Shutdown if a
// client can bring that about, since an origin would otherwise see the moment.
func (s *Server) FinishFetches(ctx context.Context) bool { return s.flows.FinishFetches(ctx) }
