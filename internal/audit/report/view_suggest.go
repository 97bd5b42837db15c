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

// maxSuggestions keeps a suggestion below the size limit of a policy file.
const maxSuggestions = 5000

// A suggestion is the view for --suggest, which prints a policy for the hosts, methods, paths
// and operations that were refused.
type suggestion struct {
	drafter         drafter
	entries         tally[draft, struct{}]
	skipped, folded int64
	noPermit        int64
	notLinked       int64
	underLinks      tally[roleHost, struct{}]
}

type roleHost struct{ role, host string }

func newSuggestion() (*suggestion, error) {
	d, err := newDrafter()
	s := &suggestion{drafter: d}
	s.entries.limit = maxSuggestions
	s.underLinks.limit = maxHosts
	s.entries.fold = func(it *item[draft, struct{}]) { s.folded += it.weight }
	return s, err
}

func (s *suggestion) add(e entry) {
	reason := cmp.Or(e.WouldDeny, e.Reason)
	if kindOf(e) == passed && policy.IsGrantRule(e.Rule) {
		reason = policy.NotAllowlisted // The next run will not have the grant.
	}
	if reason == policy.NotLinked {
		s.notLinked++
	}
	if e.Event == audit.Request && (reason == policy.NotLinked || e.Distance != nil) {
		s.underLinks.add(roleHost{clip(e.Role, maxWordBytes), clip(e.Host, maxHostBytes)}, 1)
	}
	if remedies[reason] == nil {
		return
	}
	drafted, ok := s.drafter.draft(e.Record, reason)
	switch {
	case ok && !e.IsDirectConnection():
		s.entries.add(drafted, weight(e.Record))
	case reason == policy.OperationNotAllowed:
		s.noPermit++
	default:
		s.skipped += weight(e.Record)
	}
}

func (s *suggestion) print(p *printer, _ *audit.Reader) error {
	say := func(format string, args ...any) { fmt.Fprintf(p.w, format+"\n", args...) }
	sayCount := func(format string, n int64) {
		if n > 0 {
			say(format, n)
		}
	}
	if p.format == Markdown {
		say("```yaml") // no line inside starts with text from the log, so none ends the block
		defer say("```")
	}
	say("# Warning: an attacker's attempts are in this list too. Keep only the hosts that you know.")
	apis := map[string][]string{} // for each host, the roles that have a draft with an api
	for _, it := range s.entries.items {
		if it.key.api != "" {
			host := it.key.target.Host()
			apis[host] = append(apis[host], it.key.role)
		}
	}
	if len(apis) > 0 {
		say("# Each permit is what the agent asked for. Keep only what you meant it to do.")
	}
	if len(s.underLinks.items) > 0 {
		say("# This log uses links. An entry without links lets the agent send its host any URL.")
	}
	byRole := map[string][]string{}
	var undoing, undoingLinks int64
	for _, it := range s.entries.sorted() {
		switch d := it.key; {
		// It would admit, unread, what another draft reads. A policy with both does not load.
		case d.paths == "" && slices.ContainsFunc(apis[d.target.Host()], d.appliesBeside):
			undoing += it.weight
		case s.wouldUndoLinks(d):
			undoingLinks += it.weight
		default:
			line := fmt.Sprintf("- %s  # %s", d.yaml(), times(it.weight))
			if d.caution != "" {
				line += "; think twice: " + d.caution
			}
			byRole[d.role] = append(byRole[d.role], line)
		}
	}
	sayCount("# Records left out, because an entry would not let them through: %d", s.skipped)
	sayCount("# Refused operations left out, because there is no exact permit to offer: %d", s.noPermit)
	sayCount("# Records left out, because their entry would undo one with api: %d", undoing)
	sayCount("# URLs left out, because they were not linked: %d. List those you meant under start.", s.notLinked)
	sayCount("# Records left out, because their entry would undo one with links: %d", undoingLinks)
	sayCount("# Records left out, because there were too many hosts: %d. Counts may be low.", s.folded)
	say("version: 1")
	if len(byRole) == 0 {
		say("allow: []  # nothing to suggest")
		return nil
	}

	say("# An entry without methods only reads. Under a serve with no CA, it admits any request.")
	if lines := byRole[""]; lines != nil {
		say("allow:\n  %s", strings.Join(lines, "\n  "))
		delete(byRole, "")
	}
	if len(byRole) > 0 {
		say("roles:")
	}
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		say("  %q:", role)
		say("    token_env: %s  # keep the role's own", tokenVariable(role))
		say("    allow:\n      %s", strings.Join(byRole[role], "\n      "))
	}
	return nil
}

// wouldUndoLinks reports whether d would admit composed URLs where the log shows links.
// Even an entry for one path takes any query.
func (s *suggestion) wouldUndoLinks(d draft) bool {
	return d.api == "" && slices.ContainsFunc(s.underLinks.items, func(it *item[roleHost, struct{}]) bool {
		return d.appliesBeside(it.key.role) && it.key.host == d.target.Host()
	})
}

// tokenVariable makes up the token_env without which a role would not load.
func tokenVariable(role string) string {
	return "TOKEN_OF_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(role))
}

func times(n int64) string {
	if n == 1 {
		return "1 time"
	}
	return fmt.Sprintf("%d times", n)
}
