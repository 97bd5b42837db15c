package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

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

// unknown stands for all the reasons that this release does not know.
const unknown policy.Reason = "unknown"

func known(r policy.Reason) policy.Reason {
	if r.Info().Meaning == "" {
		return unknown
	}
	return r
}

// ReasonNames lists the known reasons.
func ReasonNames() (names []string) {
	for _, r := range policy.Reasons() {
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
	case policy.ConnectFailed, policy.ClientTLSFailed, policy.InternalError:
		return failed
	}
	return cut
}

// refused tells a rule that said no from a fault or from housekeeping.
func refused(rec *audit.Record) bool {
	if rec.Event == audit.Close {
		return closeKind(rec.Reason) == cut && rec.Reason != policy.Idle && rec.Reason != policy.Shutdown
	}
	return rec.Decision == policy.Denied || rec.WouldDeny != ""
}

// maxCount is more than a proxy can count at once. It keeps a forged count from
// overflowing a total.
const maxCount = 1_000_000_000

// Weight returns the number of records that rec stands for.
func Weight(rec *audit.Record) int64 {
	if rec.Event != audit.Counted {
		return 1
	}
	return min(max(rec.Count, 1), maxCount)
}

// linkHint says what to do, since WebFetch hides the body of a refusal.
const linkHint = "An entry with `links` passes only start URLs and the links on pages that " +
	"were read. Tell the agent to fetch links exactly as shown, list the URL under `start`, " +
	"or raise `links`. If the URL is invented, the command may have been hijacked."

// unfinishedPageHint names the bounds, since a client whose reply breaks off is not told them.
const unfinishedPageHint = "A page did not arrive whole, and `audit --id` says why. A reply under " +
	"`links` ends at 64 MiB or 30 s. Give a host of larger or slower ones an entry without `links`."

const maxPageURLBytes = 512

// admittedByLinks reports whether rec is a request that passed because its URL was known.
func admittedByLinks(rec *audit.Record) bool {
	passed := rec.Decision == policy.Allowed && rec.WouldDeny == ""
	return passed && rec.Event == audit.Request && rec.Distance != nil
}

// pageURL returns a request's URL, of which the log has all but the query.
func pageURL(rec *audit.Record) string {
	url := "https://" + rec.Host
	if rec.Port != httpsPort && rec.Port != 0 {
		url += fmt.Sprintf(":%d", rec.Port)
	}
	return clip(url+rec.Path, maxPageURLBytes)
}
