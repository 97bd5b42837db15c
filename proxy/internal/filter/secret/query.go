package secret

import (
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
)

// Google takes any header from $httpHeaders, and so a login.
var credentialKeys = []string{
	"api_key", "apikey", "access_token", "oauth_token", "client_secret", "private_token", "httpheaders",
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

// credentialKeyIn returns a query key that origins take a credential from, or "". loggedIn
// says that the request has one of the host's secrets.
func credentialKeyIn(host, uri string, loggedIn bool) string {
	for key := range weburl.QueryKeys(uri) {
		if slices.Contains(credentialKeys, key) || key == "key" && (takesKey(host) || !loggedIn) {
			return key
		}
	}
	return ""
}

// checkQuery refuses a credential in the query of a request to a secret's host. uri must lack
// the pairs that are swapped.
func (g *grant) checkQuery(host, uri string, loggedIn bool) error {
	for _, s := range g.sources {
		if s.countKeyIn(uri) > 0 {
			return foreignCredential("the query key " + s.Query + " holds something other than " + s.placeholder)
		}
	}
	switch key := credentialKeyIn(host, uri, loggedIn); {
	case key == "":
		return nil
	case key == "key" && !takesKey(host):
		return &policy.Refusal{
			Reason: policy.ForeignCredential,
			Detail: "the query has the key key, and no header has a placeholder",
			Hint:   "send the secret's placeholder in its header too",
		}
	default:
		return foreignCredential("the query has the key " + key)
	}
}
