package policy

import (
	"maps"
	"net/http"
	"slices"
)

// A Reason is the stable name of why something was refused, failed or was cut.
type Reason string

// The reasons. Each has a row in the table below.
const (
	AuthRequired        Reason = "auth_required"
	InvalidTarget       Reason = "invalid_target"
	Metadata            Reason = "metadata"
	LinkLocal           Reason = "link_local"
	Loopback            Reason = "loopback"
	Private             Reason = "private"
	Reserved            Reason = "reserved"
	NotHTTPS            Reason = "not_https"
	Denylisted          Reason = "denylisted"
	NotAllowlisted      Reason = "not_allowlisted"
	PortNotAllowed      Reason = "port_not_allowed"
	LimitExceeded       Reason = "limit_exceeded"
	Unresolvable        Reason = "unresolvable"
	DNSFailure          Reason = "dns_failure"
	ConnectFailed       Reason = "connect_failed"
	NotTLS              Reason = "not_tls"
	SNIMismatch         Reason = "sni_mismatch"
	ClientClosed        Reason = "client_closed"
	HostMismatch        Reason = "host_mismatch"
	SecretLeak          Reason = "secret_leak"
	MethodNotAllowed    Reason = "method_not_allowed"
	PathNotAllowed      Reason = "path_not_allowed"
	ForeignCredential   Reason = "foreign_credential"
	OperationNotAllowed Reason = "operation_not_allowed"
	NotLinked           Reason = "not_linked"
	Revoked             Reason = "revoked"
	Idle                Reason = "idle"
	Shutdown            Reason = "shutdown"
	AuditFailure        Reason = "audit_failure"
	InvalidProposal     Reason = "invalid_proposal"
	ClientTLSFailed     Reason = "client_tls_failed"
	InternalError       Reason = "internal_error"
)

// A Decision is the outcome of a tunnel, a request or a URL, as the log has it.
type Decision string

// The decisions.
const (
	Allowed    Decision = "allow"
	Denied     Decision = "deny"     // A rule said no.
	Failed     Decision = "error"    // No rule said no.
	Redirected Decision = "redirect" // The proxy sent the client to a known URL, and contacted nobody.
)

// A ReasonInfo says what follows from a reason.
type ReasonInfo struct {
	Decision Decision
	// Response is what the client is told, unless its refusal says otherwise.
	Response Response
	// OnlyRequest is true if other requests to the same host may pass.
	OnlyRequest bool
	// LogsDetail is true if a record's other fields would not explain the refusal.
	LogsDetail bool
	// Meaning explains the reason to a reader of the log. Fix, if set, is the usual cure.
	Meaning, Fix string
}

// Info returns the reason's row of the table. It is zero for a reason that is not known.
func (r Reason) Info() ReasonInfo { return reasons[r] }

// Reasons returns every reason, sorted.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons)) }

const (
	forbidsIt  = "The egress policy forbids it, so a retry will not help"
	retryLater = "; a later retry may help"
)

// These are the responses that several reasons share.
var (
	forbidden        = respond(http.StatusForbidden, RequestDenied, forbidsIt)
	forbiddenRequest = respond(http.StatusForbidden, RequestDenied, forbidsIt+": "+DetailMark)
	unreachable      = respond(http.StatusBadGateway, Unavailable, "There was no usable connection to the host"+retryLater)
	outOfService     = respond(http.StatusServiceUnavailable, ProxyError, "The proxy cannot serve now"+retryLater)
)

func respond(status int, errorType ErrorType, advice string) Response {
	return Response{Status: status, ErrorType: errorType, Advice: advice}
}

