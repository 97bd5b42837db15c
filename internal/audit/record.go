// Package audit holds the audit log: a [Record] is one line of it, a [Log] writes records,
// usually to a [File], and a [Reader] reads them back.
package audit

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// Version is the format of the records that this release writes.
const Version = 1

// An Event is what a record is about.
type Event string

// The events.
const (
	Connect  Event = "connect"
	Request  Event = "request"
	Close    Event = "close"
	Links    Event = "links"
	HostPort Event = "host_port"
	// Publish is a connection from the machine to the command's server.
	Publish Event = "publish"
	// Grant is a host that the user has added to a run.
	Grant Event = "grant"
	// Direct is a refused connection that did not go to the proxy or, without a port, a lookup.
	// With a count, it stands for that many.
	Direct Event = "direct"
	// Counted stands for records that came too fast to be written one by one.
	Counted  Event = "counted"
	Check    Event = "check"
	Proposal Event = "proposal"
)

// OverUDP is the detail of a [Direct] connection that did not use TCP.
const OverUDP = "UDP"

// A Record is one line of the log. Zero fields are left out.
type Record struct {
	V          int             `json:"v"`
	Time       time.Time       `json:"ts"`
	ID         string          `json:"id"`
	Event      Event           `json:"event"`
	Decision   policy.Decision `json:"decision"`
	Reason     policy.Reason   `json:"reason"`
	WouldDeny  policy.Reason   `json:"would_deny"`
	Detail     string          `json:"detail"`
	Line       int             `json:"line"`
	Client     string          `json:"client"`
	Role       string          `json:"role"`
	Host       string          `json:"host"`
	Port       uint16          `json:"port"`
	Method     string          `json:"method"`
	Path       string          `json:"path"`
	Traits     []policy.Trait  `json:"traits"`
	API        string          `json:"api"`
	Operations []string        `json:"operations"`
	Secret     string          `json:"secret"`
	Target     string          `json:"target"`
	Rule       string          `json:"rule"`
	Source     string          `json:"source"`
	Trust      policy.Trust    `json:"trust"`
	Resolved   []netip.Addr    `json:"resolved"`
	Pinned     netip.AddrPort  `json:"pinned"`
	Via        string          `json:"via"`
	SNI        string          `json:"sni"`
	Tunnel     string          `json:"tunnel"`
	ECH        bool            `json:"ech"`
	Policy     string          `json:"policy"`
	Labels     Labels          `json:"labels"`

	Distance   *int     `json:"distance"`
	LinkedFrom string   `json:"linked_from"`
	Start      string   `json:"start"`
	Links      []string `json:"links"`

	Count int64 `json:"count"`

	Status     int   `json:"status"`
	BytesUp    int64 `json:"bytes_up"`
	BytesDown  int64 `json:"bytes_down"`
	DurationMS int64 `json:"duration_ms"`

	// Setting and Lack are for the process that makes the record, and are not written.
	Setting policy.Setting `json:"-"`
	Lack    policy.Lack    `json:"-"`
}

// New returns a record with a fresh id.
func New(event Event, p *policy.Policy) Record {
	return Record{V: Version, ID: NewID(), Event: event, Policy: p.Hash()}
}

