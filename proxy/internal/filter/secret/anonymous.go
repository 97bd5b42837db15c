package secret

import (
	"net/http"
	"slices"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// keepAnonymous lets no credential reach a host that has an api, and no secret of the role's.
func keepAnonymous(r *forward.Outgoing) error {
	if where := findCredential(r.Flow.Target().Host(), r.URI, r.Header); where != "" {
		return r.Flow.PermitCredential(where) // Only report mode lets it pass, and then as it is.
	}
	delete(r.Header, "Cookie")
	return nil
}

// findCredential says where a request has a credential, or returns "".
func findCredential(host, uri string, header http.Header) string {
	usual := grant{headers: credentialHeaders}
	isSet := func(value string) bool { return value != "" }
	for name, values := range header {
		if usual.isCredentialHeader(name) && slices.ContainsFunc(values, isSet) {
			return "the header " + name
		}
	}
	if key := credentialKeyIn(host, uri, false); key != "" {
		return policy.InQueryKey + key
	}
	return ""
}
