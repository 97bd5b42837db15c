// Package notice tells a client that its tunnel or request was refused.
package notice

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

// A Kind is an error type of the Proxy-Status header, from RFC 9209.
type Kind string

// The kinds that the proxy uses.
const (
	RequestDenied     Kind = "http_request_denied"
	RequestError      Kind = "http_request_error"
	DNSError          Kind = "dns_error"
	Unavailable       Kind = "destination_unavailable"
	ConnectionTimeout Kind = "connection_timeout"
	ConnectionRefused Kind = "connection_refused"
	ConnectionLimit   Kind = "connection_limit_reached"
	CertificateError  Kind = "tls_certificate_error"
	InternalError     Kind = "proxy_internal_error"
)

// A StatusError is a refusal whose reason alone does not settle the response.
type StatusError struct {
	Refusal    policy.Refusal
	Status     int
	Kind       Kind
	RetryAfter time.Duration // Zero leaves the header out.
	// Note, if set, tells the client more than the reason does. It must reveal no address.
	Note  string
	Final bool // With Note, it says that a retry will not help.
	// Advice, if set, replaces the usual advice. It must reveal no address.
	Advice string
}

func (e *StatusError) Error() string { return e.Refusal.Error() }
func (e *StatusError) Unwrap() error { return &e.Refusal }

// A Notice is the response to something that was refused. It is made from the
// target, the reason and the record's id alone, so that it cannot reveal an address.
type Notice struct {
	Status int
	phrase string // the end of the status line
	header []field
	body   string
}

type field struct{ name, value string }

// New returns the notice of the refusal in err. id names its audit record.
func New(id string, target policy.Target, err error) Notice {
	refusal := audit.RefusalIn(err)
	status, kind, advice := explain(refusal)
	var retryAfter time.Duration
	note := ""
	if exact, ok := errors.AsType[*StatusError](err); ok {
		status = exact.Status
		kind = exact.Kind
		retryAfter = exact.RetryAfter
		if exact.Note != "" {
			// Most clients show only the status line of a CONNECT.
			note = " (" + exact.Note + ")"
			advice = "It was not reached, as " + exact.Note + "; a later retry may help"
		}
		if exact.Note != "" && exact.Final {
			advice = "It was not reached, as " + exact.Note + ", so a retry will not help"
		}
		if refusal.Reason == policy.LimitExceeded && retryAfter == 0 {
			advice = "It is over a limit, " + refusal.Detail + ", so a retry will not help"
		}
		advice = cmp.Or(exact.Advice, advice)
	}

	what := "this request"
	if target.Host() != "" {
		what = net.JoinHostPort(target.Host(), strconv.Itoa(int(target.Port())))
	}
	reason := string(refusal.Reason)
	n := Notice{
		Status: status,
		phrase: "Blocked by fetchgate: " + reason + note,
		header: make([]field, 0, 5),
		body:   "fetchgate refused " + what + ": " + reason + ". " + advice + " (record " + id + ").\n",
	}
	n.add("Proxy-Status", "fetchgate; error="+string(kind)+`; details="`+reason+`"`)
	if status == http.StatusForbidden && !concernsOnlyTheRequest(refusal.Reason) {
		// On this exact value, Claude Code tells its model that the whole host is blocked.
		n.add("X-Proxy-Error", "blocked-by-allowlist")
	}
	if status == http.StatusProxyAuthRequired {
		n.add("Proxy-Authenticate", `Basic realm="fetchgate"`)
	}
	if retryAfter > 0 {
		seconds := (retryAfter + time.Second - 1) / time.Second
		n.add("Retry-After", strconv.Itoa(int(seconds)))
	}
	// The formats say that permission is lacking. They would also tell a client that has
	// not logged in what the policy holds.
	api := protocol.Named(refusal.API)
	if api != nil && api.ErrorBody != nil && concernsOnlyTheRequest(refusal.Reason) {
		n.body = string(api.ErrorBody(strings.TrimSpace(n.body)))
		n.add("Content-Type", "application/json")
	} else {
		n.add("Content-Type", "text/plain; charset=utf-8")
	}
	n.add("Content-Length", strconv.Itoa(len(n.body)))
	return n
}

// explain returns the usual response for a reason, and what the client can do about it.
func explain(r *policy.Refusal) (status int, kind Kind, advice string) {
	const forbidden = "The egress policy forbids it, so a retry will not help"
	const later = "; a later retry may help"
	if r.Reason == policy.NotLinked {
		// The detail may name a URL that another client of the role was shown.
		advice = "Only links on pages that you have fetched are allowed, exactly as they are " +
			"written there, so a retry will not help"
		return http.StatusForbidden, RequestDenied, advice
	}
	if concernsOnlyTheRequest(r.Reason) {
		return http.StatusForbidden, RequestDenied, forbidden + ": " + safetext.Line(r.Detail)
	}
	switch r.Reason {
	case policy.InvalidTarget:
		return http.StatusBadRequest, RequestError, "A retry will not help: " + r.Detail
	case policy.AuthRequired:
		advice = "Log in with HTTPS_PROXY=http://ROLE:TOKEN@host:port; " +
			"a retry without a valid login will not help"
		return http.StatusProxyAuthRequired, RequestDenied, advice
	case policy.Unresolvable:
		return http.StatusBadGateway, DNSError, "The name has no address, so a retry will not help"
	case policy.DNSFailure:
		return http.StatusBadGateway, DNSError, "No DNS server answered" + later
	case policy.ConnectFailed, policy.ClientClosed:
		return http.StatusBadGateway, Unavailable, "There was no usable connection to the host" + later
	case policy.LimitExceeded:
		return http.StatusForbidden, RequestDenied, "It is over a limit, " + r.Detail + later
	case audit.AuditFailure, audit.Shutdown, audit.InternalError:
		return http.StatusServiceUnavailable, InternalError, "The proxy cannot serve now" + later
	}
	return http.StatusForbidden, RequestDenied, forbidden
}

// concernsOnlyTheRequest reports whether other requests to the same host may pass.
func concernsOnlyTheRequest(reason policy.Reason) bool {
	switch reason {
	case policy.HostMismatch, policy.MethodNotAllowed, policy.PathNotAllowed,
		policy.SecretLeak, policy.ForeignCredential, policy.OperationNotAllowed,
		policy.NotLinked:
		return true
	}
	return false
}

func (n *Notice) add(name, value string) { n.header = append(n.header, field{name, value}) }

// Bytes returns the notice as HTTP/1.1, for a connection that is about to be closed.
func (n Notice) Bytes() []byte {
	b := bytes.NewBuffer(make([]byte, 0, 512))
	b.WriteString("HTTP/1.1 " + strconv.Itoa(n.Status) + " " + n.phrase + "\r\n")
	for _, f := range n.header {
		b.WriteString(f.name + ": " + f.value + "\r\n")
	}
	b.WriteString("Connection: close\r\n\r\n")
	b.WriteString(n.body)
	return b.Bytes()
}

// Serve answers on a connection that can be kept for the next request.
func (n Notice) Serve(w http.ResponseWriter, r *http.Request) {
	for _, f := range n.header {
		w.Header().Set(f.name, f.value)
	}
	httpconn.SetReasonPhrase(w, n.phrase)
	if r.ProtoMajor == 1 && n.Status == http.StatusTooManyRequests {
		w.Header().Set("Connection", "close") // The upload limit is per connection.
	}
	w.WriteHeader(n.Status)
	_, _ = io.WriteString(w, n.body) // A client that has left needs no answer.
}
