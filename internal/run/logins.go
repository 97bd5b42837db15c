package run

import (
	"net/url"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
)

// minTokenBytes keeps a short token from matching other variables by chance.
const minTokenBytes = 12

// tokens returns every role's tokens, with which the command could take another role
// at a shared proxy.
func (spec EnvSpec) tokens() []privateValue {
	var all []privateValue
	for _, role := range spec.Policy.Roles() {
		tokens := []string{strings.TrimSpace(spec.Inherited[spec.Policy.TokenEnv(role)])}
		if path := spec.Policy.TokenFile(role); path != "" {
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

// A ParentLogin is the login for a parent proxy. Its zero value stands for none.
type ParentLogin struct{ User *url.Userinfo }

// IsIn reports whether text holds a copy of the login.
func (l ParentLogin) IsIn(text string) bool {
	_, found := findCopy(text, l.credentials())
	return found
}

// credentials has a short password only with its user's name, since alone it could
// match by chance.
func (l ParentLogin) credentials() []privateValue {
	if l.User == nil {
		return nil
	}
	const what = "the parent proxy's login"
	password, hasPassword := l.User.Password()
	whole := l.User.Username()
	if hasPassword {
		whole += ":" + password
	}
	all := []privateValue{{value: "//" + whole + "@", what: what}}
	for _, part := range []string{password, l.User.Username() + ":" + password} {
		if len(part) >= minSecretBytes {
			all = append(all, privateValue{value: part, what: what})
		}
	}
	return all
}

func (o Options) parentLogin() ParentLogin {
	if o.Proxy.Upstream == nil {
		return ParentLogin{}
	}
	return ParentLogin{User: o.Proxy.Upstream.User}
}
