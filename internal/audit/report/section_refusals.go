package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxGroups    = 500 // for each reason, so that a flood of one cannot push out another
	maxUnlisted  = 10000
	rowsPerClass = 20

	maxOperationBytes = 256
	maxShownPathBytes = 128
)

// refusals is the section that groups what was denied, would be denied, was cut or failed.
type refusals struct {
	groups map[policy.Reason]*tally[groupKey, groupValue]
	others map[class]int64 // the records whose groups were folded away
	pages  *pages          // Its hint is printed with this section's.
	// adviser is set only in a [Brief].
	adviser *adviser
}

// A class is what became of a record, and why.
type class struct {
	Kind   kind          `json:"kind"`
	Reason policy.Reason `json:"reason"`
}

// kindOrder is the order of the classes that have reasons of one rank.
var kindOrder = []kind{denied, wouldDeny, cut, failed}

// general returns one of a bounded number of classes.
func (c class) general() class { return class{c.Kind, known(c.Reason)} }

func (c class) compare(d class) int {
	return cmp.Or(rank(c.Reason)-rank(d.Reason), slices.Index(kindOrder, c.Kind)-slices.Index(kindOrder, d.Kind))
}

type groupKey struct {
	class
	Host   string `json:"host"`
	Role   string `json:"role"`
	Secret string `json:"secret,omitempty"`

	detail string // from requestDetail
}

type groupValue struct {
	sighting
	cures []cure // One more than maxCures shows that some are left out.
	// questions has, for each of cures, what the first refusal that needs it asked.
	questions []policy.Question
}

type group struct {
	groupKey
	Count int64 `json:"count"`
	groupValue
	Hint string `json:"hint,omitempty"`
}

// A remainder counts the records of a class that are in no listed group.
type remainder struct {
	class
	Count int64 `json:"count"`
}

func newRefusals(pages *pages) refusals {
	return refusals{
		groups: map[policy.Reason]*tally[groupKey, groupValue]{},
		others: map[class]int64{},
		pages:  pages,
	}
}

func (r *refusals) add(e entry) {
	switch k := kindOf(e); k {
	case denied, cut, failed:
		r.addToGroup(k, e.Reason, e.Record)
	}
	if wouldBeDenied(e) {
		r.addToGroup(wouldDeny, e.WouldDeny, e.Record)
	}
}

func (r *refusals) addToGroup(k kind, reason policy.Reason, rec *audit.Record) {
	key := groupKey{
		class:  class{k, clip(reason, maxWordBytes)},
		Host:   clip(groupHost(rec), maxHostBytes),
		Role:   clip(rec.Role, maxWordBytes),
		detail: requestDetail(reason, rec),
	}
	if isAboutCredentials(rec.Reason) {
		key.Secret = clip(rec.Secret, maxWordBytes)
	}
	seen := r.groupsOf(known(reason)).add(key, weight(rec))
	seen.see(rec)
	if key.detail != "" && seen.isOf(rec) {
		seen.Detail = key.detail
		seen.Operations = clipOperations(rec.Operations)
	}
	if r.adviser != nil && reason == policy.ForeignCredential && rec.Lack.Secret != "" {
		seen.Detail, _, _ = strings.Cut(seen.Detail, ";") // The rest would repeat the advice.
	}
	if r.adviser != nil && len(seen.cures) <= maxCures {
		if c := r.adviser.cure(reason, rec); !slices.Contains(seen.cures, c) {
			seen.cures = append(seen.cures, c)
			seen.questions = append(seen.questions, questionOf(reason, rec))
		}
	}
}

func (r *refusals) groupsOf(reason policy.Reason) *tally[groupKey, groupValue] {
	if groups := r.groups[reason]; groups != nil {
		return groups
	}
	groups := &tally[groupKey, groupValue]{limit: maxGroups}
	if reason == policy.NotAllowlisted {
		groups.limit = maxUnlisted
	}
	groups.fold = func(it *item[groupKey, groupValue]) { r.others[it.key.general()] += it.weight }
	r.groups[reason] = groups
	return groups
}

