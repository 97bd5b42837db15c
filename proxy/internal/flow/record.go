package flow

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// record returns the fields that all of a flow's records share.
func (f *Flow) record(event audit.Event) *audit.Record {
	r := &audit.Record{
		V:      audit.Version,
		ID:     f.id,
		Event:  event,
		Client: f.client.Addr,
		Role:   f.identity.Role,
		SNI:    f.wrongSNI,
	}
	r.SetTarget(f.target, "")
	if f.request != nil {
		r.SetRequest(*f.request)
	}
	if f.InTunnel() {
		r.Tunnel = f.tunnel.id
	}
	return r
}

// decisionRecord returns the record of a refusal, or of an allow if err is nil.
func (f *Flow) decisionRecord(err error) *audit.Record {
	r := f.record(f.event)
	r.Target = f.unparsed
	r.ECH = f.ech
	r.Pinned = f.Addr
	if reached := f.verdict.Pinned.Admitted(); reached.Target().Host() != "" && reached.DialMode() != policy.Direct {
		r.Via = f.table.Via
	}
	r.Policy = f.rules.Policy.Hash()
	r.SetVerdict(f.verdict)
	r.Resolved = f.resolved.Addrs
	r.Secret = f.secret
	r.Decide(err)
	if r.WouldDeny != "" && r.Detail == "" && f.request != nil && f.request.Content != nil {
		// In report mode this is all that tells the operator what a filter found.
		r.Detail = f.request.Content.Fault
	}
	return f.masked(r)
}

// masked removes secrets' values from r, in case a client has come to know one.
func (f *Flow) masked(r *audit.Record) *audit.Record {
	for _, text := range []*string{&r.Host, &r.Method, &r.Path, &r.Target, &r.SNI, &r.Detail} {
		*text = f.table.Mask(*text)
	}
	for i, operation := range r.Operations {
		r.Operations[i] = f.table.Mask(operation)
	}
	return r
}

// NoteLinks writes the links event of a request's answer.
func (f *Flow) NoteLinks(page audit.PageLinks) {
	r := f.record(audit.Links)
	r.LinkedFrom = ""
	r.Links = page.Links
	r.Start = page.Start
	r.Source = page.Source
	r.Policy = f.Policy().Hash()
	f.table.Log.Note(f.masked(r))
}

func (f *Flow) closeRecord(outcome Outcome) *audit.Record {
	r := f.record(audit.Close)
	r.Traits = nil
	r.API = ""
	r.Operations = nil
	r.Distance = nil
	r.LinkedFrom = ""
	if cause := f.cutOr(outcome.Failure); cause != nil {
		r.SetFailure(cause)
	}
	r.Status = outcome.Status
	r.BytesUp = f.Up.Load()
	r.BytesDown = f.Down.Load()
	r.DurationMS = time.Since(f.started).Milliseconds()
	r.Policy = f.table.Rules().Policy.Hash()
	return f.masked(r)
}

// ClientClosed returns the refusal for a read or write that failed with err while
// the proxy waited for something, such as "the ClientHello".
func ClientClosed(awaited string, err error) error {
	detail := "the client left before the end of " + awaited
	if errors.Is(err, os.ErrDeadlineExceeded) {
		detail = "the client did not send " + awaited + " in time"
	} else if errors.Is(err, net.ErrClosed) {
		detail = "the proxy needed the connection's place before the end of " + awaited
	}
	return &policy.Refusal{Reason: policy.ClientClosed, Detail: detail}
}

// AuditFailure returns the refusal for a log that cannot be written.
func AuditFailure(err error) error {
	return &policy.Refusal{Reason: policy.AuditFailure, Detail: err.Error()}
}
