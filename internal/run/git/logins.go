package git

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// loginKeys hold a login, or lead to one. A proxy's address may have one in any form.
	loginKeys = regexp.MustCompile(`^credential\.|\.(extraheader|cookiefile|sslkey|sslcert|proxy|pass|smtppass|askpass)$` +
		`|\.[^.]*(token|password|passwd|secret|api-?key|access-?key)[^.]*$`)
	// loginValues are found in aliases, and in the settings of other programs.
	loginValues = regexp.MustCompile(`(?i)authorization:|private-token:|password=`)
	// On the web, a user's name alone may be a token. Elsewhere it is only a name, as in ssh://git@host.
	urlLogins = regexp.MustCompile(`(?i)(https?://)[^/\s]*@|(://)[^/\s:]*:[^/\s]*@`)

	// signingKeys ask for a key that the command does not have.
	signingKeys = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

	storeOption = regexp.MustCompile(`\bstore\s+--file[= ]["']?([^"']+)`)
)

// WithoutURLLogins returns text without the logins of the URLs in it.
func WithoutURLLogins(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlLogins.ReplaceAllString(text, "$1$2")
}

// WithoutLogins returns the settings that a command may read.
func (c Config) WithoutLogins() Config {
	var kept Config
	for _, s := range c {
		if !loginKeys.MatchString(s.Key) && !loginValues.MatchString(s.Value) {
			kept = append(kept, Setting{Key: WithoutURLLogins(s.Key), Value: WithoutURLLogins(s.Value)})
		}
	}
	return kept
}

// WithoutSigning returns settings under which a commit needs no key.
func (c Config) WithoutSigning() Config {
	return slices.DeleteFunc(slices.Clone(c), Setting.asksToSign)
}

func (s Setting) asksToSign() bool { return slices.Contains(signingKeys, s.Key) && !isOff(s.Value) }

// LoginStores returns the files in which the helper "store" keeps logins. They may be relative
// to the work tree.
func (c Config) LoginStores() (paths []string) {
	for _, s := range c {
		if match := storeOption.FindStringSubmatch(s.Value); match != nil && strings.HasPrefix(s.Key, "credential.") {
			paths = append(paths, ExpandHome(strings.TrimSpace(match[1])))
		}
	}
	return paths
}
