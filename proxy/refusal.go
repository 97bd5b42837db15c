package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// A failure is a refusal whose reason alone does not fix the response.
type failure struct {
	refusal    policy.Refusal
	status     int
	retryAfter time.Duration
	kind       string // RFC 9209 error type
}

func (f *failure) Error() string { return f.refusal.Error() }
func (f *failure) Unwrap() error { return &f.refusal }

func clientClosed(awaited string, err error) error {
	detail := "the client left before the end of " + awaited
	if errors.Is(err, os.ErrDeadlineExceeded) {
		detail = "the client did not send " + awaited + " in time"
	} else if errors.Is(err, net.ErrClosed) {
		detail = "the proxy needed the connection's place before the end of " + awaited
	}
	return &policy.Refusal{Reason: policy.ClientClosed, Detail: detail}
}

func auditFailure(err error) error {
	return &policy.Refusal{Reason: audit.AuditFailure, Detail: err.Error()}
}

// A refusal is what the client is told. It is made from the target, the reason
// and the record's id alone, so that it cannot reveal an address.
type refusal struct {
	status int
	phrase string
	header [][2]string
	body   string
}

func newRefusal(rec *audit.Record, err error) refusal {
	status, kind, advice := http.StatusForbidden, "http_request_denied", "The egress policy forbids it, so a retry will not help"
	switch rec.Reason {
	case policy.InvalidTarget:
		status, kind, advice = http.StatusBadRequest, "http_request_error", "A retry will not help: "+rec.Detail
	case policy.AuthRequired:
		status, advice = http.StatusProxyAuthRequired, "Log in with HTTPS_PROXY=http://ROLE:TOKEN@host:port; a retry without a valid login will not help"
	case policy.HostMismatch, policy.MethodNotAllowed, policy.PathNotAllowed:
		advice += ": " + safetext.Line(rec.Detail)
	case policy.Unresolvable:
		status, kind, advice = http.StatusBadGateway, "dns_error", "The name has no address, so a retry will not help"
	case policy.DNSFailure:
		status, kind, advice = http.StatusBadGateway, "dns_error", "No DNS server answered; a later retry may help"
	case policy.ConnectFailed, policy.ClientClosed:
		status, kind, advice = http.StatusBadGateway, "destination_unavailable", "There was no usable connection to the host; a later retry may help"
	case policy.LimitExceeded:
		advice = "It is over a limit, " + rec.Detail + "; a later retry may help"
	case audit.AuditFailure, audit.Shutdown:
		status, kind, advice = http.StatusServiceUnavailable, "proxy_internal_error", "The proxy cannot serve now; a later retry may help"
	}
	var retryAfter time.Duration
	if f, ok := errors.AsType[*failure](err); ok {
		status, kind, retryAfter = f.status, f.kind, f.retryAfter
	}

	what, reason := "this request", string(rec.Reason)
	if rec.Host != "" {
		what = net.JoinHostPort(rec.Host, strconv.Itoa(int(rec.Port)))
	}
	r := refusal{
		status: status,
		phrase: strconv.Itoa(status) + " Blocked by fetchgate: " + reason,
		body:   "fetchgate refused " + what + ": " + reason + ". " + advice + " (record " + rec.ID + ").\n",
	}
	r.header = append(make([][2]string, 0, 5), [2]string{"Proxy-Status", "fetchgate; error=" + kind + `; details="` + reason + `"`})
	if status == http.StatusForbidden {
		// Claude Code tells its model that egress is blocked only on this exact value.
		r.add("X-Proxy-Error", "blocked-by-allowlist")
	}
	if status == http.StatusProxyAuthRequired {
		r.add("Proxy-Authenticate", `Basic realm="fetchgate"`)
	}
	if retryAfter > 0 {
		r.add("Retry-After", strconv.Itoa(int((retryAfter+time.Second-1)/time.Second)))
	}
	r.add("Content-Type", "text/plain; charset=utf-8")
	r.add("Content-Length", strconv.Itoa(len(r.body)))
	return r
}

func (r *refusal) add(name, value string) { r.header = append(r.header, [2]string{name, value}) }

// writeTo answers on a connection that net/http has given up, which the caller then closes.
func (r refusal) writeTo(c *clientConn) {
	b := bytes.NewBuffer(make([]byte, 0, 512))
	b.WriteString("HTTP/1.1 " + r.phrase + "\r\n")
	for _, h := range r.header {
		b.WriteString(h[0] + ": " + h[1] + "\r\n")
	}
	b.WriteString("Connection: close\r\n\r\n")
	b.WriteString(r.body)
	_ = c.SetWriteDeadline(time.Now().Add(c.server.cfg.HeaderTimeout))
	_, _ = c.Conn.Write(b.Bytes()) // a client that has left needs no answer
}

// serve answers through net/http, which keeps the connection for the next request.
func (r refusal) serve(w http.ResponseWriter, req *http.Request, c *clientConn) {
	for _, h := range r.header {
		w.Header().Set(h[0], h[1])
	}
	if req.ProtoMajor == 1 {
		c.setStatus(r.phrase)
		if req.ContentLength != 0 && req.Method != http.MethodConnect || r.status == http.StatusTooManyRequests {
			w.Header().Set("Connection", "close") // nobody wants the body, and the upload limit is per connection
		}
	}
	c.server.finishSoon(w)
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, r.body) // a client that has left needs no answer
}

// finishSoon bounds what net/http does after a handler: it reads the rest of
// the body and flushes the response, both at the client's pace.
func (s *Server) finishSoon(w http.ResponseWriter) {
	setDeadlines(w, time.Now().Add(s.cfg.HeaderTimeout))
}

func setDeadlines(w http.ResponseWriter, t time.Time) {
	rc := http.NewResponseController(w)
	_, _ = rc.SetReadDeadline(t), rc.SetWriteDeadline(t) // they fail only on a closed connection
}
