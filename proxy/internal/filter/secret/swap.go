package secret

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/policy"
)

// credentialHeaders are in lower case, as foldName gives them.
var credentialHeaders = []string{
	"authorization", "x-api-key", "api-key", "x-goog-api-key", "private-token", "x-auth-token",
}

// A grant holds the secrets that one role may send to one host.
type grant struct {
	sources []*source
	headers []string // the credential headers there, folded
}

func (g *grant) add(s *source) {
	if slices.Contains(g.sources, s) {
		return
	}
	g.sources = append(g.sources, s)
	if s.Header != "" {
		g.headers = append(g.headers, foldName(s.Header))
	}
}

// isCredentialHeader also finds a name spelt with _ or ., which some servers read as -.
func (g *grant) isCredentialHeader(name string) bool {
	return slices.ContainsFunc(g.headers, func(folded string) bool { return foldsTo(name, folded) })
}

func foldName(name string) string {
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
}

func foldsTo(name, folded string) bool {
	if len(name) != len(folded) {
		return false
	}
	return strings.EqualFold(name, folded) || strings.ContainsAny(name, "_.") && foldName(name) == folded
}

// A login is the value of a credential header that holds a placeholder where a credential goes.
type login struct {
	scheme string  // with its space; "" if the placeholder is the whole value
	token  *source // nil in a Basic login that the client has encoded

	// In such a Basic login, the user, the password or both are placeholders.
	user, password *source
	otherHalf      string // It is what the client wrote in a half that is no placeholder.
}

// authScheme matches a scheme that is too short to be a credential of its own.
var authScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,15}$`)

// parse reads the value of a credential header. It fails unless the credential is a placeholder.
func (g *grant) parse(value string) (login, bool) {
	if s := g.sourceOf(value); s != nil {
		return login{token: s}, true
	}
	scheme, rest, _ := strings.Cut(value, " ")
	rest = strings.TrimLeft(rest, " ")
	// This covers a Basic login that is stored encoded, as npm's _auth is.
	if s := g.sourceOf(rest); s != nil {
		return login{token: s, scheme: scheme + " "}, authScheme.MatchString(scheme)
	}
	if !strings.EqualFold(scheme, "Basic") {
		return login{}, false
	}
	user, password, _ := strings.Cut(decodeLogin(rest), ":")
	l := login{scheme: scheme + " ", user: g.sourceOf(user), password: g.sourceOf(password)}
	if l.user == nil {
		l.otherHalf = user
	} else if l.password == nil {
		l.otherHalf = password
	}
	return l, l.user != nil || l.password != nil
}

func (g *grant) sourceOf(placeholder string) *source {
	for _, s := range g.sources {
		if s.hasPlaceholder(placeholder) {
			return s
		}
	}
	return nil
}

// decodeLogin returns as much of a Basic login as can be decoded.
func decodeLogin(encoded string) string {
	decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	return string(decoded)
}

func (l login) sources() []*source {
	all := []*source{l.token, l.user, l.password}
	return slices.DeleteFunc(all, func(s *source) bool { return s == nil })
}

// swapped returns the header's value for the origin. The client writes no part of a
// Basic login, since its half could be a credential of another account.
func (l login) swapped() string {
	switch {
	case l.token != nil:
		return l.scheme + l.token.value
	case l.password == nil:
		return l.scheme + credential.EncodeLogin(l.user.value, "")
	case l.user == nil:
		return l.scheme + credential.EncodeLogin(l.password.User, l.password.value)
	}
	return l.scheme + credential.EncodeLogin(l.user.value, l.password.value)
}

// swap puts the values in place of the placeholders, and returns the secrets' names.
// It refuses any other credential.
func (g *grant) swap(header http.Header) ([]string, error) {
	var used []string
	for name, values := range header {
		if !g.isCredentialHeader(name) {
			continue
		}
		if len(values) > 1 {
			return nil, foreignCredential("the header " + name + " is repeated")
		}
		if values[0] == "" {
			delete(header, name) // Clients send this when a variable is set but empty.
			continue
		}
		l, ok := g.parse(values[0])
		if !ok {
			detail := "the header " + name + " holds something other than " + g.placeholders()
			return nil, foreignCredential(detail)
		}
		for _, s := range l.sources() {
			if s.value == "" {
				return nil, s.missing()
			}
			used = append(used, s.Name)
		}
		header[name] = []string{l.swapped()}
	}
	return used, nil
}

func (g *grant) placeholders() string {
	var all []string
	for _, s := range g.sources {
		if s.value != "" {
			all = append(all, s.placeholder)
		}
	}
	if len(all) == 0 {
		return "a placeholder, and no secret of this host has a value"
	}
	return strings.Join(all, " or ")
}

// missing refuses a request that has the placeholder of a secret without a value.
func (s *source) missing() error {
	cure := "set that variable for fetchgate"
	if s.File != "" {
		cure = "its file is missing, empty or unusable"
	}
	return &policy.Refusal{
		Reason: policy.SecretMissing,
		Detail: "the proxy has no value for " + s.placeholder + "; " + cure,
		Lack:   policy.Lack{Secret: s.Name},
	}
}

func foreignCredential(detail string) error {
	return &policy.Refusal{Reason: policy.ForeignCredential, Detail: detail}
}
