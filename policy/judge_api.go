package policy

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// Protocol returns the API by which a request must be read before it may pass, or nil.
// It is set by [Admitted.Permit].
func (a Admitted) Protocol() *protocol.Protocol {
	isPlain := func(e *entry) bool { return e.links == nil && e.reader(a.isPost) == nil }
	if !a.permitted || slices.ContainsFunc(a.entries, isPlain) {
		return nil
	}
	var found *protocol.Protocol
	for _, e := range a.entries {
		// A route that an api names is that api's, and not of one that takes any path.
		if api := e.reader(a.isPost); api != nil && (found == nil || found.AnyPath) {
			found = api
		}
	}
	return found
}

// reader returns the protocol by which e needs a request read, or nil.
func (e *entry) reader(isPost bool) *protocol.Protocol {
	if isPost && e.onlyReads() {
		return protocol.Reading
	}
	return e.api
}

// RefusesCredentials reports whether the host has an api, and the role no secret for it. Any
// credential there could be that of an attacker's account, which would keep what it is sent.
func (a Admitted) RefusesCredentials() bool { return a.hostAPI != nil && !a.hasOwnSecret }

func (a Admitted) refuseCredential(where string) *Refusal {
	lack := a.lack()
	lack.Secret = "TOKEN"
	if names := a.hostAPI.KeyVariables; len(names) > 0 {
		lack.Secret = names[0]
	}
	declaration := fmt.Sprintf("secrets: {%s: %s} or run's --secret %[1]s@%[2]s", lack.Secret, a.target.host)
	if key, isInQuery := strings.CutPrefix(where, InQueryKey); isInQuery {
		declaration = fmt.Sprintf("secrets: {%s: {hosts: %s, query: %s}}", lack.Secret, a.target.host, key)
	}
	return &Refusal{
		Reason: ForeignCredential, Basis: a.Basis(), Lack: lack,
		Detail: where + " has a credential, and a host with api takes none but its secrets; declare one with " +
			declaration + ", and set that variable for fetchgate" + impliedNote(strictEntry(a.entries)),
	}
}

// impliedNote explains an api that the policy does not spell out. e may be nil.
func impliedNote(e *entry) string {
	if e == nil || !e.apiIsImplied {
		return ""
	}
	return " (an entry that only names a model's host has its api)"
}

// ClientProtocol returns the API that the target's client probably speaks, or nil. That is
// the one whose route the path resembles, or else the only one that the host has.
func (a Admitted) ClientProtocol() *protocol.Protocol {
	var apis []*protocol.Protocol
	for _, e := range a.entries {
		if e.api == nil {
			continue
		}
		if e.resembles(a.target.path) {
			return e.api
		}
		apis = append(apis, e.api)
	}
	if len(slices.Compact(apis)) != 1 {
		return nil
	}
	return apis[0]
}

// narrowByRoute keeps the entries whose API has a route for r, and those without an API
// that r could not use to get round one.
func (a Admitted) narrowByRoute(entries []*entry, r Request) ([]*entry, *Refusal) {
	if !slices.ContainsFunc(a.entries, func(e *entry) bool { return e.api != nil }) {
		return entries, nil
	}
	readings, readable := readPath(a.target.path)
	// An entry without an API must not admit what the origin takes for a route of another's.
	resembled := a.resembledAPI(readings, r)
	kept := keep(entries, func(e *entry) bool {
		if e.api == nil {
			return resembled == nil
		}
		return readable && len(r.Traits) == 0 && hasRoute(e.api, r.Method, readings)
	})
	if len(kept) > 0 {
		return kept, nil
	}

	e := resembled
	isMeant := func(e *entry) bool { return e.api != nil && (resembled == nil || e.api == resembled.api) }
	if i := slices.IndexFunc(entries, isMeant); i >= 0 {
		e = entries[i]
	}
	refusal := e.refuseOperation(a.target, "")
	switch {
	case len(r.Traits) > 0:
		refusal.Detail = fmt.Sprintf("api: %s takes no request with the trait %s", e.api.Name, r.Traits[0])
	case resembled != nil:
		refusal.Detail = "origins may take this for a route of api: " + resembled.api.Name +
			", which only an entry with that api admits, spelt plainly"
		refusal.Hint = "its routes are " + resembled.api.DescribeRoutes()
	case readable && r.Method != http.MethodPost && hasRoute(e.api, http.MethodPost, readings):
		refusal.Detail = "this is not a route of api: " + e.api.Name + ", where that path takes the method POST"
		refusal.Hint = "its routes are " + e.api.DescribeRoutes()
	default:
		refusal.Detail = "this is not a route of api: " + e.api.Name +
			"; another route needs its own entry, with methods and paths"
		refusal.Hint = "its routes are " + e.api.DescribeRoutes() + "; " + a.writeAdvice(r)
	}
	refusal.Detail += impliedNote(e)
	return nil, refusal
}

