package proxy

import (
	"net/http"
	"syscall"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

const (
	spareDescriptors      = 32 // for the log, reloads, probes, pipes and the runtime
	maxDefaultConnections = 65_536

	// Connections that have no request yet are bounded too, as each may hold a
	// 64 KiB head. The slow ones make way for new clients.
	maxWaiting = 4096
	slowAfter  = 500 * time.Millisecond
)

// fitDescriptors settles MaxConnections. A tunnel takes two descriptors, and a
// tenth are left for DNS and for clients that are to be refused.
func (s *Server) fitDescriptors() {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Go has raised it as far as it may
	s.sockets = max(int(min(limit.Cur, 1<<24))-spareDescriptors, 4)
	switch fits := s.sockets * 45 / 100; {
	case s.cfg.MaxConnections <= 0:
		s.cfg.MaxConnections = min(fits, maxDefaultConnections)
	case s.cfg.MaxConnections > fits:
		s.cfg.ErrorLog.Printf("warning: the limit of %d file descriptors fits %d connections, not %d", limit.Cur, fits, s.cfg.MaxConnections)
	}
}

var errFull = &failure{
	refusal: policy.Refusal{Reason: policy.LimitExceeded, Detail: "the proxy's open connections"},
	status:  http.StatusServiceUnavailable, kind: "connection_limit_reached", retryAfter: time.Second,
}

// takeSeat counts a connection against MaxConnections, unless only seats that
// are reserved for other roles are left. It needs s.mu, as leaveSeat does.
func (s *Server) takeSeat(q *quota) bool {
	free := s.cfg.MaxConnections - s.seated
	if q.seats >= q.reserved {
		for _, other := range s.quotas {
			free -= max(other.reserved-other.seats, 0)
		}
	}
	if free <= 0 {
		return false
	}
	s.seated++
	q.seats++
	return true
}

func (s *Server) leaveSeat(q *quota) {
	s.seated--
	q.seats--
}

// makeRoom waits until another client can be accepted.
func (s *Server) makeRoom() {
	for !s.draining.Load() && s.dropSlowIfFull() {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Server) dropSlowIfFull() (full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns)+s.seated < s.sockets && len(s.conns)-s.seated < maxWaiting {
		return false
	}
	for c := range s.conns {
		if c.waited(slowAfter) {
			c.hangUp()
		}
	}
	return true
}
