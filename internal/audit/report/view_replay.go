package report

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/policy"
)

const maxFlips = 5000 // in each direction

// allowed stands in a flip for a verdict that has no reason.
const allowed = policy.Reason(policy.Allowed)

// byPolicy are the reasons, besides addressReasons, that a policy's entries decide.
var byPolicy = []policy.Reason{
	policy.Denylisted, policy.NotAllowlisted, policy.PortNotAllowed,
	policy.MethodNotAllowed, policy.PathNotAllowed, policy.OperationNotAllowed,
	policy.NotLinked,
}

type flipKey struct {
	Was       policy.Reason `json:"was"`
	Now       policy.Reason `json:"now"`
	Host      string        `json:"host"`
	Port      uint16        `json:"port"`
	Role      string        `json:"role"`
	Unchecked bool          `json:"addresses_unchecked"`
}

// A replay is the view for --replay, which judges recorded decisions under another policy. It never asks DNS.
type replay struct {
	policy   *policy.Policy
	hasRoles bool
	replayTotals
	toDeny, toAllow tally[flipKey, sighting]
	usedDistances   bool
	// tunnels counts, by host, those that the policy would inspect. The value says that the
	// log has a request from one.
	tunnels tally[string, bool]
}

type replayTotals struct {
	Replayed   int64 `json:"replayed"`
	Skipped    int64 `json:"skipped"`
	NowDenied  int64 `json:"now_denied"`
	NowAllowed int64 `json:"now_allowed"`
	Unchecked  int64 `json:"addresses_unchecked"`

	// CredentialsUnchecked counts the decisions that also rest on headers, which no log has.
	CredentialsUnchecked int64 `json:"credentials_unchecked,omitempty"`
	// BodiesUnchecked counts those that rest on more of a body than its record lists.
	BodiesUnchecked int64 `json:"bodies_unchecked,omitempty"`
	// LinksUnchecked counts those that need a link, and whose record has no distance.
	LinksUnchecked int64 `json:"links_unchecked,omitempty"`
	// RequestsUnchecked counts the tunnels that went unread, and would now be inspected.
	RequestsUnchecked int64 `json:"requests_unchecked,omitempty"`
}

func newReplay(p *policy.Policy) *replay {
	r := &replay{policy: p.Enforcing(), hasRoles: len(p.Roles()) > 0}
	r.toDeny.limit = maxFlips
	r.toAllow.limit = maxFlips
	r.tunnels.limit = maxHosts
	return r
}

// flips returns the number of decisions that changed between allowed and refused.
func (r *replay) flips() int64 { return r.NowDenied + r.NowAllowed }

func (r *replay) add(e entry) {
	if !e.IsDecision() {
		return
	}
	if e.Tunnel != "" {
		*r.tunnels.add(clip(e.Host, maxHostBytes), 0) = true
	}
	restsOnCredentials := isAboutCredentials(cmp.Or(e.Reason, e.WouldDeny)) || e.Reason == policy.SecretMissing
	if restsOnCredentials {
		r.CredentialsUnchecked++
	}
	t, ok := replayable(e.Record)
	if !ok || restsOnCredentials {
		r.Skipped += weight(e.Record)
		return
	}
	if e.IsLookup() {
		r.addLookup(e.Record, t)
		return
	}
	again, admitted := r.judge(e.Record, t)
	was := cmp.Or(e.WouldDeny, e.Reason, allowed)
	now := cmp.Or(again.Reason, allowed)
	// Only a denied alias gives this reason a detail, and no field lists the aliases.
	byAlias := was == policy.Denylisted && e.Detail != ""
	if now == allowed && (byAlias || sourcesMayRefuse(e.Record, &again)) {
		r.Skipped++
		return
	}
	if now == allowed && check.NeedsBody(admitted, e.Method) && !listsAllOperations(e.Record) {
		r.BodiesUnchecked++
		if was == policy.OperationNotAllowed { // The same body may well be refused again.
			r.Skipped++
			return
		}
	}
	if now == allowed && lacksDistance(e.Record, admitted) {
		r.LinksUnchecked++
		if was == policy.NotLinked { // The URL may well be unknown again.
			r.Skipped++
			return
		}
	}
	if e.Distance != nil && admitted.AllEntriesHaveLinks() {
		r.usedDistances = true
	}
	if now == allowed && (admitted.HasOwnSecret() || admitted.RefusesCredentials() || e.Secret != "") {
		r.CredentialsUnchecked++
	}
	if e.Event == audit.Connect && was == allowed && now == allowed && admitted.Inspected() {
		r.tunnels.add(clip(e.Host, maxHostBytes), 1)
	}
	r.Replayed++
	if (was == allowed) != (now == allowed) {
		r.addFlip(e.Record, t, was, now)
	}
}