// hasRoute requires every reading of a path to be the same route.
func hasRoute(api *protocol.Protocol, method string, readings []string) bool {
	route := api.Route(method, readings[0])
	isAnother := func(path string) bool { return api.Route(method, path) != route }
	return route != nil && !hasEncodedSlash(readings) && !slices.ContainsFunc(readings, isAnother)
}

// resembledAPI returns an entry for the target whose API an origin might take a write
// for, or nil.
func (a Admitted) resembledAPI(readings []string, r Request) *entry {
	if (r.Method == "GET" || r.Method == "HEAD") && len(r.Traits) == 0 {
		return nil
	}
	for _, e := range a.entries {
		if e.api == nil {
			continue
		}
		for _, path := range readings {
			if e.resembles(norm.NFKC.String(path)) {
				return e
			}
		}
	}
	return nil
}

// resembles reports whether a lenient origin might take a decoded path for a route of e's api.
func (e *entry) resembles(path string) bool {
	if !e.api.AnyPath {
		return e.api.Resembles(path)
	}
	return e.nearPaths.match(strings.ToLower(strings.ToUpper(path)))
}

func (e *entry) refuseOperation(t Target, detail string) *Refusal {
	return &Refusal{
		Reason: OperationNotAllowed, Detail: detail, Basis: e.basis(t), Protocol: e.api,
		Lack: Lack{Guarded: true, API: e.api.Name},
	}
}

// narrowByContent keeps the entries that admit what a request was found to hold.
func (a Admitted) narrowByContent(entries []*entry, r Request) ([]*entry, *Refusal) {
	kept := keep(entries, func(e *entry) bool { return a.contentRefusal(e, r) == nil })
	if len(kept) > 0 {
		return kept, nil
	}
	c := *r.Content
	readers := keep(entries, func(e *entry) bool { return e.api != nil && e.api == c.Protocol })
	if len(readers) == 0 {
		return nil, a.contentRefusal(entries[0], r)
	}
	e := readers[0]
	refusal := a.contentRefusal(e, r)
	if c.Fault != "" {
		return nil, refusal
	}
	if len(readers) > 1 && len(c.Operations) > 1 {
		// Adding only what one entry lacks to another would not admit it.
		refusal.Detail = e.describeNeed(c.Operations) + ", all in one entry"
	}
	refusal.Lack.WholeModel = e.isWholeModel()
	refusal.Response.Advice = forbiddenRequest.Advice + "; " + a.permitAdvice(e, r)
	return nil, refusal
}

// maxNamedOperations is how many operations a refusal names.
const maxNamedOperations = 5

func (a Admitted) contentRefusal(e *entry, r Request) *Refusal {
	switch c, api := *r.Content, e.reader(r.Method == http.MethodPost); {
	case e.links != nil:
		return e.linkRefusal(a.target, c)
	case e.api != nil:
		return e.operationRefusal(a.target, c)
	case api != nil && (c.Protocol != api || c.Fault != ""):
		fault := cmp.Or(c.Fault, "the body was not read")
		return a.refuseWrite(OperationNotAllowed, e, r, fault+"; this POST is not allowed here")
	}
	return nil
}

func (e *entry) operationRefusal(t Target, c Content) *Refusal {
	if c.Protocol != e.api {
		return e.refuseOperation(t, "the request was not read as api: "+e.api.Name)
	}
	if c.Fault != "" {
		return e.refuseOperation(t, c.Fault+"; no permit admits that")
	}
	missing := slices.DeleteFunc(slices.Clone(c.Operations), e.permits)
	if len(missing) == 0 {
		return nil
	}
	return e.refuseOperation(t, e.describeNeed(missing))
}

func (e *entry) permits(operation string) bool {
	for _, prefix := range e.api.Prefixes {
		if strings.HasPrefix(operation, prefix) {
			start := "^" + regexp.QuoteMeta(prefix)
			return slices.ContainsFunc(e.permit, func(r *regexp.Regexp) bool {
				return strings.HasPrefix(r.String(), start) && r.MatchString(operation)
			})
		}
	}
	return e.permit.match(operation)
}

// describeNeed names the permits for operations, and any way to do without one.
func (e *entry) describeNeed(operations []string) string {
	var names []string
	alternative := ""
	for _, operation := range operations[:min(len(operations), maxNamedOperations)] {
		names = append(names, strconv.Quote(operation))
		alternative = cmp.Or(alternative, e.api.Alternatives[operation])
	}
	need := "it needs permit: [" + strings.Join(names, ", ") + "] under api: " + e.api.Name
	if alternative != "" {
		return alternative + "; otherwise " + need
	}
	return need
}
