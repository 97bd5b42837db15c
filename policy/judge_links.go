package policy

import (
	"fmt"
	"slices"
)

// A Start is a URL that a role may ask for without having been shown it.
type Start struct {
	URL    string // in the form that a browser would ask for
	Source string // the id of its row, if it is from a sources file
	// FromBacklog says that an agent may have proposed it. See [Policy.BacklogDistance].
	FromBacklog bool
}

// Starts returns a role's start URLs: its own, and then the top-level ones.
func (p *Policy) Starts(role string) []Start {
	if r := p.roles[role]; r != nil {
		return slices.Concat(r.starts, p.top.starts)
	}
	return slices.Clone(p.top.starts)
}

// BacklogDistance returns the distance at which a URL from a backlog stands, as does any
// that it redirects to. That is 0 on the host of one of the role's sources. Elsewhere it is
// 1, since the page may be a stranger's, whose links could spell out data.
func (p *Policy) BacklogDistance(role, url string) int {
	target, err := ParseURL(url)
	isSource := func(e *entry) bool { return len(e.rows) > 0 }
	if err == nil && slices.ContainsFunc(p.listed(role, target), isSource) {
		return 0
	}
	// A role that follows no link learns none, so its backlog can stay within its reach.
	return min(1, p.MaxReach(role))
}

// MaxReach returns the highest value of links among a role's entries, or 0.
func (p *Policy) MaxReach(role string) int { return p.role(role).maxReach }

// Reach returns the highest value of links among a role's entries for a target. If
// none of those has links, it returns MaxReach.
func (p *Policy) Reach(role string, t Target) int {
	reach := -1
	for _, e := range p.listed(role, t) {
		if e.links != nil {
			reach = max(reach, e.links.reach)
		}
	}
	if reach < 0 {
		return p.MaxReach(role)
	}
	return reach
}

// AllEntriesHaveLinks reports whether every entry that could admit the target has links.
func (a Admitted) AllEntriesHaveLinks() bool { return len(a.entries) > 0 && allHaveLinks(a.entries) }

// AnyEntryHasLinks reports whether some entry that could admit the target has links.
func (a Admitted) AnyEntryHasLinks() bool {
	return slices.ContainsFunc(a.entries, func(e *entry) bool { return e.links != nil })
}

func allHaveLinks(entries []*entry) bool {
	return !slices.ContainsFunc(entries, func(e *entry) bool { return e.links == nil })
}

// NeedsLink reports whether a request that has passed [Admitted.Permit] may be sent
// only if its URL is known, and then only as it was shown.
func (a Admitted) NeedsLink() bool { return a.permitted && a.AllEntriesHaveLinks() }

// FetchMethod returns the method that the origin gets for a request that needs a link. It
// is GET if an entry allows that, so that the client's choice of HEAD tells the origin nothing.
func (a Admitted) FetchMethod() string {
	allowsGet := func(e *entry) bool { return slices.Contains(e.methods, "GET") }
	if slices.ContainsFunc(a.entries, allowsGet) {
		return "GET"
	}
	return "HEAD"
}

// UserAgent returns the user_agent of the first entry that admits the target, or "".
func (a Admitted) UserAgent() string {
	if len(a.entries) == 0 || a.entries[0].links == nil {
		return ""
	}
	return a.entries[0].links.userAgent
}

// linkRefusal says why an entry with links does not admit a request, or returns nil.
func (e *entry) linkRefusal(t Target, c Content) *Refusal {
	if c.Linked && c.Distance <= e.links.reach {
		return nil
	}
	detail := c.Fault
	if c.Linked {
		detail = fmt.Sprintf("the URL is %d links from a start URL, and the entry has links: %d",
			c.Distance, e.links.reach)
	}
	if c.Linked && c.LinkedFrom == "" && e.links.reach == 0 {
		detail += "; a backlog's URL that is on no source needs links: 1"
	}
	return &Refusal{
		Reason: NotLinked,
		Detail: detail,
		Hint:   "have the agent read a page that links to it, or list it under start",
		Basis:  e.basis(t),
	}
}
