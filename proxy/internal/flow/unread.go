package flow

import (
	"net/http"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

var errHeadTooLarge = &policy.Refusal{
	Reason: policy.InvalidTarget,
	Detail: "the request's head is larger than 64 KiB",
	Response: policy.Response{
		Status:    http.StatusRequestHeaderFieldsTooLarge,
		ErrorType: policy.RequestError,
	},
}

// RefuseUnread ends the flow of a request that could not be read. It returns the
// answer for the client, or nil if there can be none.
func (f *Flow) RefuseUnread(unread httpconn.Unread, shuttingDown bool) []byte {
	f.unread = true
	f.unparsed = audit.Redact(unread.Target)
	switch {
	case unread.Fault == httpconn.MalformedHTTP2:
		f.target = f.tunnel.target
		// It may be found only once its tunnel has ended, so a cut of that is not its cause.
		f.end(f.decisionRecord(invalid("the request is not well-formed HTTP/2")))
	case unread.Fault == httpconn.Withdrawn, unread.Fault == httpconn.NeverStarted:
		path, _, _ := strings.Cut(unread.Target, "?")
		f.target = withPath(f.tunnel.target, path)
		f.unparsed = ""
		f.request = &policy.Request{Method: unread.Method}
		f.Refuse(notStarted(unread.Fault, shuttingDown))
	case unread.Fault == httpconn.MalformedHTTP1:
		return f.Refuse(invalid("the request is not well-formed HTTP/1")).Bytes()
	case unread.Fault == httpconn.HeadTooLarge:
		return f.Refuse(errHeadTooLarge).Bytes()
	case shuttingDown && unread.ReadErr != nil:
		f.Refuse(&policy.Refusal{Reason: policy.Shutdown})
	case unread.Fault == httpconn.FailedHandshake:
		detail := "the TLS handshake with the proxy failed: " + unread.ReadErr.Error()
		f.Refuse(&policy.Refusal{Reason: policy.ClientClosed, Detail: detail})
	default:
		f.Refuse(ClientClosed("the request's head", unread.ReadErr))
	}
	return nil
}

func notStarted(fault httpconn.Fault, shuttingDown bool) error {
	switch {
	case fault == httpconn.Withdrawn:
		return ClientClosed("the request", nil)
	case shuttingDown:
		return &policy.Refusal{Reason: policy.Shutdown}
	}
	const detail = "the tunnel ended first, or the request was one of too many at once"
	return &policy.Refusal{Reason: policy.ClientClosed, Detail: detail}
}

func invalid(detail string) error {
	return &policy.Refusal{Reason: policy.InvalidTarget, Detail: detail}
}