// groupHost returns what a refusal is listed under. For a relayed port or a direct connection,
// the name alone would not say which server was meant.
func groupHost(rec *audit.Record) string {
	if rec.IsDirectConnection() || rec.Event == audit.HostPort {
		return target(rec)
	}
	if rec.Event == audit.Publish {
		return target(rec) + " (published)"
	}
	return cmp.Or(rec.Host, rec.Target)
}

// requestDetail says which request was refused and why, or "" for another reason.
// Groups are split by it, so that one refused request does not hide another.
func requestDetail(reason policy.Reason, rec *audit.Record) string {
	if !slices.Contains(requestReasons, reason) {
		return ""
	}
	detail := clip(rec.Method, maxWordBytes) + " " + clip(rec.Path, maxShownPathBytes)
	switch {
	case rec.Lack.ReadOnly: // Its own detail would repeat a brief's advice.
		detail += ": the body does more than read"
	case rec.Detail != "" && (rec.Reason == reason || reason == policy.NotLinked):
		detail += ": " + rec.Detail
	case len(rec.Operations) > 0: // Report mode writes no detail.
		detail += ": it asked for " + strings.Join(rec.Operations, ", ")
	case rec.Distance != nil:
		detail += fmt.Sprintf(": the URL is %d links from a start URL", *rec.Distance)
	}
	return clip(strings.TrimSpace(detail), maxDetailBytes)
}

// clipOperations bounds the operations that a group keeps.
func clipOperations(operations []string) (clipped []string) {
	for _, operation := range firstOf(operations, audit.MaxOperations) {
		clipped = append(clipped, clip(operation, maxOperationBytes))
	}
	return clipped
}

// sorted returns the groups, gravest first.
func (r *refusals) sorted() (groups []group) {
	for _, t := range r.groups {
		for _, it := range t.items {
			groups = append(groups, group{it.key, it.weight, it.value, summaryHints[it.key.Reason]})
		}
	}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(a.compare(b.class), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Role, b.Role),
			cmp.Compare(a.Secret, b.Secret), cmp.Compare(a.detail, b.detail))
	})
	return groups
}

func sortedRemainders(byClass map[class]int64) (remainders []remainder) {
	for c, count := range byClass {
		remainders = append(remainders, remainder{c, count})
	}
	slices.SortFunc(remainders, func(a, b remainder) int {
		return cmp.Or(a.compare(b.class), cmp.Compare(a.Reason, b.Reason))
	})
	return remainders
}

func (r *refusals) asJSON() []jsonList {
	all := r.sorted()
	cuts := slices.DeleteFunc(slices.Clone(all), func(g group) bool { return g.Kind != cut })
	groups := slices.DeleteFunc(all, func(g group) bool { return g.Kind == cut })
	return []jsonList{listOf("groups", groups), listOf("cuts", cuts), listOf("others", sortedRemainders(r.others))}
}

var refusalColumns = []string{"Count", "Reason", "Host", "Role", "First", "Last", "Last id", "Detail"}

