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
	NotProxied          Reason = "not_proxied"
	ClientClosed        Reason = "client_closed"
	HostMismatch        Reason = "host_mismatch"
	SecretLeak          Reason = "secret_leak"
	MethodNotAllowed    Reason = "method_not_allowed"
	PathNotAllowed      Reason = "path_not_allowed"
	ForeignCredential   Reason = "foreign_credential"
	SecretMissing       Reason = "secret_missing"
	OperationNotAllowed Reason = "operation_not_allowed"
	UpgradeDeclined     Reason = "upgrade_declined"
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
	Redirected Decision = "redirect" // The proxy sent the client to a known URL or to POST, and contacted nobody.
)

// A ReasonInfo says what follows from a reason.
type ReasonInfo struct {
	Decision   Decision
	Response   Response // It is what the client is told, unless its refusal says otherwise.
	LogsDetail bool     // It is true if a record's other fields would not explain the refusal.
	Meaning    string   // It explains the reason to a reader of the log.
}

// Info returns the reason's row of the table. It is zero for a reason that is not known.
func (r Reason) Info() ReasonInfo { return reasons[r] }

// Reasons returns every reason, sorted.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons)) }

const withDetail, withoutDetail = true, false

var reasons = map[Reason]ReasonInfo{
	AuthRequired: {Denied, loginNeeded, withDetail,
		"The policy has roles, and the client gave no login or a wrong one."},
	InvalidTarget: {Denied, malformed, withDetail,
		"The request was malformed, or did not name a valid host and port."},
	Metadata: {Denied, forbidden, withoutDetail,
		"The host is, or resolved to, a cloud metadata address, where credentials are served. No policy can allow that."},
	LinkLocal: {Denied, forbidden, withoutDetail,
		"The host is, or resolved to, a link-local address. No policy can allow that."},
	Loopback: {Denied, forbidden, withoutDetail,
		"The host is, or resolved to, an address of the proxy's own machine."},
	Private: {Denied, forbidden, withoutDetail,
		"The host is, or resolved to, an address on a private network."},
	Reserved: {Denied, forbidden, withoutDetail,
		"The host is, or resolved to, a reserved address that is not on the public internet."},
	NotHTTPS: {Denied, forbidden, withoutDetail,
		"Only https is allowed, and never on port 80."},
	Denylisted: {Denied, forbidden, withoutDetail,
		"The host, or one of its aliases or addresses, matches a deny entry."},
	NotAllowlisted: {Denied, forbidden, withoutDetail,
		"No allow entry matches the host."},
	PortNotAllowed: {Denied, forbidden, withoutDetail,
		"The host is not allowed on this port."},
	LimitExceeded: {Denied, overLimit, withDetail,
		"A limit on rate, connections or upload was reached."},
	Unresolvable: {Denied, noAddress, withoutDetail,
		"The name has no address."},
	DNSFailure: {Failed, noDNSReply, withDetail,
		"No DNS server gave a usable reply."},
	ConnectFailed: {Failed, unreachable, withDetail,
		"The origin could not be reached, or its certificate was bad."},
	NotTLS: {Denied, forbidden, withDetail,
		"The tunnel did not start with a TLS ClientHello."},
	SNIMismatch: {Denied, forbidden, withoutDetail,
		"The TLS handshake did not name the host that the tunnel was opened for."},
	NotProxied: {Denied, forbidden, withDetail,
		"The client ignored the proxy, which only TLS to port 443 with a server name may do."},
	ClientClosed: {Failed, unreachable, withDetail,
		"The client left, or said nothing in time."},
	HostMismatch: {Denied, forbiddenRequest, withDetail,
		"The request named another host than its tunnel."},
	MethodNotAllowed: {Denied, forbiddenRequest, withDetail,
		"The host's entry does not allow this method. An entry without methods only reads."},
	PathNotAllowed: {Denied, forbiddenRequest, withDetail,
		"The host's entry does not allow this path."},
	SecretLeak: {Denied, forbiddenRequest, withDetail,
		"A secret's placeholder was sent where it is not swapped. The value stayed at the proxy."},
	ForeignCredential: {Denied, forbiddenRequest, withDetail,
		"The request to a host with a secret or an api had a credential that the proxy does not hold."},
	SecretMissing: {Failed, noSecret, withDetail,
		"The request needs a secret that is unset or unreadable."},
	OperationNotAllowed: {Denied, forbiddenRequest, withDetail,
		"The request is not one that the entry's api and permit admit, or its body does more than read."},
	UpgradeDeclined: {Redirected, usePost, withoutDetail,
		"The client offered a WebSocket for a model's call, and was told to POST it, so that it can be read. Nobody was contacted."},
	NotLinked: {Denied, unlinked, withDetail,
		"The URL is not a start URL, nor a link within reach of one."},
	Revoked: {Denied, forbidden, withoutDetail,
		"A reloaded policy no longer allowed the connection."},
	Idle: {Failed, forbidden, withDetail,
		"No byte passed within the idle timeout."},
	Shutdown: {Failed, outOfService, withDetail,
		"The proxy was stopping."},
	AuditFailure: {Failed, outOfService, withDetail,
		"The audit log could not be written, so nothing was let through."},
	InvalidProposal: {Denied, forbidden, withDetail,
		"The proposal's line was malformed."},
	ClientTLSFailed: {Denied, forbidden, withoutDetail,
		"The client broke off the TLS handshake. " + TrustHint},
	InternalError: {Failed, outOfService, withDetail,
		"The proxy itself failed. The record's detail has the cause."},
}