// addLookup replays a refused lookup, which an entry for any port lets pass.
func (r *replay) addLookup(rec *audit.Record, t policy.Target) {
	r.Replayed += weight(rec)
	if r.policy.AdmitName(r.roleOf(rec), t) == nil {
		r.NowAllowed += weight(rec)
		key := flipKey{Was: clip(rec.Reason, maxWordBytes), Now: allowed, Host: t.Host(), Role: clip(rec.Role, maxWordBytes)}
		r.toAllow.add(key, weight(rec)).see(rec)
	}
}

// roleOf is "" under a policy without roles, whose proxy would ignore logins.
func (r *replay) roleOf(rec *audit.Record) string {
	if r.hasRoles {
		return rec.Role
	}
	return ""
}

func (r *replay) addFlip(rec *audit.Record, t policy.Target, was, now policy.Reason) {
	key := flipKey{
		Was:  clip(was, maxWordBytes),
		Now:  now,
		Host: strings.Clone(t.Host()), // It is a slice of the whole URL.
		Port: t.Port(),
		Role: clip(rec.Role, maxWordBytes),
	}
	if now != allowed {
		r.NowDenied++
		r.toDeny.add(key, 1).see(rec)
		return
	}
	key.Unchecked = lacksAddresses(rec, t)
	if key.Unchecked {
		r.Unchecked++
	}
	r.NowAllowed++
	r.toAllow.add(key, 1).see(rec)
}

// replayable returns the target of a decision that a policy's entries could change.
func replayable(rec *audit.Record) (policy.Target, bool) {
	byAddress := slices.Contains(addressReasons, rec.Reason)
	if !byAddress && rec.Decision != policy.Allowed && !slices.Contains(byPolicy, rec.Reason) {
		return policy.Target{}, false
	}
	t, err := parseAuthority(rec.Host, rec.Port)
	if err == nil && strings.HasPrefix(rec.Path, "/") {
		t, err = policy.ParseRequestTarget("https://" + t.Authority() + rec.Path)
	}
	switch {
	case err != nil, rec.Method == http.MethodConnect: // inside a tunnel, which no policy allows
		return t, false
	case rec.Event == audit.HostPort, rec.Event == audit.Publish: // A flag decided it.
		return t, false
	case rec.Event == audit.Grant: // The user decided it.
		return t, false
	case rec.IsDirectConnection(): // Any policy refuses it.
		return t, false
	case rec.Event == audit.Proposal && rec.Reason == policy.NotLinked: // --seen decided it.
		return t, false
	case byAddress:
		return t, !lacksAddresses(rec, t)
	}
	return t, true
}

func lacksAddresses(rec *audit.Record, t policy.Target) bool {
	return len(rec.Resolved) == 0 && !t.Addr().IsValid()
}

// lacksDistance reports whether links would judge what the record does not show.
func lacksDistance(rec *audit.Record, admitted policy.Admitted) bool {
	switch rec.Event {
	case audit.Proposal:
		return false // build-backlog ignores a policy's links.
	case audit.Connect:
		// A tunnel that passed without addresses was under links, so its requests have records.
		wasUnderLinks := rec.Decision == policy.Allowed && len(rec.Resolved) == 0
		return admitted.AllEntriesHaveLinks() && !wasUnderLinks
	}
	return admitted.NeedsLink() && rec.Distance == nil
}

