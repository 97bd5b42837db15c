package policy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file spells, for a refused client, the line that would permit its request.

// plainValue matches what YAML and a shell take without quotes. Many clients show an error as
// JSON, whose escapes would spoil a line that has quotes.
var plainValue = regexp.MustCompile(`^[\w./]([\w./:%-]*[\w./%-])?$`)

func needsQuotes(value string) bool {
	return !plainValue.MatchString(value) || strings.EqualFold(value, "null")
}

// InlinePolicy returns the flag, for bash or zsh, that gives a policy of one entry without a file.
// The entry must have no single quote or backslash.
func InlinePolicy(entry string) string {
	return "--policy <(echo version: 1; echo allow:; echo '- " + entry + "')"
}

// permitAdvice says how to admit a request whose operations e does not all permit.
func (a Admitted) permitAdvice(e *entry, r Request) string {
	entry := a.permitEntry(e, r)
	switch {
	case entry == "":
		return "to allow it, add that to the host's entry in the policy"
	case !a.policy.hasFile:
		return "to allow it, give fetchgate this flag too:  " + InlinePolicy(entry)
	case a.role != "":
		return "to allow it, add under the role " + a.role + "'s allow in the policy:  - " + entry
	}
	return "to allow it, add under allow in the policy:  - " + entry
}

// permitEntry returns an entry to stand beside e, or "" if none can be spelt. It lists all the
// operations, since one entry must admit a whole request.
func (a Admitted) permitEntry(e *entry, r Request) string {
	t := a.target
	operations := r.Content.Operations
	// An exact host would replace a wildcard, and a client may learn no address.
	if a.byWildcard || e.addresses != nil || needsQuotes(t.host) || slices.ContainsFunc(operations, needsQuotes) {
		return ""
	}
	keys := []string{"host: " + t.host, "api: " + e.api.Name}
	if t.port != httpsPort {
		keys = append(keys, "ports: ["+strconv.Itoa(int(t.port))+"]")
	}
	if e.methods != nil {
		keys = append(keys, "methods: ["+r.Method+"]")
	}
	if !e.isWholeModel() {
		if _, err := parsePathPattern(t.path); err != nil || needsQuotes(t.path) || strings.Contains(t.path, "%") {
			return ""
		}
		keys = append(keys, "paths: ["+t.path+"]")
	}
	return "{" + strings.Join(keys, ", ") + ", permit: [" + strings.Join(operations, ", ") + "]}"
}

// isWholeModel reports whether e admits every route of a model's api. A permit is then offered
// for all of them, since a client that makes a call also counts its tokens, or compacts it.
func (e *entry) isWholeModel() bool { return e.api.Hosts != nil && e.paths == nil && e.methods == nil }
