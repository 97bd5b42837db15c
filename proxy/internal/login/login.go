// Package login settles which role a client has.
package login

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/policy"
)

// ErrMissing refuses a request that has no login.
var ErrMissing = required("there is no Basic login")

// A digest stands for a token, so that comparing takes the same time whatever its length.
type digest = [sha256.Size]byte

// An Identity is a role, and the token with which the client proved it, if any.
type Identity struct {
	Role   string
	token  digest
	client netip.Addr // stands in for a token while there are no roles
}

// Logins are the ways into a proxy under one policy. Only their token files change.
type Logins struct {
	everyone Identity              // of the clients that have not logged in
	audience audience              // counts only if no login is required
	tokens   map[string]digest     // by role
	files    map[string]*tokenFile // by role
	reported map[digest]error      // the shared tokens that Refresh has told of
	required bool                  // Clients must log in, even if no role has a token.
}

// Fixed gives every client the same role, with no login.
func Fixed(role string) Logins { return Logins{everyone: Identity{Role: role}} }

// An UnsetError says that a role's variable holds no token.
type UnsetError struct{ Role, Variable string }

func (e UnsetError) Error() string {
	return fmt.Sprintf("role %s has no token: %s is unset or empty", e.Role, e.Variable)
}

// Read reads the tokens of p's roles, and goes on following the files that earlier has
// open. A role whose tokens are missing is shut out, and has an error in shutOut.
func Read(p *policy.Policy, earlier Logins) (logins Logins, shutOut []error) {
	logins = Logins{
		audience: audienceOf(p),
		tokens:   map[string]digest{},
		files:    map[string]*tokenFile{},
		reported: map[digest]error{},
	}
	for _, role := range p.Roles() {
		logins.required = true
		var err error
		if path := p.TokenFile(role); path != "" {
			err = logins.addFile(role, path, earlier.files[role])
		} else if variable := p.TokenEnv(role); variable != "" {
			err = logins.addVariable(role, variable)
		}
		if err != nil {
			shutOut = append(shutOut, err)
		}
	}
	return logins, shutOut
}

func (l Logins) addVariable(role, variable string) error {
	// Secrets that are made from files end in a newline.
	token := strings.TrimSpace(os.Getenv(variable))
	if token == "" {
		return UnsetError{Role: role, Variable: variable}
	}
	l.tokens[role] = sha256.Sum256([]byte(token))
	return nil
}

func (l Logins) addFile(role, path string, earlier *tokenFile) error {
	if earlier != nil && earlier.path == path {
		l.files[role] = earlier
		return nil
	}
	var err error
	l.files[role], err = newTokenFile(role, path)
	return err
}

// Refresh brings the tokens into step with their files. Its calls must not overlap.
func (l Logins) Refresh(when file.When) (news News) {
	for _, tokens := range l.files {
		tokens.refresh(when, &news)
	}
	l.noteShared(&news)
	return news
}

// Required reports whether a client at this address is refused unless it logs in.
func (l Logins) Required(client netip.Addr) bool {
	return l.required || l.audience.admit(client) != nil
}

// Roles returns the roles that a client can have, now or once a file has a token, sorted.
func (l Logins) Roles() []string {
	if !l.required {
		return []string{l.everyone.Role}
	}
	roles := slices.AppendSeq(slices.Collect(maps.Keys(l.tokens)), maps.Keys(l.files))
	slices.Sort(roles)
	return roles
}

// Anonymous returns the identity of a client that has not logged in.
func (l Logins) Anonymous() Identity { return l.everyone }

// Check returns the identity that a request's header proves. A refusal never
// repeats the name from the client, since that may be a token in the wrong place.
func (l Logins) Check(header http.Header, client netip.Addr) (Identity, error) {
	if !l.required {
		return Identity{Role: l.everyone.Role, client: client}, l.audience.admit(client)
	}
	role, token, ok := basicLogin(header.Get("Proxy-Authorization"))
	if !ok {
		return Identity{}, ErrMissing
	}
	identity := Identity{Role: role, token: sha256.Sum256([]byte(token)), client: client}
	if !l.accepts(identity) {
		return Identity{}, required("the role or its token is wrong")
	}
	if l.isShared(identity) {
		return Identity{}, required("another role has the same token")
	}
	return identity, nil
}

// Recheck refuses an identity from an earlier policy whose login would now fail.
func (l Logins) Recheck(identity Identity) error {
	if !l.required {
		return l.audience.admit(identity.client)
	}
	if !l.accepts(identity) || l.isShared(identity) {
		return required("the login is no longer valid")
	}
	return nil
}

func (l Logins) accepts(identity Identity) bool {
	if tokens := l.files[identity.Role]; tokens != nil {
		return tokens.accepts(identity.token)
	}
	want, known := l.tokens[identity.Role]
	return subtle.ConstantTimeCompare(identity.token[:], want[:]) == 1 && known
}

// basicLogin parses with net/http, which reads only Authorization, and only one space.
func basicLogin(value string) (role, token string, ok bool) {
	value = strings.Join(strings.Fields(value), " ")
	request := http.Request{Header: http.Header{"Authorization": {value}}}
	return request.BasicAuth()
}

func required(detail string) error {
	return &policy.Refusal{Reason: policy.AuthRequired, Detail: detail}
}
