package proxy

import "context"

// PauseFetches waits for the open requests under links, which takes at most 30 seconds, and
// holds new ones back until resume is called. If ctx ends first, nothing is paused.
//
// Call it before a client can stop the process or shut the Server down, since an origin
// would otherwise see the moment. Shutdown needs no resume.
func (s *Server) PauseFetches(ctx context.Context) (resume func()) { return s.flows.PauseFetches(ctx) }