func (r *refusals) print(p *printer, _ *audit.Reader) {
	withoutDetail := refusalColumns[:len(refusalColumns)-1]
	attacks := newTable("Attempts on metadata and internal addresses", withoutDetail...)
	attacks.isAlarm = true
	byKind := map[kind]*table{
		denied:    newTable("Denied", withoutDetail...),
		wouldDeny: newTable("Would be denied, but for report mode", withoutDetail...),
		cut:       newTable("Cut while open", withoutDetail...),
		failed:    newTable("Errors", withoutDetail...),
	}
	tableFor := func(c class) *table {
		if c.Kind == denied && slices.Contains(alarms, c.Reason) {
			return attacks
		}
		return byKind[c.Kind]
	}

	shown := map[class]int{}
	others := maps.Clone(r.others)
	for _, g := range r.sorted() {
		if shown[g.general()] == rowsPerClass {
			others[g.general()] += g.Count
			continue
		}
		shown[g.general()]++
		addGroup(tableFor(g.class), g)
	}
	for _, o := range sortedRemainders(others) {
		tableFor(o.class).add(number(o.Count), logged(o.Reason), plain("(others)"))
	}

	if slices.ContainsFunc(credentialReasons, func(reason policy.Reason) bool { return r.groups[reason] != nil }) {
		attacks.title = "Attempts on secrets, metadata and internal addresses"
	}
	if shown[class{denied, policy.OperationNotAllowed}] > 0 {
		attacks.title += ", and refused operations"
	}
	if shown[class{denied, policy.NotLinked}] > 0 {
		attacks.title += ", and URLs that were not linked"
	}
	p.table(attacks)
	for _, k := range kindOrder {
		p.table(byKind[k])
	}

	for _, hint := range r.hints() {
		p.say("%s", hint)
	}
	switch {
	case len(r.others) > 0:
		p.say(foldedNote + " Filter to see more.")
	case len(others) > 0:
		p.say("Each reason shows its %d largest groups, and the rest as (others). JSON lists them all.",
			rowsPerClass)
	}
}

func addGroup(t *table, g group) {
	host := g.Host
	if g.Secret != "" {
		host += " (" + g.Secret + ")"
	}
	t.add(number(g.Count), logged(g.Reason), logged(host), logged(g.Role),
		plain(g.First.String()), plain(g.Last.String()), logged(g.ID), logged(g.Detail))
	if slices.Contains(requestReasons, g.Reason) {
		t.head = refusalColumns // Only these reasons add the column of details.
	}
}

// summaryHints say what to do about the refusals whose bodies git and WebFetch hide. Unlike
// a reason's Fix, they are no part of what --id says of a record.
var summaryHints = map[policy.Reason]string{
	policy.ClientTLSFailed: policy.TrustHint,
	policy.NotProxied: "A client that ignores `HTTPS_PROXY` passes only with TLS to port 443 of a " +
		"name. Have it use the proxy. UDP, and so HTTP/3, never passes.",
	policy.SecretLeak: "A placeholder was sent where it is not swapped, and the value stayed " +
		"at the proxy. If the command was meant to do that, add the host, header or query key to " +
		"the secret. Otherwise the command may have been hijacked.",
	policy.ForeignCredential: "A host with a secret or an `api` takes no credential but a secret's " +
		"placeholder. Declare the key under `secrets`, and remove any other login that the " +
		"client has, such as a token in git's configuration or in .npmrc.",
	policy.SecretMissing: "A request had the placeholder of a secret that has no value. " +
		"Set its variable for fetchgate, or mend its file.",
	policy.MethodNotAllowed: "An entry without `methods` only reads. If the command was meant to " +
		"write, `audit --suggest` drafts an entry for each method and path.",
	policy.OperationNotAllowed: "An entry with `api` passes only what is harmless or in its `permit`. " +
		"If the command was meant to do this, change the entry as the detail says; " +
		"`audit --suggest` drafts a `permit` from the log. " +
		"Otherwise the command may have been hijacked.",
	policy.NotLinked: "An entry with `links` passes only start URLs and the links on pages that " +
		"were read. Tell the agent to fetch links exactly as shown, list the URL under `start`, " +
		"or raise `links`. If the URL is invented, the command may have been hijacked.",
}

// hints returns the hint of each reason that has one and was seen, gravest first.
func (r *refusals) hints() (hints []string) {
	gravestFirst := func(a, b policy.Reason) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }
	for _, reason := range slices.SortedFunc(maps.Keys(r.groups), gravestFirst) {
		if hint := summaryHints[reason]; hint != "" {
			hints = append(hints, "hint for "+string(reason)+": "+hint)
		}
	}
	if r.pages.anyUnfinished {
		hints = append(hints, "hint for links: "+unfinishedPageHint)
	}
	return hints
}