var reasons = map[Reason]ReasonInfo{
	AuthRequired: {
		Decision: Denied, LogsDetail: true,
		Response: respond(http.StatusProxyAuthRequired, RequestDenied,
			"Log in with HTTPS_PROXY=http://ROLE:TOKEN@host:port; a retry without a valid login will not help"),
		Meaning: "The policy has roles, and the client gave no login or a wrong one.",
	},
	InvalidTarget: {
		Decision: Denied, LogsDetail: true,
		Response: respond(http.StatusBadRequest, RequestError, "A retry will not help: "+DetailMark),
		Meaning:  "The request was malformed, or did not name a valid host and port.",
	},
	Metadata: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is, or resolved to, a cloud metadata address, where credentials are served. No policy can allow that.",
	},
	LinkLocal: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is, or resolved to, a link-local address. No policy can allow that.",
	},
	Loopback: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is, or resolved to, an address of the proxy's own machine.",
	},
	Private: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is, or resolved to, an address on a private network.",
	},
	Reserved: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is, or resolved to, a reserved address that is not on the public internet.",
	},
	NotHTTPS: {
		Decision: Denied, Response: forbidden,
		Meaning: "Only https is allowed, and never on port 80.",
	},
	Denylisted: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host, or one of its addresses, matches a deny entry.",
	},
	NotAllowlisted: {
		Decision: Denied, Response: forbidden,
		Meaning: "No allow entry matches the host.",
	},
	PortNotAllowed: {
		Decision: Denied, Response: forbidden,
		Meaning: "The host is not allowed on this port.",
	},
	LimitExceeded: {
		Decision: Denied, LogsDetail: true,
		Response: respond(http.StatusForbidden, RequestDenied, "It is over a limit, "+DetailMark+retryLater),
		Meaning:  "A limit on rate, connections or upload was reached.",
	},
	Unresolvable: {
		Decision: Denied,
		Response: respond(http.StatusBadGateway, DNSError, "The name has no address, so a retry will not help"),
		Meaning:  "The name has no address.",
	},
	DNSFailure: {
		Decision: Failed, LogsDetail: true,
		Response: respond(http.StatusBadGateway, DNSError, "No DNS server answered"+retryLater),
		Meaning:  "No DNS server gave a usable reply.",
	},
	ConnectFailed: {
		Decision: Failed, Response: unreachable, LogsDetail: true,
		Meaning: "The origin could not be reached, or its certificate was bad.",
	},
	NotTLS: {
		Decision: Denied, Response: forbidden, LogsDetail: true,
		Meaning: "The tunnel did not start with a TLS ClientHello.",
	},
	SNIMismatch: {
		Decision: Denied, Response: forbidden,
		Meaning: "The TLS handshake did not name the host that the tunnel was opened for.",
	},
	ClientClosed: {
		Decision: Failed, Response: unreachable, LogsDetail: true,
		Meaning: "The client left, or said nothing in time.",
	},
	HostMismatch: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "The request named another host than its tunnel.",
	},
	MethodNotAllowed: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "The host's entry does not allow this method.",
	},
	PathNotAllowed: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "The host's entry does not allow this path.",
	},
	SecretLeak: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "A secret's placeholder was sent where it is not swapped. The value stayed at the proxy.",
	},
	ForeignCredential: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "The request to a secret's host had a credential that the proxy does not hold.",
	},
	OperationNotAllowed: {
		Decision: Denied, Response: forbiddenRequest, OnlyRequest: true, LogsDetail: true,
		Meaning: "The request is not one that the entry's api and permit admit.",
	},
	NotLinked: {
		Decision: Denied, OnlyRequest: true, LogsDetail: true,
		// The advice leaves the detail out, which may name a URL that another client of the role was shown.
		Response: respond(http.StatusForbidden, RequestDenied, "Only links on pages that you have fetched are allowed, "+
			"exactly as they are written there, so a retry will not help"),
		Meaning: "The URL is not a start URL, nor a link within reach of one.",
	},
	Revoked: {
		Decision: Denied, Response: forbidden,
		Meaning: "A reloaded policy no longer allowed the connection.",
	},
	Idle: {
		Decision: Failed, Response: forbidden, LogsDetail: true,
		Meaning: "No byte passed within the idle timeout.",
	},
	Shutdown: {
		Decision: Failed, Response: outOfService, LogsDetail: true,
		Meaning: "The proxy was stopping.",
	},
	AuditFailure: {
		Decision: Failed, Response: outOfService, LogsDetail: true,
		Meaning: "The audit log could not be written, so nothing was let through.",
	},
	InvalidProposal: {
		Decision: Denied, Response: forbidden, LogsDetail: true,
		Meaning: "The proposal's line was malformed.",
	},
	ClientTLSFailed: {
		Decision: Denied, Response: forbidden,
		Meaning: "The client broke off the TLS handshake.",
		Fix: "Most likely the client does not trust the proxy's CA. Have it trust " +
			"the file in `SSL_CERT_FILE` under `run`, or `ca.pem` from `--ca-dir` under `serve`. " +
			"Or remove `inspect`, `methods` and `paths` from the host's entry.",
	},
	InternalError: {
		Decision: Failed, Response: outOfService, LogsDetail: true,
		Meaning: "The proxy itself failed. The record's detail has the cause.",
	},
}
