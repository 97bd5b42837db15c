package proxy

// Uploading returns the host:port of each tunnel whose client has sent bytes that the
// origin has yet to take. If Shutdown cuts such a tunnel, those bytes are lost.
func (s *Server) Uploading() []string { return s.flows.Uploading() }