// NewID returns an id for a record. Ids are random, so that they differ across
// restarts and tell a client nothing of other traffic.
func NewID() string {
	var id [10]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// IsDecision is false for the events that only add to an earlier decision.
func (r *Record) IsDecision() bool { return r.Event != Close && r.Event != Links }

// IsLookup reports whether r is of a name that a client looked up by itself.
func (r *Record) IsLookup() bool { return r.Event == Direct && r.Port == 0 }

// IsDirectConnection reports whether r is of a connection that no entry could have let pass,
// since it went neither to the proxy nor, with a server name, to port 443.
func (r *Record) IsDirectConnection() bool { return r.Event == Direct && r.Port != 0 }

// SetTarget records t or, if raw gave no host, what is safe to keep of raw.
func (r *Record) SetTarget(t policy.Target, raw string) {
	r.Host = t.Host()
	r.Port = t.Port()
	r.Path = t.Path()
	if r.Host == "" {
		r.Target = Redact(raw)
	}
}

const maxMethodBytes = 32 // more than a policy's methods may have

// SetRequest records what a policy judges of a request, besides its target.
func (r *Record) SetRequest(req policy.Request) {
	r.Method = safetext.Cut(req.Method, maxMethodBytes)
	r.Traits = req.Traits
	if req.Content != nil {
		operations := req.Content.Operations
		r.Operations = slices.Clone(operations[:min(len(operations), MaxOperations)])
		if api := req.Content.Protocol; api != nil && api != protocol.Reading && (len(operations) > 0 || req.Content.Fault != "") {
			r.API = api.Name
		}
	}
	if req.Content != nil && req.Content.Linked {
		r.Distance = &req.Content.Distance
		r.LinkedFrom = req.Content.LinkedFrom
	}
}

// PageLinks is what a links event says of a page.
type PageLinks struct {
	Links  []string // the hashes of its links
	Start  string   // the hash of the start URL that led to it
	Source string   // the id of that URL's row, if it is from a sources file
}

// MaxOperations is how many operations a record lists. Only a push can have more.
const MaxOperations = 100

// SetVerdict records the entry that admits the target, and the target's addresses.
func (r *Record) SetVerdict(v policy.Verdict) {
	r.setBasis(v.Admitted.Basis())
	r.WouldDeny = v.Admitted.WouldDeny()
	r.Resolved = v.Resolved
}

func (r *Record) setBasis(b policy.Basis) {
	r.Rule = b.Rule
	r.Source = b.Source
	r.Trust = b.Trust
}

// Decide records the outcome of the checks: nil allows.
func (r *Record) Decide(err error) {
	if err == nil {
		r.Decision = policy.Allowed
		return
	}
	refusal := policy.RefusalIn(err)
	info := refusal.Reason.Info()
	r.Decision = cmp.Or(info.Decision, policy.Denied)
	r.Reason = refusal.Reason
	r.Setting = refusal.Setting
	r.Lack = refusal.Lack
	if refusal.Protocol != nil && (r.Reason == policy.OperationNotAllowed || r.Reason == policy.PathNotAllowed) {
		r.API = refusal.Protocol.Name
	}
	if refusal.Basis.Rule != "" {
		r.setBasis(refusal.Basis)
	}
	if info.LogsDetail || refusal.Setting != 0 || refusal.ByAlias {
		r.Detail = refusal.Detail
	}
	if r.Decision == policy.Failed {
		// The detail of a failure may be an error's text, which has no bound of its own.
		r.Detail = safetext.Cut(r.Detail, maxTextBytes)
	}
}

// SetFailure records, in a close, what stopped a tunnel or request that was allowed.
func (r *Record) SetFailure(err error) {
	refusal := policy.RefusalIn(err)
	r.Setting = refusal.Setting
	r.Reason = refusal.Reason
	r.Detail = safetext.Cut(refusal.Detail, maxTextBytes)
}

const maxTextBytes = 256

// Redact strips whatever may be a query or a credential from text that did
// not parse as a target, and cuts it to 256 bytes.
func Redact(raw string) string {
	scheme, rest := "", raw
	if i := strings.Index(raw, "://"); i >= 0 && !strings.ContainsAny(raw[:i], ":/?#@") {
		scheme, rest = raw[:i+3], raw[i+3:]
	}
	query := ""
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest, query = rest[:i], rest[i:]
	}
	rest = rest[strings.LastIndexByte(rest, '@')+1:]
	if strings.Contains(query, "@") { // the ? may have been part of a password
		rest, _, _ = strings.Cut(rest, ":")
	}
	return safetext.Cut(strings.ToValidUTF8(scheme+rest, "\uFFFD"), maxTextBytes)
}
