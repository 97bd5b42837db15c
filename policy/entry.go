package policy

import (
	"regexp"
	"slices"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// An entry is one item of an allow list, for one host pattern. This file says which ports,
// addresses and paths it admits. The rest is in judge_method.go, judge_inspect.go,
// judge_api.go and judge_links.go.
type entry struct {
	rule      string // file:line, or the flag that added it
	ports     []uint16
	addresses ranges   // those that it opens although they are not public
	methods   []string // nil only reads, unless there is an api
	paths     regexps  // nil allows all
	inspect   inspectKey
	api       *protocol.Protocol // nil if it has none
	permit    regexps
	nearPaths regexps     // Under an api with any path, what an origin might take for one of paths.
	links     *linksRule  // nil if it has none
	rows      []sourceRow // the host's rows, if it came from a sources file

	apiIsImplied bool // The api comes from the host, and not from a key.
	unread       bool // This is a copy that stands for an unread tunnel. See [Admitted.withTunnels].
}

// An inspectKey is what an entry says under inspect.
type inspectKey uint8

const (
	inspectUnset inspectKey = iota
	inspectTrue
	inspectFalse
)

// anyMethod, as an entry's methods, admits every method and trait.
var anyMethod = []string{"*"}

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

func (e *entry) admitsAnyMethod() bool { return slices.Contains(e.methods, anyMethod[0]) }

// onlyReads reports whether e has the default, which admits only reading.
func (e *entry) onlyReads() bool { return e.methods == nil && !e.judgesContent() }

// hasRequestRules reports whether e has a key that refuses some requests to its host.
func (e *entry) hasRequestRules() bool {
	return e.methods != nil && !e.admitsAnyMethod() || e.paths != nil || e.judgesContent() && !e.apiIsImplied
}

// needsCA reports whether e has a key that an unread tunnel would not honour.
func (e *entry) needsCA() bool { return e.inspect == inspectTrue || e.hasRequestRules() }

func (e *entry) admitsPort(port uint16) bool { return slices.Contains(e.ports, port) }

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
