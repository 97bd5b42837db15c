package flow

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

// An ErrorResponse is the answer to something that was refused. It is made from the
// target, the reason and the record's id alone, so that it cannot reveal an address.
type ErrorResponse struct {
	status int
	phrase string // the end of the status line
	header []field
	body   string
}

type field struct{ name, value string }

// ErrorResponse returns what to tell the client of err. It writes no record.
func (f *Flow) ErrorResponse(err error) ErrorResponse {
	refusal := policy.RefusalIn(err)
	response := f.withGrantAdvice(responseTo(refusal), refusal.Reason)
	what := "this request"
	if f.target.Host() != "" {
		what = net.JoinHostPort(f.target.Host(), strconv.Itoa(int(f.target.Port())))
	}
	reason := string(refusal.Reason)
	e := ErrorResponse{
		status: response.Status,
		phrase: "Blocked by fetchgate: " + reason,
		header: make([]field, 0, 5),
		body:   "fetchgate refused " + what + ": " + reason + ". " + response.Advice + " (record " + f.id + ").\n",
	}
	if response.Note != "" {
		e.phrase += " (" + response.Note + ")"
	}
	e.add("Proxy-Status", "fetchgate; error="+string(response.ErrorType)+`; details="`+reason+`"`)
	if e.status == http.StatusForbidden && !response.OnlyRequest {
		// On this exact value, Claude Code tells its model that the whole host is blocked.
		e.add("X-Proxy-Error", "blocked-by-allowlist")
	}
	if e.status == http.StatusProxyAuthRequired {
		e.add("Proxy-Authenticate", `Basic realm="fetchgate"`)
	}
	if response.RetryAfter > 0 {
		seconds := (response.RetryAfter + time.Second - 1) / time.Second
		e.add("Retry-After", strconv.Itoa(int(seconds)))
	}
	contentType := "application/json"
	switch api := f.clientAPI(refusal); {
	case refusal.Answer != nil:
		e.status = http.StatusOK
		e.body = string(refusal.Answer(strings.TrimSpace(e.body)))
	case api != nil && api.ErrorBody != nil:
		if e.status == http.StatusForbidden {
			e.status = cmp.Or(api.ForbiddenStatus, e.status)
		}
		e.body = string(api.ErrorBody(e.status, strings.TrimSpace(e.body)))
	default:
		contentType = "text/plain; charset=utf-8"
	}
	e.add("Content-Type", contentType)
	e.add("Content-Length", strconv.Itoa(len(e.body)))
	return e
}

// clientAPI returns the protocol in whose format to refuse a request, or nil. Clients such
// as gh show only errors in that format.
func (f *Flow) clientAPI(refusal *policy.Refusal) *protocol.Protocol {
	// A format would tell a client that has not logged in what the policy holds.
	if f.request == nil || refusal.Reason == policy.AuthRequired || refusal.Protocol != nil {
		return refusal.Protocol
	}
	// The verdict would not do, as a leak is refused before there is one.
	admitted, err := f.table.Rules().Policy.Admit(f.identity.Role, f.target)
	if err != nil {
		return nil
	}
	return admitted.ClientProtocol()
}

// responseTo returns the usual response for a refusal's reason, with the refusal's own changes.
func responseTo(refusal *policy.Refusal) policy.Response {
	// A resolver of the caller's could give a reason that is not known.
	usual := cmp.Or(refusal.Reason.Info().Response, policy.Denylisted.Info().Response)
	response := refusal.Response
	response.Status = cmp.Or(response.Status, usual.Status)
	response.ErrorType = cmp.Or(response.ErrorType, usual.ErrorType)
	response.OnlyRequest = response.OnlyRequest || usual.OnlyRequest
	advice := cmp.Or(response.Advice, usual.Advice)
	response.Advice = strings.Replace(advice, policy.DetailMark, safetext.Line(refusal.Detail), 1)
	return response
}

// OfferGrants makes each refusal name the grant that would cure it, and gives that grant to
// onOffer too.
func (t *Table) OfferGrants(onOffer func(policy.Grant)) { t.offer.Store(&onOffer) }

// withGrantAdvice names the grant that would cure a refusal, if there is one. It is worded
// for an agent, which must ask for it.
func (f *Flow) withGrantAdvice(response policy.Response, reason policy.Reason) policy.Response {
	onOffer := f.table.offer.Load()
	if onOffer == nil || f.request != nil && f.request.Method == http.MethodConnect {
		return response
	}
	question := policy.Question{
		Role: f.identity.Role, Target: f.target, Request: f.request,
		Resolved: f.resolved.Addrs, Aliases: f.resolved.Aliases,
	}
	grant, found := f.table.Rules().Policy.GrantFor(question, reason)
	// A grant is shown on the terminal and recorded as it is, so it must hold no secret's value.
	if !found || f.table.Mask(grant.Pattern) != grant.Pattern {
		return response
	}
	(*onOffer)(grant)
	ask := "ask your user to run `" + grant.Command() + "` in another terminal"
	response.Note = cmp.Or(response.Note, ask)
	response.Advice += ". You cannot change that from here. If you need it, " + ask + ", and retry once they have"
	return response
}

func (e *ErrorResponse) add(name, value string) { e.header = append(e.header, field{name, value}) }

// Bytes returns the answer as HTTP/1.1, for a connection that is about to be closed.
func (e ErrorResponse) Bytes() []byte {
	b := bytes.NewBuffer(make([]byte, 0, 512))
	b.WriteString("HTTP/1.1 " + strconv.Itoa(e.status) + " " + e.phrase + "\r\n")
	for _, f := range e.header {
		b.WriteString(f.name + ": " + f.value + "\r\n")
	}
	b.WriteString("Connection: close\r\n\r\n")
	b.WriteString(e.body)
	return b.Bytes()
}

// Serve answers on a connection that can be kept for the next request.
func (e ErrorResponse) Serve(w http.ResponseWriter, r *http.Request) {
	for _, f := range e.header {
		w.Header().Set(f.name, f.value)
	}
	httpconn.SetReasonPhrase(w, e.phrase)
	if r.ProtoMajor == 1 && e.status == http.StatusTooManyRequests {
		w.Header().Set("Connection", "close") // The upload limit is per connection.
	}
	w.WriteHeader(e.status)
	_, _ = io.WriteString(w, e.body) // A client that has left needs no answer.
}
