package proxy

import (
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetchgate/fetchgate/policy"
)

// A quota is what one role has used of its limits. It outlives reloads, so that
// a reload grants nothing. All but upload is guarded by Server.mu.
type quota struct {
	limits policy.Limits
	rate   *rate.Limiter // nil without a limit
	upload atomic.Int64

	connections int
	seats       int // taken from MaxConnections
	reserved    int // seats that other roles must leave to it
}

// setQuotas shares half of MaxConnections out among the roles; the rest goes to
// whoever comes first. It needs s.mu.
func (s *Server) setQuotas(p *policy.Policy, roles []string) {
	for _, q := range s.quotas {
		q.reserved = 0
	}
	for _, role := range append(roles, "") {
		if s.quotas[role] == nil {
			s.quotas[role] = &quota{}
		}
		s.quotas[role].setLimits(p.Limits(role))
	}
	for _, role := range roles {
		if s.cfg.MaxConnections >= len(roles) {
			s.quotas[role].reserved = max(s.cfg.MaxConnections/(2*len(roles)), 1)
		}
	}
}

func (q *quota) setLimits(l policy.Limits) {
	perSecond := rate.Limit(float64(l.Rate.Count) / l.Rate.Per.Seconds())
	switch {
	case l.Rate.Count == 0:
		q.rate = nil
	case q.rate == nil:
		q.rate = rate.NewLimiter(perSecond, l.Rate.Count)
	default:
		q.rate.SetLimit(perSecond)
		q.rate.SetBurst(l.Rate.Count)
	}
	q.limits = l
	q.upload.Store(l.Upload)
}

func overLimit(which string, retryAfter time.Duration) error {
	return &failure{
		refusal: policy.Refusal{Reason: policy.LimitExceeded, Detail: which},
		status:  http.StatusTooManyRequests, kind: "http_request_denied", retryAfter: retryAfter,
	}
}

var errUploadLimit = overLimit("the role's upload per connection", time.Second)

// charge counts the flow against the limits until it ends. A request inside a
// tunnel takes no connection of its own.
func (f *flow) charge() error {
	s := f.server
	s.mu.Lock()
	defer s.mu.Unlock()
	q, connects := s.quotas[f.rec.Role], f.tunnel == nil
	switch {
	case connects && q.limits.Connections > 0 && q.connections >= q.limits.Connections:
		return overLimit("the role's open connections", time.Second)
	case q.rate != nil && q.rate.Tokens() < 1:
		wait := (1 - q.rate.Tokens()) / float64(q.rate.Limit())
		return overLimit("the role's rate", max(time.Duration(wait*float64(time.Second)), 1))
	case connects && !s.takeSeat(q):
		return errFull
	}
	if q.rate != nil {
		q.rate.Allow()
	}
	if f.quota = q; connects {
		q.connections++
	}
	return nil
}

// refund needs server.mu.
func (f *flow) refund() {
	if f.quota != nil && f.tunnel == nil {
		f.quota.connections--
		f.server.leaveSeat(f.quota)
	}
}

// connection returns the flow's TCP connection, to which the upload limit applies.
func (f *flow) connection() *clientConn {
	if f.tunnel != nil {
		return f.tunnel.conn
	}
	return f.conn
}

// spend counts bytes that are about to be sent. Past the limit, it cuts the
// connection and reports false.
func (f *flow) spend(n int) bool {
	if spent, limit := f.connection().uploaded.Add(int64(n)), f.quota.upload.Load(); limit == 0 || spent <= limit {
		return true
	}
	f.cut(policy.LimitExceeded)
	if f.tunnel != nil {
		f.tunnel.cut(policy.LimitExceeded)
	}
	return false
}

// spendHead counts a request's head, which can carry data too. It refuses a
// request that is known not to fit, while the client can still be told.
func (f *flow) spendHead(r *http.Request) error {
	size := len(r.Method) + len(r.RequestURI)
	for name, values := range r.Header {
		for _, v := range values {
			size += len(name) + len(v)
		}
	}
	if limit := f.quota.upload.Load(); limit > 0 && max(r.ContentLength, 0) > limit-f.connection().uploaded.Load()-int64(size) || !f.spend(size) {
		return errUploadLimit
	}
	return nil
}
