package policy

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// An entry is one item of an allow list, for one host pattern.
type entry struct {
	rule      string
	ports     []uint16
	addresses ranges
	methods   []string     // nil allows all
	paths     pathPatterns // nil allows all
	inspect   bool
	api       *protocol.Protocol // nil if it has none
	permit    permit
	links     *linksRule  // nil if it has none
	rows      []sourceRow // the host's rows, if it came from a sources file
}

var defaultPorts = []uint16{httpsPort}

// unlisted is what report mode gives a host that has no entry.
var unlisted = []*entry{{ports: defaultPorts}}

// A linksRule is the part of an entry that admits only URLs that were shown.
type linksRule struct {
	reach     int // how many links from a start URL
	userAgent string
}

// A permit is a list of patterns in which * matches any text.
type permit []*regexp.Regexp

func (p permit) admits(operation string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool {
		return pattern.MatchString(operation)
	})
}

func (e *entry) judgesContent() bool { return e.api != nil || e.links != nil }

func (e *entry) restricts() bool { return e.methods != nil || e.paths != nil || e.judgesContent() }

func (e *entry) readsRequests() bool { return e.inspect || e.restricts() }

// Inspected reports whether a tunnel must be decrypted, so that each request in
// it can be judged.
func (p Pinned) Inspected() bool {
	entries := p.admitted.entries
	return p.admitted.HasAnySecret() ||
		slices.ContainsFunc(entries, func(e *entry) bool { return e.inspect }) ||
		!slices.ContainsFunc(entries, func(e *entry) bool { return !e.readsRequests() })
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
