package policy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// A Trait is something about a request, beyond its method and path, that can
// make an origin do other than those say.
type Trait string

// The traits.
const (
	BodyOnRead     Trait = "body" // on GET, HEAD or OPTIONS
	MethodOverride Trait = "method_override"
	PathOverride   Trait = "path_override"
	Upgrade        Trait = "upgrade"
)

var traitHeaders = map[string]Trait{
	"x-http-method-override": MethodOverride,
	"x-http-method":          MethodOverride,
	"x-method-override":      MethodOverride,
	"x-original-url":         PathOverride,
	"x-rewrite-url":          PathOverride,
	"upgrade":                Upgrade,
}

// methodKeys are the query keys from which frameworks take a method, with _ for each -.
// Google takes any header from $httpHeaders, and so one of traitHeaders.
var methodKeys = []string{
	"_method", "__method", "__method__", "_httpmethod", "httpmethod", "httpheaders",
	"x_http_method_override", "x_http_method", "x_method_override", "x_tunneled_method",
}

// A Request is what [Admitted.Permit] judges along with the target's path.
type Request struct {
	Method string
	Traits []Trait
	// Credential says where the request has a credential of its own, if a filter has found one.
	Credential string
	// Content is nil while only the head is known. What depends on it is then left out.
	Content *Content
}

// InQueryKey comes before the key in a [Request]'s Credential, if that is in the query.
const InQueryKey = "the query key "

// Content is what a proxy has found out about a request beyond its head.
type Content struct {
	// Protocol is the API by which the request was read, if it was.
	Protocol *protocol.Protocol
	// Operations are what it would do that needs a permit.
	Operations []string
	// Fault, if set, is why no permit can admit it, or why its URL is not known.
	Fault string

	// Linked is true if its URL is known, at Distance links from a start URL.
	Linked   bool
	Distance int
	// LinkedFrom is the id of the request that taught the URL, or "" for a start URL.
	LinkedFrom string
}

// NewRequest finds the traits of an HTTP request. Of uri, only the query counts.
func NewRequest(method, uri string, header map[string][]string, hasBody bool) Request {
	r := Request{Method: method}
	if hasBody && slices.Contains(readingMethods, method) {
		r.Traits = append(r.Traits, BodyOnRead)
	}
	for key := range weburl.QueryKeys(uri) {
		if slices.Contains(methodKeys, strings.ReplaceAll(key, "-", "_")) {
			r.Traits = append(r.Traits, MethodOverride)
			break
		}
	}
	for name := range header {
		// The first letter rules out most headers, without the cost of folding them.
		if !strings.ContainsAny(name[:min(len(name), 1)], "xXuU") {
			continue
		}
		if trait, ok := traitHeaders[headerSeparators.Replace(strings.ToLower(name))]; ok {
			r.Traits = append(r.Traits, trait)
		}
	}
	slices.Sort(r.Traits)
	r.Traits = slices.Compact(r.Traits)
	return r
}

// headerSeparators reads _ and . as -, as CGI-style servers do.
var headerSeparators = strings.NewReplacer("_", "-", ".", "-")

// Permit judges a request that the proxy can read, and keeps the entries that
// allow it. Every request for a target that is [Pinned.Inspected] needs it.
func (a Admitted) Permit(r Request) (Admitted, error) {
	if len(a.entries) == 0 {
		return Admitted{}, errNotAdmitted
	}
	if refusal := a.declineUpgrade(r); refusal != nil {
		return Admitted{}, refusal
	}
	if a.HasAnySecret() {
		if fault := secretHostFault(r); fault != "" {
			return Admitted{}, a.withUpgradeStatus(r, &Refusal{Reason: MethodNotAllowed, Detail: fault, Basis: a.Basis()})
		}
	}
	kept, refusal := a.narrow(r)
	switch {
	case refusal == nil:
		a.entries = kept
		a.permitted = true
		a.isPost = r.Method == http.MethodPost
	case a.isRelaxed():
		a.wouldDeny = cmp.Or(a.wouldDeny, refusal.Reason)
		a.permitted = false
	default:
		return Admitted{}, a.withUpgradeStatus(r, refusal)
	}
	return a, nil
}

// narrow cuts down the entries check by check. A refusal is from the check that left none.
func (a Admitted) narrow(r Request) ([]*entry, *Refusal) {
	byMethod := keep(a.entries, func(e *entry) bool { return e.methodFault(a.target, r) == "" })
	if len(byMethod) == 0 {
		return nil, a.refuseMethod(r)
	}
	byPath, fault := narrowByPath(byMethod, a.target.path, r)
	if len(byPath) == 0 {
		return nil, a.refusePath(byMethod, fault)
	}
	byRoute, refusal := a.narrowByRoute(byPath, r)
	switch {
	case refusal != nil:
		return nil, refusal
	case r.Credential != "" && a.RefusesCredentials():
		return nil, a.refuseCredential(r.Credential)
	case r.Content == nil:
		return byRoute, nil
	}
	return a.narrowByContent(byRoute, r)
}

// refusePath names an entry whose api may be at any path, if there is one, or else the first.
func (a Admitted) refusePath(entries []*entry, fault string) *Refusal {
	refusal := &Refusal{
		Reason: PathNotAllowed, Detail: fault, Basis: entries[0].basis(a.target), Lack: a.lack(),
		Hint: "give that entry " + pathsFor(a.target) + " too; * stays within a segment and ** crosses segments",
	}
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.api != nil && e.api.AnyPath }); i >= 0 {
		api := entries[i].api
		refusal.Basis = entries[i].basis(a.target)
		refusal.Protocol = api
		refusal.Detail += "; api: " + api.Name + " is at its entry's paths, or with none at " + api.Routes[0].Path
	}
	return refusal
}

// narrowByPath keeps the entries that admit a path. The fault says why the others do not.
func narrowByPath(entries []*entry, path string, r Request) (kept []*entry, fault string) {
	if !slices.ContainsFunc(entries, func(e *entry) bool { return e.paths != nil }) {
		return entries, ""
	}
	readings, ok := readPath(path)
	switch {
	case !ok:
		fault = "origins may read this path in different ways"
	case slices.Contains(r.Traits, PathOverride):
		fault = "a header that overrides the path is not allowed here"
		readings = nil
	case hasEncodedSlash(readings):
		fault = "no allowed path matches, and an encoded slash matches only under **"
	default:
		fault = "no allowed path matches"
	}
	return keep(entries, func(e *entry) bool { return e.admitsPath(readings) }), fault
}

// secretHostFault says why a secret's host may not get r, or returns "". The answer to
// a TRACE holds the request, and what follows an upgrade cannot be scrubbed.
func secretHostFault(r Request) string {
	switch {
	case strings.EqualFold(r.Method, "TRACE"), strings.EqualFold(r.Method, "TRACK"):
		return "a host that has a secret takes no " + r.Method
	case slices.Contains(r.Traits, Upgrade):
		return "a host that has a secret takes no Upgrade"
	}
	return ""
}
