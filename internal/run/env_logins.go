package run

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
)

// This file takes logins out of the variables that a command inherits without --env.
// A login whose secret part is a placeholder stays, since the proxy fills it in.

// withoutLogins returns what a command gets of a variable that no --env names. It reports
// false if a login may be there but cannot be taken out.
func withoutLogins(name, value string) (string, bool) {
	switch {
	case slices.Contains(registryVariables, name):
		return withoutURLLogins(value)
	case slices.Contains(optionVariables, name):
		return withoutLoginOptions(value), true
	}
	return value, true
}

// placeholderPattern starts with what a secret may have as its prefix.
const placeholderPattern = `[\w.-]{0,20}` + credential.PlaceholderMark + `\w+`

var (
	// nextURL is the separator before the next URL of a list. uv may give that one a name.
	nextURL = regexp.MustCompile(`[\s,|]+([\w-]+=)?https?://`)
	// urlLogin reaches to the last @, since a password may have one that is not escaped.
	// An @ after a slash starts an npm scope. Go allows a URL to have no scheme.
	urlLogin         = regexp.MustCompile(`^(.*?://)?(.*[^/]@)`)
	placeholderLogin = regexp.MustCompile(`^([^:@/]*:)?` + placeholderPattern + `:?@$`)
	anyPlaceholder   = regexp.MustCompile(placeholderPattern)
	longWord         = regexp.MustCompile(`[[:alnum:]]{16,}`)
)

// withoutURLLogins keeps the rest of each URL. With no variable at all, a client would ask
// the public registry for the user's private packages.
func withoutURLLogins(list string) (string, bool) {
	var kept strings.Builder
	start := 0
	for _, next := range append(nextURL.FindAllStringIndex(list, -1), []int{len(list)}) {
		url := list[start:next[0]]
		start = next[0]
		if parts := urlLogin.FindStringSubmatch(url); parts != nil && !placeholderLogin.MatchString(parts[2]) {
			url = parts[1] + url[len(parts[0]):]
		}
		if mayHaveKey(anyPlaceholder.ReplaceAllString(url, "")) {
			return "", false
		}
		kept.WriteString(url)
	}
	return kept.String(), true
}

// mayHaveKey looks at a URL's query and path, where some registries put their tokens.
func mayHaveKey(url string) bool {
	_, afterScheme, _ := strings.Cut(url, "://")
	_, path, _ := strings.Cut(afterScheme, "/")
	looksRandom := func(word string) bool { return strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" }
	return strings.Contains(url, "?") || slices.ContainsFunc(longWord.FindAllString(path, -1), looksRandom)
}

var (
	// option is one word, with the space before it. Quotes may enclose any part of it.
	option = regexp.MustCompile(`\s*(?:"[^"]*"|'[^']*'|\S)+`)
	// loginOption also matches the settings of another proxy, which would win over the run's.
	loginOption = regexp.MustCompile(
		`(?i)(pass|pwd|secret|token|key|credential|login|auth|proxy)[\w.-]*=|headers?=|://\S*@`)
	placeholderOption = regexp.MustCompile(`^[^=]*=["']?` + placeholderPattern + `["']?$`)
)

func withoutLoginOptions(options string) string {
	return option.ReplaceAllStringFunc(options, func(word string) string {
		if loginOption.MatchString(word) && !placeholderOption.MatchString(word) {
			return ""
		}
		return word
	})
}
