package policy

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// An entry is one item of an allow list, for one host pattern. This file says which ports,
// addresses, methods and paths it admits, and when its host is inspected. What api and
// links add to that is in judge_api.go and judge_links.go.
type entry struct {
	rule      string // file:line, or the flag that added it
	ports     []uint16
	addresses ranges   // those that it opens although they are not public
	methods   []string // nil allows all
	paths     regexps  // nil allows all
	inspect   bool
	api       *protocol.Protocol // nil if it has none
	permit    regexps
	links     *linksRule  // nil if it has none
	rows      []sourceRow // the host's rows, if it came from a sources file
}

// newEntry returns an entry that has only its defaults. Every entry starts as one, whether
// it is from the policy, a sources file or a flag.
func newEntry(rule string) entry { return entry{rule: rule, ports: []uint16{httpsPort}} }

// unlisted is what report mode gives a host that has no entry.
var unlisted = []*entry{new(newEntry(""))}

// A linksRule is the part of an entry that admits only URLs that were shown.
type linksRule struct {
	reach     int // how many links from a start URL
	userAgent string
}

// regexps are the patterns of paths or of permit. Go's regexp takes linear time.
type regexps []*regexp.Regexp

func (list regexps) match(text string) bool {
	return slices.ContainsFunc(list, func(r *regexp.Regexp) bool { return r.MatchString(text) })
}

// judgesContent reports whether e needs more of a request than its head.
func (e *entry) judgesContent() bool { return e.api != nil || e.links != nil }

// restricts reports whether e refuses some requests to its host.
func (e *entry) restricts() bool { return e.methods != nil || e.paths != nil || e.judgesContent() }

// readsRequests reports whether e asks for its host's tunnels to be decrypted.
func (e *entry) readsRequests() bool { return e.inspect || e.restricts() }

// Inspected reports whether a tunnel must be decrypted, so that each request in
// it can be judged.
func (p Pinned) Inspected() bool {
	entries := p.admitted.entries
	asksForIt := func(e *entry) bool { return e.inspect }
	admitsUnread := func(e *entry) bool { return !e.readsRequests() }
	return p.admitted.HasAnySecret() ||
		slices.ContainsFunc(entries, asksForIt) ||
		!slices.ContainsFunc(entries, admitsUnread)
}

func (e *entry) admitsPort(port uint16) bool { return slices.Contains(e.ports, port) }

// worstAddress returns the gravest address in the answer that e does not open.
func (e *entry) worstAddress(answer []netip.Addr) (class Reason, culprit netip.Addr) {
	for _, addr := range answer {
		c := classify(addr)
		if c == "" || e.addresses.contain(addr.Unmap()) && openable(addr) {
			continue
		}
		if graver(c, class) {
			class = c
			culprit = addr
		}
	}
	return class, culprit
}

// methodFault says why e's methods refuse r, or returns "".
func (e *entry) methodFault(r Request) string {
	switch {
	case e.methods == nil:
		return ""
	case !slices.Contains(e.methods, r.Method):
		return fmt.Sprintf("the method %.32s is not allowed here", r.Method)
	case slices.Contains(r.Traits, BodyOnRead):
		return "a " + r.Method + " may not have a body here"
	case slices.Contains(r.Traits, MethodOverride):
		return "a header that overrides the method is not allowed here"
	case slices.Contains(r.Traits, Upgrade):
		return "an Upgrade is not allowed here"
	case e.links != nil && len(r.Traits) > 0:
		return "a header that overrides the path is not allowed here"
	}
	return ""
}

// admitsPath takes every reading of a path, which is none if the path cannot be judged.
func (e *entry) admitsPath(readings []string) bool {
	isUnlisted := func(path string) bool { return !e.paths.match(path) }
	return e.paths == nil || len(readings) > 0 && !slices.ContainsFunc(readings, isUnlisted)
}

// basis names e, and the row of a sources file that vouches for the target.
func (e *entry) basis(t Target) Basis {
	b := Basis{Rule: e.rule}
	if len(e.rows) > 0 {
		row := rowFor(e.rows, t.path)
		b.Source, b.Trust = row.id, row.trust
	}
	return b
}

// keep returns the entries that pass, sharing the slice if all do.
func keep(entries []*entry, pass func(*entry) bool) []*entry {
	fail := func(e *entry) bool { return !pass(e) }
	if !slices.ContainsFunc(entries, fail) {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), fail)
}
