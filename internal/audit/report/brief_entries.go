package report

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
)

// This file fits the drafts of --suggest to the policy in force, so that they load beside its
// entries and undo none.

// A refusal is a record whose target is valid, with the entries that its host has.
type refusal struct {
	*audit.Record
	reason  policy.Reason
	target  policy.Target
	listing policy.Listing
}

var entryCures = map[policy.Reason]func(*adviser, refusal) cure{
	policy.NotAllowlisted:      (*adviser).allowHost,
	policy.PortNotAllowed:      (*adviser).allowPort,
	policy.Loopback:            (*adviser).allowAddresses,
	policy.Private:             (*adviser).allowAddresses,
	policy.Reserved:            (*adviser).allowAddresses,
	policy.MethodNotAllowed:    (*adviser).allowRequest,
	policy.PathNotAllowed:      (*adviser).allowRequest,
	policy.OperationNotAllowed: (*adviser).allowRequest,
	policy.NotLinked:           (*adviser).allowURL,
	policy.ClientTLSFailed:     (*adviser).allowUnread,
}

// readingDraft returns the entry that only reads r's host, at the addresses that it has now.
func (r refusal) readingDraft() draft {
	var addresses []string
	for _, prefix := range r.listing.Addresses {
		addresses = append(addresses, strconv.Quote(prefix.String()))
	}
	return draft{role: r.Role, target: r.target, addresses: strings.Join(addresses, ", ")}
}

