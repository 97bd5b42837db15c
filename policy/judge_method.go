package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/protocol"
)

// This file judges a request's method and traits. An entry without methods only reads.

var readingMethods = []string{http.MethodGet, http.MethodHead, http.MethodOptions}

// methodFault says why e refuses r's method or traits, or returns "".
func (e *entry) methodFault(t Target, r Request) string {
	switch {
	case e.admitsAnyMethod(), e.methods == nil && e.api != nil:
		return ""
	case !e.listsMethod(t, r.Method):
		return fmt.Sprintf("the method %.32s is not allowed here", r.Method)
	case slices.Contains(r.Traits, BodyOnRead):
		return "a " + r.Method + " may not have a body here"
	case slices.Contains(r.Traits, MethodOverride):
		return "a header or query key that overrides the method is not allowed here"
	case slices.Contains(r.Traits, Upgrade):
		return "an Upgrade is not allowed here"
	case (e.links != nil || e.onlyReads()) && len(r.Traits) > 0:
		return "a header that overrides the path is not allowed here"
	}
	return ""
}

func (e *entry) listsMethod(t Target, method string) bool {
	if !e.onlyReads() {
		return slices.Contains(e.methods, method)
	}
	if slices.Contains(readingMethods, method) {
		return true
	}
	readings, readable := readPath(t.path)
	return readable && hasRoute(protocol.Reading, method, readings)
}

// refuseMethod explains why no entry admits r's method and traits.
func (a Admitted) refuseMethod(r Request) *Refusal {
	e := a.entries[0]
	if i := slices.IndexFunc(a.entries, (*entry).onlyReads); i >= 0 {
		e = a.entries[i]
	}
	return a.refuseWrite(MethodNotAllowed, e, r, e.methodFault(a.target, r))
}

// refuseWrite refuses a request that an entry with more methods would admit. The cure for the
// default is in the detail, so that the client is told of it too.
func (a Admitted) refuseWrite(reason Reason, e *entry, r Request, fault string) *Refusal {
	refusal := &Refusal{Reason: reason, Detail: fault, Basis: e.basis(a.target), Lack: a.lack()}
	refusal.Lack.ReadOnly = e.onlyReads()
	if e.onlyReads() {
		refusal.Detail += ", since an entry without methods only reads; " + a.writeAdvice(r)
	} else {
		refusal.Hint = "that entry allows plain " + strings.Join(e.methods, ", ") + "; " + a.writeAdvice(r)
	}
	return refusal
}

// writeAdvice gives the flag or the entry that would admit r.
func (a Admitted) writeAdvice(r Request) string {
	t := a.target
	methods := fmt.Sprintf("methods: [%.32s]", r.Method)
	if _, err := parseMethod(r.Method); err != nil || len(r.Traits) > 0 || r.Method != strings.ToUpper(r.Method) {
		methods = `methods: ["*"]`
	}
	keepWildcard := ""
	if a.byWildcard {
		keepWildcard = "; an entry replaces the wildcard for that host, so repeat the wildcard's entry for it too"
	}
	switch api := protocol.OfHost(t.host); {
	case a.guarded:
		return "to allow it, add the entry " + entryFor(t, methods, pathsFor(t)) + keepWildcard
	case api != nil && a.byWildcard:
		return "to call the model, name its host exactly: --allow " + t.host
	case t.port != httpsPort || len(a.entries[0].addresses) > 0:
		// The client is told this, so it cannot spell the entry's addresses.
		return "to allow it, add a copy of the host's entry with " + methods +
			" (--allow-write " + t.host + " opens only port 443, at public addresses)"
	}
	return "to allow it, use --allow-write " + t.host + ", or add the entry " + entryFor(t, methods) + keepWildcard
}

// entryFor spells an entry for t's host and port, with further keys.
func entryFor(t Target, keys ...string) string {
	start := []string{fmt.Sprintf("host: %q", t.host)}
	if t.port != httpsPort {
		start = append(start, fmt.Sprintf("ports: [%d]", t.port))
	}
	return "{" + strings.Join(slices.Concat(start, keys), ", ") + "}"
}

// pathsFor spells the key that admits t's path. The client chose that, so one that would be
// a wildcard, or no pattern, is not offered.
func pathsFor(t Target) string {
	const maxOfferedBytes = 200
	if len(t.path) <= maxOfferedBytes && !strings.Contains(t.path, "*") {
		if _, err := parsePathPattern(t.path); err == nil {
			return fmt.Sprintf("paths: [%q]", t.path)
		}
	}
	return "paths: [PATH]"
}
