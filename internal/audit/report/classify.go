package report

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A kind is what a record counts as.
type kind string

const (
	uncounted kind = ""
	passed    kind = "allow"
	denied    kind = "deny"
	wouldDeny kind = "would_deny" // A record counts as this besides its own kind.
	cut       kind = "cut"
	failed    kind = "error"
)

func kindOf(e entry) kind {
	switch {
	case e.answered, e.Event == audit.Links, e.Event == audit.Grant:
		return uncounted
	case e.Event == audit.Close:
		return closeKind(e.Reason)
	case e.Decision == policy.Allowed:
		return passed
	case e.Decision == policy.Denied:
		return denied
	case e.Decision == policy.Redirected:
		return uncounted // The request that follows it is the one that counts.
	}
	return failed
}

func closeKind(reason policy.Reason) kind {
	switch reason {
	case "", policy.ClientClosed:
		return uncounted
	case policy.ConnectFailed, policy.ClientTLSFailed, policy.InternalError:
		return failed
	}
	return cut
}

// wouldBeDenied reports whether report mode let a counted decision past a check.
func wouldBeDenied(e entry) bool {
	return e.WouldDeny != "" && e.IsDecision() && kindOf(e) != uncounted
}

// refused tells a rule that said no from a fault or from housekeeping.
func refused(rec *audit.Record) bool {
	if rec.Event == audit.Close {
		return closeKind(rec.Reason) == cut && rec.Reason != policy.Idle && rec.Reason != policy.Shutdown
	}
	return rec.Decision == policy.Denied || rec.WouldDeny != ""
}

// endsConnection is false for the close of a request in a tunnel, whose bytes are part of
// the tunnel's.
func endsConnection(rec *audit.Record) bool { return rec.Event == audit.Close && rec.Tunnel == "" }

// admittedByLinks reports whether rec is a request that passed because its URL was known.
func admittedByLinks(rec *audit.Record) bool {
	return rec.Event == audit.Request && rec.Decision == policy.Allowed && rec.WouldDeny == "" &&
		rec.Distance != nil
}

// listsAllOperations is false if the record has none, or may have had no room for some.
func listsAllOperations(rec *audit.Record) bool {
	return len(rec.Operations) > 0 && len(rec.Operations) < audit.MaxOperations
}

// maxCount is more than a proxy can count at once. It keeps a forged count from
// overflowing a total.
const maxCount = 1_000_000_000

// isCount reports whether rec stands for records that came too fast to be written.
func isCount(rec *audit.Record) bool {
	return rec.Event == audit.Counted || rec.Event == audit.Direct && rec.Count > 0
}

// weight returns the number of records that rec stands for.
func weight(rec *audit.Record) int64 {
	if !isCount(rec) {
		return 1
	}
	return min(max(rec.Count, 1), maxCount)
}

// Each of these lists has the gravest reason first.
var (
	credentialReasons = []policy.Reason{policy.SecretLeak, policy.ForeignCredential}
	addressReasons    = []policy.Reason{
		policy.Metadata, policy.LinkLocal, policy.Loopback, policy.Private, policy.Reserved,
	}
	// requestReasons are the refusals whose detail the summary shows.
	requestReasons = []policy.Reason{policy.OperationNotAllowed, policy.NotLinked}

	// alarms are the reasons that a reviewer must see first.
	alarms = slices.Concat(credentialReasons, addressReasons, requestReasons)
)

func isAboutCredentials(reason policy.Reason) bool { return slices.Contains(credentialReasons, reason) }

// rank is lower for a graver reason.
func rank(reason policy.Reason) int {
	if i := slices.Index(alarms, reason); i >= 0 {
		return i
	}
	return len(alarms)
}

// unknown stands for all the reasons that this release does not know.
const unknown policy.Reason = "unknown"

func known(reason policy.Reason) policy.Reason {
	if reason.Info().Meaning == "" {
		return unknown
	}
	return reason
}