// offer spells a draft as a flag, if the user gave only flags and one says as much.
func (a *adviser) offer(r refusal, d draft) cure {
	c := cure{caution: d.caution}
	lead := "to allow it"
	if d.methods == "" && d.api == "" && !d.unread && protocol.OfHost(r.Host) == nil {
		lead = "to allow reading"
	}
	if a.policyFile == "" && d.keys() == "" {
		c.fix = lead + ", add" + paste + "--allow " + d.target.Host()
	} else {
		c.fix = lead + ", add " + a.place("allow", r.Role) + paste + "- " + d.yaml()
	}
	// No flag can say more of a host with an api.
	if a.policyFile == "" && r.Lack.API != "" && d.keys() != "" && !strings.ContainsAny(d.yaml(), `'\`) {
		c.wider = "or, with no file, add" + paste + policy.InlinePolicy(d.yaml())
	}
	if r.listing.ByWildcard {
		c.beside = keepWildcard(r, d)
	}
	return c
}

// keepWildcard restores what a host loses once an entry names it exactly.
func keepWildcard(r refusal, d draft) string {
	const lead = "that replaces the wildcard for this host, so "
	if !r.listing.HasPlainEntry {
		return lead + "repeat the entry at " + r.listing.Rule + " for it"
	}
	kept := r.readingDraft()
	kept.ports = joinPorts(r.listing.Ports)
	if d.methods == "" && d.api == "" && slices.Equal(r.listing.Ports, []uint16{r.Port}) {
		return ""
	}
	return lead + "to go on reading it, also add" + paste + "- " + kept.yaml()
}

func (a *adviser) allowHost(r refusal) cure {
	d, ok := a.drafter.draft(r.Record, r.reason)
	if !ok {
		return cure{} // In report mode a later check has refused it, and has its own advice.
	}
	if d.caution == "" && a.policy.MaxReach(r.Role) > 0 {
		d.caution = cautionUnlinked
	}
	return a.offer(r, d)
}

func (a *adviser) allowPort(r refusal) cure {
	if r.listing.HasPlainEntry {
		return a.offer(r, r.readingDraft())
	}
	ports := joinPorts(append(r.listing.Ports, r.Port))
	return cure{fix: fmt.Sprintf("to allow it, give the entry at %s%sports: [%s]", r.listing.Rule, paste, ports)}
}

func (a *adviser) allowAddresses(r refusal) cure {
	if r.target.Addr().IsValid() {
		return noCure("an address that is not public needs a name; --host-port opens a port of this machine's localhost")
	}
	addresses, ok := a.drafter.openAddresses(r.Resolved)
	switch {
	case !ok:
		return noCure("the name leads to an address that is always closed, or to too many")
	case addresses == "": // They look public, but are the machine's own.
		addresses = quoteAddresses(r.Resolved)
	}
	d := r.readingDraft()
	if !r.listing.HasPlainEntry || !onlyReads(r.Record) && !a.drafter.allowPath(&d, r.Record) {
		fix := fmt.Sprintf("to allow it, add to the entry at %s%saddresses: [%s]", r.Rule, paste, addresses)
		return cure{fix: fix, caution: cautionInternal}
	}
	d.addresses = addresses
	d.caution = cautionInternal
	return a.offer(r, d)
}

func (a *adviser) allowUnread(r refusal) cure {
	const lead = "have the client trust the CA in $SSL_CERT_FILE"
	if r.listing.NeedsInspection {
		return cure{fix: lead + "; this host's secret or rules need it inspected"}
	}
	d := r.readingDraft()
	d.unread = true
	d.caution = cautionUnread
	c := a.offer(r, d)
	c.fix = lead + "; if it pins a certificate, then " + c.fix
	return c
}

func (a *adviser) allowURL(r refusal) cure {
	path, ok := exactPattern(r.Path)
	if !ok || path != r.Path {
		return cure{fix: "to allow it, list its URL " + a.place("start", r.Role), caution: cautionInvented}
	}
	url := strconv.Quote("https://" + strings.TrimSuffix(r.target.Authority(), ":443") + path)
	c := cure{fix: "to allow it, add with any query " + a.place("start", r.Role) + paste + "- " + url}
	if r.Distance == nil {
		c.caution = cautionInvented
	} else {
		c.wider = fmt.Sprintf("or, for every URL as far away, give the entry at %s%slinks: %d", r.Rule, paste, *r.Distance)
	}
	return c
}

func (a *adviser) allowRequest(r refusal) cure {
	isModel := protocol.OfHost(r.Host) != nil
	isEcho := strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, "TRACK")
	switch {
	case r.Method == http.MethodConnect:
		return noCure("a tunnel inside a tunnel could not be read")
	case r.listing.HasSecret && (isEcho || slices.Contains(r.Traits, policy.Upgrade)):
		return noCure("on a secret's host, a WebSocket or a TRACE could show the agent the key")
	case isModel && r.Lack.ReadOnly && r.listing.ByWildcard:
		return a.offer(r, r.readingDraft()) // Its exact name gives it the model's api.
	case r.reason == policy.PathNotAllowed && onlyReads(r.Record) && policy.IsAgentRule(r.Rule):
		return a.offer(r, r.readingDraft()) // The agent's entry gives way to that.
	}

	var c cure
	d, ok := a.draftRequest(r)
	switch {
	case ok:
		c = a.offer(r, d)
	case r.Lack.Guarded || r.listing.HasLinks || isModel:
		return noCure("the host's api or links take no such request")
	default:
		// The path cannot be written as a pattern.
		d = r.readingDraft()
		d.methods = anyMethod
		if method, isPlain := methodItem(r.Method); isPlain && len(r.Traits) == 0 {
			d.methods = method
		}
		d.caution = cautionAccount
		c = a.offer(r, d)
		c.fix = "no entry fits only this path; " + c.fix
	}
	if c.caution == cautionPush || c.caution == cautionGraphQL || c.caution == cautionMCP {
		c.safer, c.reading = a.offerAPI(r)
	}
	if d.api != "" && protocol.Named(d.api).AnyPath && r.reason == policy.PathNotAllowed {
		c.wider = "or, if that path has no such server, put methods: [POST] in place of that api; it admits any body"
	}
	if a.policyFile == "" && r.Port == httpsPort && !r.Lack.Guarded && !isModel {
		c.wider = "or, for every request to that host" + paste + "--allow-write " + r.target.Host()
	}
	if c.caution == cautionAccount && r.listing.HasSecret {
		c.caution = cautionOwnKey // The host takes no other account's login.
	}
	return c
}

// offerAPI returns the entries that replace a bare one, so that pushes, mutations or tools are read.
// An entry with api may not stand beside it.
func (a *adviser) offerAPI(r refusal) (api, reading string) {
	d := r.readingDraft()
	d.api = apiOf(r.Record)
	if d.api == "" || !r.listing.HasPlainEntry || r.Source != "" {
		return "", ""
	}
	if protocol.Named(d.api).AnyPath {
		path, _ := exactPattern(r.Path) // The cure that this stands beside has the same.
		d.paths = strconv.Quote(path)
	}
	lead := "or, more safely, remove the entry at " + r.Rule + " and add "
	if r.listing.ByWildcard {
		lead = "or, more safely, add "
	}
	api = lead + a.place("allow", r.Role) + "; a push, mutation or tool is then told its permit" + paste + "- " + d.yaml()
	d.api = ""
	d.methods = "GET, HEAD"
	d.paths = `"/**"`
	return api, "with that, to go on reading its pages, also add" + paste + "- " + d.yaml()
}

// draftRequest returns the entry for one method and path, or one request's operations.
func (a *adviser) draftRequest(r refusal) (draft, bool) {
	plainRequest := *r.Record
	plainRequest.Traits = nil
	d := r.readingDraft()
	addresses := d.addresses
	if slices.Contains(r.Traits, policy.PathOverride) || !remedies[r.reason](a.drafter, &d, &plainRequest) {
		return draft{}, false
	}
	d.addresses = cmp.Or(d.addresses, addresses) // Under a wildcard, the name has not been resolved.

	// Only an entry with the host's api admits what an origin may take for one of its routes.
	api := protocol.Named(r.Lack.API)
	switch isPlainRead := (r.Method == http.MethodGet || r.Method == http.MethodHead) && len(r.Traits) == 0; {
	case d.api != "":
	case api != nil && !isPlainRead && api.Resembles(r.Path):
		d.api = api.Name
		d.methods = ""
		d.caution = ""
		return d, len(r.Traits) == 0 && r.reason != policy.OperationNotAllowed && apiOf(r.Record) == api.Name
	case len(r.Traits) > 0:
		d.methods = anyMethod
		d.caution = cautionAnything
	case r.listing.HasLinks:
		d.caution = cmp.Or(d.caution, cautionUnlinked)
	}
	return d, true
}
