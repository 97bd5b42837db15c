package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/policy"
)

var credentialKeys = []string{
	"api_key", "apikey", "access_token", "client_secret", "private_token",
}

// domainsThatTakeKey read a credential from the query key "key". Elsewhere that key
// mostly names a project, an object or a setting.
var domainsThatTakeKey = []string{
	"googleapis.com", "trello.com", "stackexchange.com", "steampowered.com", "virtualearth.net",
}

func takesKey(host string) bool {
	return slices.ContainsFunc(domainsThatTakeKey, func(domain string) bool {
		return host == domain || strings.HasSuffix(host, "."+domain)
	})
}

// checkQuery refuses a query key that origins take a credential from. loggedIn says
// that the request has a secret in a header.
func checkQuery(host, uri string, loggedIn bool) error {
	_, query, _ := strings.Cut(uri, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		key := keyOf(pair)
		switch {
		case slices.Contains(credentialKeys, key), key == "key" && takesKey(host):
			return foreignCredential("the query has the key " + key)
		case key == "key" && !loggedIn:
			return &policy.Refusal{
				Reason: policy.ForeignCredential,
				Detail: "the query has the key key, and no header has a placeholder",
				Hint:   "send the secret's placeholder in its header too",
			}
		}
	}
	return nil
}

var phpSeparators = strings.NewReplacer(".", "_", " ", "_")

// keyOf returns the key of a query's pair as some origin might read it.
func keyOf(pair string) string {
	key, _, _ := strings.Cut(pair, "=")
	if decoded, err := url.QueryUnescape(key); err == nil {
		key = decoded
	}
	// PHP and Rails read key[] as key, and PHP reads a dot or a space as _.
	key, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(key)), "[")
	// Google reads $key as key.
	return phpSeparators.Replace(strings.TrimPrefix(key, "$"))
}
