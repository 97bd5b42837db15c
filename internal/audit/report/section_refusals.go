package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const rowsPerClass = 20

// Lines returns the gravest n groups of denials, would-be denials, cuts and errors
// as plain lines, and one more if any were left out. Hints may follow.
// With none it returns nil.
func (s *Summary) Lines(n int) (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.Denied + s.WouldDeny + s.Cut + s.Errors
	for _, g := range s.sortedGroups() {
		if len(lines) == n {
			break
		}
		line := fmt.Sprintf("%d x %s %s %s", g.Count, g.Kind, g.Reason, g.Host)
		if g.Role != "" {
			line += " (role " + g.Role + ")"
		}
		if g.Detail != "" {
			line += ": " + g.Detail
		}
		lines, left = append(lines, safetext.Line(line)), left-g.Count
	}
	if left > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", left))
	}
	return append(lines, s.hints()...)
}

// hints returns the fix for each reason that has one and was seen.
func (s *Summary) hints() (hints []string) {
	others := []policy.Reason{policy.ClientTLSFailed}
	for _, reason := range slices.Concat(credentialReasons, requestReasons, others) {
		if s.groups[reason] != nil {
			hints = append(hints, "hint for "+string(reason)+": "+hintFor(reason))
		}
	}
	if s.visits.anyUnfinished {
		hints = append(hints, "hint for links: "+unfinishedPageHint)
	}
	return hints
}

func hintFor(reason policy.Reason) string {
	switch reason {
	case policy.ClientTLSFailed:
		return policy.ClientTLSFailed.Info().Fix
	case policy.OperationNotAllowed:
		return operationHint
	case policy.NotLinked:
		return linkHint
	}
	return credentialHints[reason]
}

type summaryHead struct {
	totals
	Unreadable  int   `json:"unreadable"`
	HostsFolded bool  `json:"hosts_folded"`
	PagesRead   int64 `json:"pages_read,omitempty"`
}

func (s *Summary) asJSON(r *audit.Reader) (summaryHead, []jsonList) {
	var cuts []group
	groups := slices.DeleteFunc(s.sortedGroups(), func(g group) bool {
		if g.Kind == cut {
			cuts = append(cuts, g)
		}
		return g.Kind == cut
	})
	lists := []jsonList{
		listOf("groups", groups), listOf("cuts", cuts), listOf("others", sortedRests(s.others)),
		listOf("timeline", s.line.list()), listOf("top_hosts", s.topHosts()),
	}
	if s.visits.total > 0 {
		lists = append(lists, listOf("pages", s.visits.list()))
	}
	if len(s.ports) > 0 {
		lists = append(lists, listOf("host_ports", s.ports.list()))
	}
	return summaryHead{s.totals, r.Unreadable, s.hosts.folded, s.visits.total}, lists
}

// Print implements View.
func (s *Summary) Print(out Output, r *audit.Reader) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out.Format == JSON {
		head, lists := s.asJSON(r)
		return printJSON(out.W, head, lists...)
	}
	p := &page{Output: out}
	if s.Records == 0 {
		p.say("No record matches, of %d read.", r.Records)
	} else {
		p.say("%d allowed, %d denied, %d errors, from %s to %s UTC", s.Allowed, s.Denied, s.Errors, s.First, s.Last)
	}
	p.unreadable(r)
	s.printGroups(p)
	p.timeline(s.line.list())
	s.printHosts(p)
	s.ports.print(p)
	s.visits.print(p)
	return nil
}

var sections = []string{"Attempts on metadata and internal addresses", "Denied", "Would be denied, but for report mode", "Cut while open", "Errors"}

func (c class) section() int {
	if c.Kind == denied && slices.Contains(alarms, c.Reason) {
		return 0
	}
	return 1 + slices.Index(kinds, c.Kind)
}

func (s *Summary) printGroups(p *page) {
	rows := make([][]row, len(sections))
	hasOperations := make([]bool, len(sections))
	hasUnlinked := make([]bool, len(sections))
	add := func(c class, count int64, cells ...cell) {
		cells = append([]cell{number(count), logged(c.Reason)}, cells...)
		rows[c.section()] = append(rows[c.section()], row{cells, c.section() == 0})
	}
	shown, others := map[class]int{}, maps.Clone(s.others)
	for _, g := range s.sortedGroups() {
		if shown[g.general()]++; shown[g.general()] > rowsPerClass {
			others[g.general()] += g.Count
			continue
		}
		host := g.Host
		if g.Secret != "" {
			host += " (" + g.Secret + ")"
		}
		add(g.class, g.Count, logged(host), logged(g.Role), plain(g.First.String()),
			plain(g.Last.String()), logged(g.ID), logged(g.Detail))
		if g.Reason == policy.OperationNotAllowed {
			hasOperations[g.section()] = true
		}
		if g.Reason == policy.NotLinked {
			hasUnlinked[g.section()] = true
		}
	}
	for _, o := range sortedRests(others) {
		add(o.class, o.Count, plain("(others)"), cell{}, cell{}, cell{}, cell{}, cell{})
	}
	titles := slices.Clone(sections)
	if s.sawCredentialRefusal() {
		titles[0] = "Attempts on secrets, metadata and internal addresses"
	}
	if hasOperations[0] {
		titles[0] += ", and refused operations"
	}
	if hasUnlinked[0] {
		titles[0] += ", and URLs that were not linked"
	}
	for i, title := range titles {
		if len(rows[i]) > 0 {
			p.heading(title)
			p.groupTable(rows[i], hasOperations[i] || hasUnlinked[i])
		}
	}
	for _, hint := range s.hints() {
		p.say("%s", hint)
	}
	switch {
	case len(s.others) > 0:
		p.say("There were too many groups to track, so the smallest were folded into (others). Totals are exact, but a group's count may be low. Filter to see more.")
	case len(others) > 0:
		p.say("Each reason shows its %d largest groups, and the rest as (others). JSON lists them all.", rowsPerClass)
	}
}

