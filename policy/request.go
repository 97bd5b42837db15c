package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A Trait is something about a request, beyond its method and path, that can
// make an origin do other than those say.
type Trait string

// The traits.
const (
	BodyOnRead     Trait = "body" // on GET or HEAD
	MethodOverride Trait = "method_override"
	PathOverride   Trait = "path_override"
	Upgrade        Trait = "upgrade"
)

var traitHeaders = map[string]Trait{
	"x-http-method-override": MethodOverride, "x-http-method": MethodOverride, "x-method-override": MethodOverride,
	"x-original-url": PathOverride, "x-rewrite-url": PathOverride,
	"upgrade": Upgrade,
}

// A Request is what [Admitted.Permit] judges along with the target's path.
type Request struct {
	Method string
	Traits []Trait
	// Content is nil while only the head is known. What depends on it is then left out.
	Content *Content
}

// NewRequest finds the traits of an HTTP request.
func NewRequest(method string, header map[string][]string, hasBody bool) Request {
	r := Request{Method: method}
	if hasBody && (method == "GET" || method == "HEAD") {
		r.Traits = append(r.Traits, BodyOnRead)
	}
	for name := range header {
		if !strings.ContainsAny(name[:min(len(name), 1)], "xXuU") {
			continue
		}
		// CGI-style servers read _ and . as -.
		if trait, ok := traitHeaders[strings.Map(foldHeader, strings.ToLower(name))]; ok {
			r.Traits = append(r.Traits, trait)
		}
	}
	slices.Sort(r.Traits)
	r.Traits = slices.Compact(r.Traits)
	return r
}

func foldHeader(r rune) rune {
	if r == '_' || r == '.' {
		return '-'
	}
	return r
}

// Permit judges a request that the proxy can read, and keeps the entries that
// allow it. Every request for a target that is [Pinned.Inspected] needs it.
func (a Admitted) Permit(r Request) (Admitted, error) {
	if len(a.entries) == 0 {
		return Admitted{}, errNotAdmitted
	}
	if a.HasAnySecret() {
		if fault := maskedMethodFault(r); fault != "" {
			return Admitted{}, &Refusal{Reason: MethodNotAllowed, Detail: fault, Basis: a.Basis()}
		}
	}
	fit, refusal := a.fit(r)
	switch {
	case refusal == nil:
		a.entries = fit
		a.permitted = true
	case a.onlyReports():
		a.wouldDeny = refusal.Reason
		a.permitted = false
	default:
		return Admitted{}, refusal
	}
	return a, nil
}

// fit narrows the entries check by check. A refusal is from the check that left none.
func (a Admitted) fit(r Request) ([]*entry, *Refusal) {
	byMethod := keep(a.entries, func(e *entry) bool { return e.methodFault(r) == "" })
	if len(byMethod) == 0 {
		e := a.entries[0]
		return nil, &Refusal{
			Reason: MethodNotAllowed, Detail: e.methodFault(r), Basis: e.basis(a.target),
			Hint: "that entry allows plain " + strings.Join(e.methods, ", ") + "; add an entry for this host with other methods",
		}
	}
	byPath, fault := fitPath(byMethod, a.target.path, r)
	if len(byPath) == 0 {
		return nil, &Refusal{
			Reason: PathNotAllowed, Detail: fault, Basis: byMethod[0].basis(a.target),
			Hint: "in that entry's paths, * stays within a segment and ** crosses segments",
		}
	}
	byRoute, refusal := a.fitRoutes(byPath, r)
	if refusal != nil || r.Content == nil {
		return byRoute, refusal
	}
	return a.fitContent(byRoute, *r.Content)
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

func fitPath(entries []*entry, path string, r Request) (fit []*entry, fault string) {
	if !slices.ContainsFunc(entries, func(e *entry) bool { return e.paths != nil }) {
		return entries, ""
	}
	readings, ok := readPath(path)
	switch {
	case !ok:
		fault = "origins may read this path in different ways"
	case slices.Contains(r.Traits, PathOverride):
		fault, ok = "a header that overrides the path is not allowed here", false
	case hasEncodedSlash(readings):
		fault = "no allowed path matches, and an encoded slash matches only under **"
	default:
		fault = "no allowed path matches"
	}
	return keep(entries, func(e *entry) bool { return e.paths == nil || ok && e.paths.matchAll(readings) }), fault
}

// Inspected reports whether a tunnel must be decrypted, so that each request in
// it can be judged.
func (p Pinned) Inspected() bool {
	entries := p.admitted.entries
	return p.admitted.HasAnySecret() ||
		slices.ContainsFunc(entries, func(e *entry) bool { return e.inspect }) ||
		!slices.ContainsFunc(entries, func(e *entry) bool { return !e.readsRequests() })
}

func (e *entry) restricts() bool     { return e.methods != nil || e.paths != nil || e.judgesContent() }
func (e *entry) readsRequests() bool { return e.inspect || e.restricts() }

// InspectedHosts returns the host patterns whose entries or secrets may need inspection,
// at the top level and in the given roles. The secrets of other roles count too.
func (p *Policy) InspectedHosts(roles ...string) []string {
	hosts := p.allow.patterns((*entry).readsRequests)
	hosts = slices.AppendSeq(hosts, maps.Keys(p.secrets.hosts))
	for _, name := range roles {
		if r := p.roles[name]; r != nil {
			hosts = append(hosts, r.allow.patterns((*entry).readsRequests)...)
			hosts = slices.AppendSeq(hosts, maps.Keys(r.secrets.hosts))
		}
	}
	for host := range p.masked {
		reaches := func(role string) bool { return p.mayReach(role, host) }
		if reaches("") || slices.ContainsFunc(roles, reaches) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func parseMethod(s string) (string, error) {
	method := strings.ToUpper(s)
	switch {
	case !safetext.IsASCII(s) || len(s) > 31 || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "":
		return "", hint.Add(fmt.Errorf("%q is not an HTTP method", s),
			"write a list such as [GET, HEAD], or remove the key to allow all")
	case method == "CONNECT":
		return "", hint.Add(fmt.Errorf("%s needs no listing", method),
			"list the methods of the requests inside the tunnel")
	}
	return method, nil
}