// judge returns the new decision, and what the policy admitted on the way to it.
func (r *replay) judge(rec *audit.Record, t policy.Target) (audit.Record, policy.Admitted) {
	question := policy.Question{Role: r.roleOf(rec), Target: t}
	if rec.Event != audit.Connect {
		question.Request = &policy.Request{Method: rec.Method, Traits: rec.Traits}
	}
	if len(rec.Resolved) > 0 {
		question.Resolved = rec.Resolved
	}
	p := r.policy
	if rec.Reason == policy.Loopback && !slices.ContainsFunc(rec.Resolved, netip.Addr.IsLoopback) {
		// The proxy's machine had one of these addresses, and the record does not say which.
		p = p.OnMachine(func(netip.Addr) bool { return true })
	}
	result, err := p.Judge(question)
	api := result.Admitted.Protocol()
	hasDistance := rec.Distance != nil && result.Admitted.NeedsLink()
	if err == nil && (api != nil || hasDistance) {
		content := policy.Content{Protocol: api, Operations: rec.Operations}
		if rec.Distance != nil {
			content.Linked = true
			content.Distance = *rec.Distance
		}
		question.Request.Content = &content
		result, err = p.Judge(question)
	}

	var again audit.Record
	again.SetVerdict(result)
	again.Decide(err)
	return again, result.Admitted
}

// sourcesMayRefuse reports whether a rejected proposal that the policy allows
// could still fail build-backlog's own check: an enabled source, on port 443,
// at a public address.
func sourcesMayRefuse(rec, again *audit.Record) bool {
	if rec.Event != audit.Proposal {
		return false
	}
	if rec.Reason == policy.NotAllowlisted {
		return again.Source == ""
	}
	return rec.Reason == policy.PortNotAllowed || slices.Contains(addressReasons, rec.Reason)
}

const maxFlipRows = 100

type flip struct {
	flipKey
	Count int64 `json:"count"`
	sighting
}

func listFlips(t *tally[flipKey, sighting]) (flips []flip) {
	for _, it := range t.sorted() {
		flips = append(flips, flip{it.key, it.weight, it.value})
	}
	return flips
}

func (r *replay) print(p *printer, read *audit.Reader) error {
	toDeny, toAllow := listFlips(&r.toDeny), listFlips(&r.toAllow)
	folded := r.toDeny.folded || r.toAllow.folded
	for _, host := range r.tunnels.items {
		if !host.value {
			r.RequestsUnchecked += host.weight
		}
	}
	if p.format == JSON {
		return printJSON(p.w, struct {
			replayTotals
			Unreadable int  `json:"unreadable"`
			Folded     bool `json:"folded"`
		}{r.replayTotals, read.Unreadable, folded}, listOf("flips", append(toDeny, toAllow...)))
	}
	p.say("Of %d decisions replayed, %d would now be denied and %d would now be allowed.",
		r.Replayed, r.NowDenied, r.NowAllowed)
	p.sayCount("Not replayed, because the policy's entries did not decide them: %d", r.Skipped)
	p.sayCount("Credentials are judged only by the proxy, so they were left out of %d decisions.",
		r.CredentialsUnchecked)
	p.sayCount("The log has only operations, so bodies were left out of %d decisions, "+
		"which api could still refuse.", r.BodiesUnchecked)
	p.sayCount("Whether a URL was linked was left out of %d decisions, which have no recorded "+
		"distance.", r.LinksUnchecked)
	p.sayCount("The log shows no request inside %d tunnels. With a CA, those would be inspected, "+
		"and an entry without methods only reads.", r.RequestsUnchecked)
	if r.usedDistances {
		p.say("Distances are as recorded, so changes to the start URLs were left out.")
	}
	p.unreadable(read)
	printFlips(p, "Would now be denied", toDeny, r.NowDenied)
	printFlips(p, "Would now be allowed", toAllow, r.NowAllowed)
	p.sayCount("The log has no addresses for %d of these, so the address checks could still refuse them.", r.Unchecked)
	if folded {
		p.say(foldedNote)
	}
	return nil
}

func printFlips(p *printer, title string, flips []flip, left int64) {
	t := newTable(title, "Count", "Was", "Now", "Host", "Port", "Role", "Last id")
	for _, f := range firstOf(flips, maxFlipRows) {
		now := string(f.Now)
		if f.Unchecked {
			now += " (addresses not checked)"
		}
		t.add(number(f.Count), logged(f.Was), logged(now),
			logged(f.Host), number(int64(f.Port)), logged(f.Role), logged(f.ID))
		left -= f.Count
	}
	if left > 0 {
		t.add(number(left), cell{}, cell{}, plain("(others)"))
	}
	p.table(t)
}
