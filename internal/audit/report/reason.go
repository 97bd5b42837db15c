package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// meanings has every reason that this release knows.
var meanings = map[policy.Reason]string{
	policy.AuthRequired:        "The policy has roles, and the client gave no login or a wrong one.",
	policy.InvalidTarget:       "The request was malformed, or did not name a valid host and port.",
	policy.Metadata:            "The host is, or resolved to, a cloud metadata address, where credentials are served. No policy can allow that.",
	policy.LinkLocal:           "The host is, or resolved to, a link-local address. No policy can allow that.",
	policy.Loopback:            "The host is, or resolved to, an address of the proxy's own machine.",
	policy.Private:             "The host is, or resolved to, an address on a private network.",
	policy.Reserved:            "The host is, or resolved to, a reserved address that is not on the public internet.",
	policy.NotHTTPS:            "Only https is allowed, and never on port 80.",
	policy.Denylisted:          "The host, or one of its addresses, matches a deny entry.",
	policy.NotAllowlisted:      "No allow entry matches the host.",
	policy.PortNotAllowed:      "The host is not allowed on this port.",
	policy.LimitExceeded:       "A limit on rate, connections or upload was reached.",
	policy.Unresolvable:        "The name has no address.",
	policy.DNSFailure:          "No DNS server gave a usable reply.",
	policy.ConnectFailed:       "The origin could not be reached, or its certificate was bad.",
	policy.NotTLS:              "The tunnel did not start with a TLS ClientHello.",
	policy.SNIMismatch:         "The TLS handshake did not name the host that the tunnel was opened for.",
	policy.ClientClosed:        "The client left, or said nothing in time.",
	policy.HostMismatch:        "The request named another host than its tunnel.",
	policy.MethodNotAllowed:    "The host's entry does not allow this method.",
	policy.PathNotAllowed:      "The host's entry does not allow this path.",
	policy.SecretLeak:          "A secret's placeholder was sent where it is not swapped. The value stayed at the proxy.",
	policy.ForeignCredential:   "The request to a secret's host had a credential that the proxy does not hold.",
	policy.OperationNotAllowed: "The request is not one that the entry's api and permit admit.",
	policy.NotLinked:           "The URL is not a start URL, nor a link within reach of one.",
	audit.Revoked:              "A reloaded policy no longer allowed the connection.",
	audit.Idle:                 "No byte passed within the idle timeout.",
	audit.Shutdown:             "The proxy was stopping.",
	audit.AuditFailure:         "The audit log could not be written, so nothing was let through.",
	audit.InvalidProposal:      "The proposal's line was malformed.",
	audit.ClientTLSFailed:      "The client broke off the TLS handshake. " + trustHint,
	audit.InternalError:        "The proxy itself failed. The record's detail has the cause.",
}

// trustHint is the fix for client_tls_failed.
const trustHint = "Most likely the client does not trust the proxy's CA. Have it trust " +
	"the file in `SSL_CERT_FILE` under `run`, or `ca.pem` from `--ca-dir` under `serve`. " +
	"Or remove `inspect`, `methods` and `paths` from the host's entry."

// internal are the reasons for an internal address, gravest first.
var internal = []policy.Reason{policy.Metadata, policy.LinkLocal, policy.Loopback, policy.Private, policy.Reserved}

// alarms are the reasons that a reviewer must see first, gravest first.
var alarms = slices.Concat(credentialReasons, internal, requestReasons)

func rank(r policy.Reason) int {
	if i := slices.Index(alarms, r); i >= 0 {
		return i
	}
	return len(alarms)
}

// unknown stands for all the reasons that are not in meanings.
const unknown policy.Reason = "unknown"

func known(r policy.Reason) policy.Reason {
	if meanings[r] == "" {
		return unknown
	}
	return r
}

// ReasonNames lists the known reasons.
func ReasonNames() (names []string) {
	for _, r := range slices.Sorted(maps.Keys(meanings)) {
		names = append(names, string(r))
	}
	return names
}

// Reasons is a flag that takes reasons, with commas between them.
type Reasons struct {
	AnyOK bool // "any" is accepted too

	any   bool
	named []policy.Reason
}

func (*Reasons) String() string { return "" }

// Type implements pflag.Value.
func (*Reasons) Type() string { return "reasons" }

// Set refuses a typo, which would otherwise match nothing and pass a job.
func (r *Reasons) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		switch reason := policy.Reason(strings.ToLower(strings.TrimSpace(name))); {
		case reason == "any" && r.AnyOK:
			r.any = true
		case known(reason) == unknown:
			return fmt.Errorf("%q is not one of %s", name, strings.Join(ReasonNames(), ", "))
		default:
			r.named = append(r.named, reason)
		}
	}
	return nil
}

// Match reports whether rec has one of the reasons, even one that report mode let pass.
func (r *Reasons) Match(rec *audit.Record) bool {
	return r.any && refused(rec) || slices.Contains(r.named, rec.Reason) || slices.Contains(r.named, rec.WouldDeny)
}

// closeKind says what a close with this reason counts as, or "" for an ordinary end.
func closeKind(reason policy.Reason) kind {
	switch reason {
	case "", policy.ClientClosed:
		return ""
	case policy.ConnectFailed, audit.ClientTLSFailed, audit.InternalError:
		return failed
	}
	return cut
}

// refused tells a rule that said no from a fault or from housekeeping.
func refused(rec *audit.Record) bool {
	if rec.Event == audit.Close {
		return closeKind(rec.Reason) == cut && rec.Reason != audit.Idle && rec.Reason != audit.Shutdown
	}
	return rec.Decision == audit.Deny || rec.WouldDeny != ""
}
