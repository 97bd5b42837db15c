package run

import (
	"net/url"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/policy"
)

// minTokenBytes keeps a short token from matching other variables by chance.
const minTokenBytes = 12

// roleTokens returns every role's tokens, with which the command could take another role
// at a shared proxy.
func roleTokens(p *policy.Policy, inherited Env) []privateValue {
	var all []privateValue
	for _, role := range p.Roles() {
		tokens := []string{strings.TrimSpace(inherited[p.TokenEnv(role)])}
		if path := p.TokenFile(role); path != "" {
			// A run logs nobody in, so it does not need the file.
			tokens, _ = credential.ReadTokens(throughLinks(path))
		}
		for _, token := range tokens {
			if len(token) >= minTokenBytes {
				all = append(all, privateValue{value: token, what: "the token of " + role})
			}
		}
	}
	return all
}

// parentLogin returns the forms of a parent proxy's login, if there is one. A short password
// counts only with its user's name, since alone it could match by chance.
func parentLogin(parent *url.URL) []privateValue {
	if parent == nil || parent.User == nil {
		return nil
	}
	const what = "the parent proxy's login"
	password, hasPassword := parent.User.Password()
	whole := parent.User.Username()
	if hasPassword {
		whole += ":" + password
	}
	all := []privateValue{{value: "//" + whole + "@", what: what}}
	for _, part := range []string{password, parent.User.Username() + ":" + password} {
		if len(part) >= minSecretBytes {
			all = append(all, privateValue{value: part, what: what})
		}
	}
	return all
}