// groupTable prints rows whose last cell is a detail, with or without that.
func (p *page) groupTable(rows []row, withDetail bool) {
	head := []string{"Count", "Reason", "Host", "Role", "First", "Last", "Last id"}
	if withDetail {
		head = append(head, "Detail")
	}
	for i := range rows {
		rows[i].cells = rows[i].cells[:len(head)]
	}
	p.table(head, rows)
}

func (s *Summary) printHosts(p *page) {
	var rows []row
	for _, h := range s.topHosts() {
		rows = append(rows, row{cells: []cell{size(h.BytesUp), size(h.BytesDown), number(h.Connections), logged(h.Host)}})
	}
	if len(rows) == 0 {
		return
	}
	p.heading(fmt.Sprintf("Top allowed hosts by bytes sent, of %s in all", size(s.BytesUp).text))
	p.table([]string{"Sent", "Received", "Connections", "Host"}, rows)
	if s.hosts.folded {
		p.say("There were too many hosts to track, so the lightest were dropped. The total is exact, but a host's figures may be low.")
	}
}

// credentialReasons are the refusals that guard secrets, gravest first.
var credentialReasons = []policy.Reason{policy.SecretLeak, policy.ForeignCredential}

// maxDetailBytes bounds the detail that a group keeps.
const maxDetailBytes = 512

// credentialHints say what to do, since git and WebFetch hide the body of a refusal.
var credentialHints = map[policy.Reason]string{
	policy.SecretLeak: "A placeholder was sent where it is not swapped, and the value stayed " +
		"at the proxy. If the command was meant to do that, add the host or the header to " +
		"the secret. Otherwise the command may have been hijacked.",
	policy.ForeignCredential: "A secret's host takes only its placeholder, and only if the " +
		"secret has a value. Set the secret's variable, and remove any other login that the " +
		"client has, such as a token in git's configuration or in .npmrc.",
}

func isAboutCredentials(reason policy.Reason) bool {
	return slices.Contains(credentialReasons, reason)
}

// secretOf returns the secret by which a record is grouped, or "".
func secretOf(rec *audit.Record) string {
	if !isAboutCredentials(rec.Reason) {
		return ""
	}
	return clip(rec.Secret, maxWordBytes)
}

// sawCredentialRefusal reports whether any record has one of credentialReasons.
func (s *Summary) sawCredentialRefusal() bool {
	return slices.ContainsFunc(credentialReasons, func(r policy.Reason) bool { return s.groups[r] != nil })
}

const (
	maxOperationBytes = 256
	maxShownPathBytes = 128
)

// operationHint says what to do, since git hides the body of a refusal.
const operationHint = "An entry with `api` passes only what is harmless or in its `permit`. " +
	"If the command was meant to do this, change the entry as the detail says; " +
	"`audit --suggest` drafts a `permit` from the log. " +
	"Otherwise the command may have been hijacked."

// requestReasons are the refusals whose detail the summary shows.
var requestReasons = []policy.Reason{policy.OperationNotAllowed, policy.NotLinked}

// requestDetail says which request was refused and why, or "" for another reason.
// Groups are split by it, so that one refused request does not hide another.
func requestDetail(reason policy.Reason, rec *audit.Record) string {
	if !slices.Contains(requestReasons, reason) {
		return ""
	}
	detail := clip(rec.Method, maxWordBytes) + " " + clip(rec.Path, maxShownPathBytes)
	switch {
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
	for _, operation := range operations[:min(len(operations), audit.MaxOperations)] {
		clipped = append(clipped, clip(operation, maxOperationBytes))
	}
	return clipped
}

// listsAllOperations is false if the record has none, or may have had no room for some.
func listsAllOperations(rec *audit.Record) bool {
	return len(rec.Operations) > 0 && len(rec.Operations) < audit.MaxOperations
}