// TrustHint is the usual cure for [ClientTLSFailed].
const TrustHint = "Most likely the client does not trust the proxy's CA. Have it trust " +
	"the file in `SSL_CERT_FILE` under `run`, or `ca.pem` from `--ca-dir` under `serve`. " +
	"If it pins a certificate, give the host's entry `inspect: false`, which lets any request through unread."

const (
	forbidsIt  = "The egress policy forbids it, so a retry will not help"
	retryLater = "; a later retry may help"
)

// These are the responses that the table names.
var (
	forbidden    = respond(http.StatusForbidden, RequestDenied, forbidsIt)
	overLimit    = respond(http.StatusForbidden, RequestDenied, "It is over a limit, "+DetailMark+retryLater)
	malformed    = respond(http.StatusBadRequest, RequestError, "A retry will not help: "+DetailMark)
	noAddress    = respond(http.StatusBadGateway, DNSError, "The name has no address, so a retry will not help")
	noDNSReply   = respond(http.StatusBadGateway, DNSError, "No DNS server answered"+retryLater)
	unreachable  = respond(http.StatusBadGateway, Unavailable, "There was no usable connection to the host"+retryLater)
	outOfService = respond(http.StatusServiceUnavailable, ProxyError, "The proxy cannot serve now"+retryLater)
	loginNeeded  = respond(http.StatusProxyAuthRequired, RequestDenied,
		"Log in with HTTPS_PROXY=http://ROLE:TOKEN@host:port; a retry without a valid login will not help")

	forbiddenRequest = forbidOnlyRequest(forbidsIt + ": " + DetailMark)
	// Clients would retry a status of 5xx for minutes, and not show why.
	noSecret = Response{
		Status: http.StatusForbidden, ErrorType: ConfigError, OnlyRequest: true,
		Advice: "The proxy is not set up for it: " + DetailMark,
	}
	usePost = Response{
		Status: http.StatusUpgradeRequired, ErrorType: RequestDenied, OnlyRequest: true,
		Advice: "The proxy cannot read a WebSocket, so send the call as a POST",
	}
	// This leaves the detail out, which may name a URL that another client of the role was shown.
	unlinked = forbidOnlyRequest("Only links on pages that you have fetched are allowed, " +
		"exactly as they are written there, so a retry will not help")
)

func respond(status int, errorType ErrorType, advice string) Response {
	return Response{Status: status, ErrorType: errorType, Advice: advice}
}

func forbidOnlyRequest(advice string) Response {
	return Response{Status: http.StatusForbidden, ErrorType: RequestDenied, Advice: advice, OnlyRequest: true}
}
