package report

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
)

// maxPermitBytes keeps a suggestion below the size limit of a policy file.
const maxPermitBytes = 448

// allowOperations permits a request's operations on its one path. It lists them
// all, since a single entry must admit the whole request.
func (d drafter) allowOperations(entry *draft, rec *audit.Record) bool {
	if !listsAllOperations(rec) || !d.allowPath(entry, rec) {
		return false
	}
	entry.api = apiOf(rec)
	entry.methods = "" // The route has only one.

	var items []string
	for _, operation := range rec.Operations {
		if !isExactPermit(entry.api, operation) {
			return false
		}
		// Escapes keep a name from passing for another that looks like it.
		items = append(items, strconv.QuoteToASCII(operation))
	}
	slices.Sort(items)
	entry.permit = strings.Join(slices.Compact(items), ", ")
	return entry.api != "" && len(entry.permit) <= maxPermitBytes
}

// apiOf returns the API that reads a record's request, or "". A record does not
// name it, but no two APIs share a route.
func apiOf(rec *audit.Record) string {
	path, err := url.PathUnescape(rec.Path)
	if err != nil {
		return ""
	}
	for _, name := range protocol.Names() {
		route := protocol.Named(name).Route(rec.Method, path)
		if route != nil && route.Read != nil {
			return name
		}
	}
	return ""
}

// isExactPermit reports whether operation loads as a permit that matches only itself.
// A permit cannot escape a star, and the log writes stars in place of a secret.
func isExactPermit(api, operation string) bool {
	isUnfit := func(r rune) bool {
		return !unicode.IsPrint(r) || r == unicode.ReplacementChar || strings.ContainsRune(" *[", r)
	}
	if api == "git" && !strings.HasPrefix(operation, "refs/") {
		return false
	}
	return operation != "" && len(operation) <= maxOperationBytes &&
		!strings.ContainsFunc(operation, isUnfit)
}

// apiRoles holds, for each host, the roles that have a draft with an api for it.
type apiRoles map[string][]string

// wouldBeUndoneBy reports whether d would admit, unread, what another draft reads.
// A policy with both does not load.
func (a apiRoles) wouldBeUndoneBy(d draft) bool {
	standsBeside := func(role string) bool { return role == d.role || role == "" || d.role == "" }
	return d.paths == "" && slices.ContainsFunc(a[d.target.Host()], standsBeside)
}
