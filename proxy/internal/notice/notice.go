// Package notice tells a client that its tunnel or request was refused.
package notice

import (
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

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
	refusal := policy.RefusalIn(err)
	onlyRequest := refusal.Reason.Info().OnlyRequest
	response := responseTo(refusal)
	what := "this request"
	if target.Host() != "" {
		what = net.JoinHostPort(target.Host(), strconv.Itoa(int(target.Port())))
	}
	reason := string(refusal.Reason)
	n := Notice{
		Status: response.Status,
		phrase: "Blocked by fetchgate: " + reason,
		header: make([]field, 0, 5),
		body:   "fetchgate refused " + what + ": " + reason + ". " + response.Advice + " (record " + id + ").\n",
	}
	if response.Note != "" {
		n.phrase += " (" + response.Note + ")"
	}
	n.add("Proxy-Status", "fetchgate; error="+string(response.ErrorType)+`; details="`+reason+`"`)
	if n.Status == http.StatusForbidden && !onlyRequest {
		// On this exact value, Claude Code tells its model that the whole host is blocked.
		n.add("X-Proxy-Error", "blocked-by-allowlist")
	}
	if n.Status == http.StatusProxyAuthRequired {
		n.add("Proxy-Authenticate", `Basic realm="fetchgate"`)
	}
	if response.RetryAfter > 0 {
		seconds := (response.RetryAfter + time.Second - 1) / time.Second
		n.add("Retry-After", strconv.Itoa(int(seconds)))
	}
	// The formats say that permission is lacking. They would also tell a client that has
	// not logged in what the policy holds.
	api := protocol.Named(refusal.API)
	if api != nil && api.ErrorBody != nil && onlyRequest {
		n.body = string(api.ErrorBody(strings.TrimSpace(n.body)))
		n.add("Content-Type", "application/json")
	} else {
		n.add("Content-Type", "text/plain; charset=utf-8")
	}
	n.add("Content-Length", strconv.Itoa(len(n.body)))
	return n
}

// responseTo returns the usual response for a refusal's reason, with the refusal's own changes.
func responseTo(refusal *policy.Refusal) policy.Response {
	// A resolver of the caller's could give a reason that is not known.
	usual := cmp.Or(refusal.Reason.Info().Response, policy.Denylisted.Info().Response)
	response := refusal.Response
	response.Status = cmp.Or(response.Status, usual.Status)
	response.ErrorType = cmp.Or(response.ErrorType, usual.ErrorType)
	advice := cmp.Or(response.Advice, usual.Advice)
	response.Advice = strings.Replace(advice, policy.DetailMark, safetext.Line(refusal.Detail), 1)
	return response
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
