package policy

import (
	"errors"
	"time"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// A Refusal says why something may not be fetched, or why fetching it failed. Only Reason
// and Response are for the client, since the rest can reveal addresses and file names.
type Refusal struct {
	Reason  Reason
	Detail  string // Detail is the cause, in words.
	Hint    string // Hint says what would change the verdict, if anything would.
	Basis   Basis
	Setting Setting
	ByAlias bool // The rule matched a CNAME of the host, which only Detail names.
	Lack    Lack
	// Protocol is the API that the client speaks, if that is known.
	Protocol *protocol.Protocol
	// Answer, if set, gives the client's answer in place of the protocol's usual error.
	Answer protocol.Answer
	// Response overrides the reason's usual response, in each field that is set.
	Response Response
}

func (r *Refusal) Error() string {
	if r.Detail == "" {
		return string(r.Reason)
	}
	return string(r.Reason) + ": " + r.Detail
}

// RefusalIn returns the refusal in err. An error without one is the proxy's own fault.
func RefusalIn(err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	return &Refusal{Reason: InternalError, Detail: err.Error()}
}

// A Basis names the part of the policy on which a verdict rests, as the log has it.
type Basis struct {
	Rule   string // file:line of the entry, or the flag that added it
	Source string // id of the sources row, if the entry came from one
	Trust  Trust  // that row's trust
}

// A Lack says what the policy lacks for a refused request, beyond what its host, port, method
// and path tell. With those, it is enough to spell the flag or entry that would admit it.
type Lack struct {
	// ReadOnly says that the entry only reads, since it has no methods.
	ReadOnly bool
	// Guarded says that the host has api or links. --allow-write would undo that, so a further
	// entry needs both methods and paths.
	Guarded bool
	// API is the host's api, or "".
	API string
	// WholeModel says that the entry admits every route of a model's api.
	WholeModel bool
	// Secret is the one that has no value, or the usual one for a host that has none declared, or
	// the one whose placeholder was in a credential header for another host.
	Secret string
	// Limit is the one that was reached, or "" if no policy sets it.
	Limit Limit
}

// A Limit is a key under limits.
type Limit string

// The limits.
const (
	RateLimit        Limit = "rate"
	FetchesLimit     Limit = "fetches"
	ConnectionsLimit Limit = "connections"
	UploadLimit      Limit = "upload"
)

// A Setting is the part of a proxy's set-up, outside its policy, that may explain a failure.
type Setting uint8

// The settings. The zero Setting is none.
const (
	HostsFileSetting   Setting = iota + 1 // Only the system's hosts file has the name.
	ParentProxySetting                    // The parent proxy failed, or one may be needed.
)

// A Response is what a refused client is told. It must reveal no address.
type Response struct {
	Status     int
	ErrorType  ErrorType
	RetryAfter time.Duration
	// Note is added to the status line, which is all that most clients show of a CONNECT.
	Note string
	// Advice says whether a retry can help. [DetailMark] in it stands for the refusal's Detail.
	Advice string
	// OnlyRequest is true if other requests to the same host may pass.
	OnlyRequest bool
}

// DetailMark stands for a refusal's Detail in its Advice.
const DetailMark = "{detail}"

// An ErrorType is a value of the error parameter in the Proxy-Status header, from RFC 9209.
type ErrorType string

// The error types that the proxy uses.
const (
	RequestDenied     ErrorType = "http_request_denied"
	RequestError      ErrorType = "http_request_error"
	DNSError          ErrorType = "dns_error"
	Unavailable       ErrorType = "destination_unavailable"
	ConnectionTimeout ErrorType = "connection_timeout"
	ConnectionRefused ErrorType = "connection_refused"
	ConnectionLimit   ErrorType = "connection_limit_reached"
	CertificateError  ErrorType = "tls_certificate_error"
	ConfigError       ErrorType = "proxy_configuration_error"
	ProxyError        ErrorType = "proxy_internal_error"
)
