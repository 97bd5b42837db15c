package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
)

// This file chooses the advice for each reason. brief_entries.go has those that end in an entry.

// A cure is the advice for one refusal. A line that has text to paste ends in it, after [paste].
// That text holds nothing that a shell or YAML would read in another way.
type cure struct {
	fix     string // the narrowest change that lets it pass, or why none does
	beside  string // what must be added along with fix
	safer   string // an entry with an api, in place of the host's, that allows less than fix
	reading string // what must be added along with safer
	wider   string // a flag that is less work than fix, and may allow more
	caution string // why it may be unwise
}

const paste = ":  "

// An adviser knows the policy that made a refusal, which a reader of the log does not.
type adviser struct {
	drafter    drafter
	policy     *policy.Policy
	policyFile string
}

// incurable says why no policy lets these reasons pass.
var incurable = map[policy.Reason]string{
	policy.Metadata:      "this address hands out the machine's cloud credentials",
	policy.LinkLocal:     "link-local addresses are always closed",
	policy.NotHTTPS:      "only https passes, and never on port 80; use the https:// URL",
	policy.NotTLS:        "only TLS passes; git needs an https:// remote",
	policy.SNIMismatch:   "the client named another host in its TLS handshake",
	policy.HostMismatch:  "the request named another host than its tunnel",
	policy.InvalidTarget: "the request was malformed",
}

func noCure(why string) cure { return cure{fix: "nothing can allow it: " + why} }

// cure returns the advice for a record that was, or would have been, refused for reason. It is
// zero for a failure that no rule caused.
func (a *adviser) cure(reason policy.Reason, rec *audit.Record) cure {
	if why, found := incurable[reason]; found {
		return noCure(why)
	}
	if rec.Event == audit.Publish && reason == policy.ConnectFailed {
		return cure{fix: fmt.Sprintf("nothing was refused; the command had no server on port %d to answer then", rec.Port)}
	}
	switch reason {
	case policy.NotProxied, policy.NotAllowlisted, policy.PortNotAllowed:
		if rec.IsDirectConnection() {
			return a.directCure(reason, rec)
		}
	case policy.Denylisted:
		return cure{fix: "deny always wins, so remove or narrow the entry at " + rec.Rule, caution: cautionDenied}
	case policy.LimitExceeded:
		return a.raiseLimit(rec)
	case policy.SecretLeak:
		return a.widenSecret(rec)
	case policy.ForeignCredential:
		return a.declareSecret(rec)
	case policy.SecretMissing:
		return cure{fix: "give the secret " + rec.Lack.Secret + " a value, in its variable or its file"}
	}
	if cureWith := entryCures[reason]; cureWith != nil {
		target, err := parseAuthority(rec.Host, rec.Port)
		if err != nil {
			return noCure("that is no host's name")
		}
		return cureWith(a, refusal{rec, reason, target, a.policy.Listing(rec.Role, target)})
	}
	return cure{}
}

// place says where in the policy a key of a role is.
func (a *adviser) place(key, role string) string {
	switch {
	case a.policyFile == "":
		return "under " + key + " in a --policy file"
	case role != "":
		return fmt.Sprintf("under the role %s's %s in %s", role, key, a.policyFile)
	}
	return "under " + key + " in " + a.policyFile
}

func (a *adviser) raiseLimit(rec *audit.Record) cure {
	limits := a.policy.Limits(rec.Role)
	limit := rec.Lack.Limit
	if rec.Event == audit.Close && rec.Detail == "" && limits.Upload > 0 {
		limit = policy.UploadLimit // A cut has only its reason.
	}
	var value string
	switch limit {
	case policy.RateLimit:
		value = doubleRate(limits.Rate)
	case policy.FetchesLimit:
		value = doubleRate(cmp.Or(limits.Fetches, policy.DefaultFetches))
	case policy.ConnectionsLimit:
		value = fmt.Sprint(2 * limits.Connections)
	case policy.UploadLimit:
		value = fmt.Sprintf("%dKiB", (2*limits.Upload+1023)/1024)
	default:
		return noCure("this limit is fetchgate's own; have the command do less at once")
	}
	return cure{fix: fmt.Sprintf("to double the limit, set %s%s%s: %s", a.place("limits", rec.Role), paste, limit, value)}
}

func doubleRate(r policy.Rate) string {
	unit := map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h"}[r.Per]
	return fmt.Sprintf("%d/%s", 2*r.Count, unit)
}

// widenSecret repeats the secret's hosts, since a model's usual variable loses its own
// host once a flag names it.
func (a *adviser) widenSecret(rec *audit.Record) cure {
	secrets := a.policy.Secrets(rec.Role)
	i := slices.IndexFunc(secrets, func(s policy.Secret) bool { return s.Name == rec.Lack.Secret })
	if i < 0 || !isName(rec.Host) || slices.Contains(secrets[i].Hosts, rec.Host) {
		return cure{fix: "a placeholder passes only as the value of a credential header, " +
			"or of the one that its secret names under header or query"}
	}
	hosts := strings.Join(append(secrets[i].Hosts, rec.Host), ",")
	flag := "--secret " + secrets[i].Name + "@" + hosts
	return cure{fix: "to send the key there too, add" + paste + flag, caution: cautionLeak}
}

func (a *adviser) declareSecret(rec *audit.Record) cure {
	if rec.Lack.Secret == "" || !isName(rec.Host) {
		return cure{
			fix:     "this host takes only its secret's placeholder; remove any other login that the client has",
			caution: cautionForeign,
		}
	}
	lead := "to use a key of yours, export it as " + rec.Lack.Secret + ", have the client send that variable, and add"
	if api := protocol.OfHost(rec.Host); api != nil {
		lead = "to use a key of yours, export it as " + rec.Lack.Secret
		target, _ := parseAuthority(rec.Host, rec.Port)
		if api.KeyQuery != "" && !a.policy.Listing(rec.Role, target).ByWildcard {
			// That alone makes it a secret. The flag would declare one that the query cannot carry.
			return cure{fix: lead, caution: cautionForeign}
		}
		lead += " and add"
	}
	return cure{fix: lead + paste + "--secret " + rec.Lack.Secret + "@" + rec.Host, caution: cautionForeign}
}

// isName reports whether host can be a secret's, which an address cannot.
func isName(host string) bool {
	target, err := parseAuthority(host, httpsPort)
	return err == nil && !target.Addr().IsValid()
}
