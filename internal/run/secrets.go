package run

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
)

// minSecretBytes is the length of the shortest value that is searched for.
const minSecretBytes = credential.MinValueBytes

// Secrets are the values that a run keeps from its command.
type Secrets struct {
	own    []heldSecret // of the command's role, the longest value first
	others []heldSecret // every further value that the policy's secrets have here
}

type heldSecret struct {
	policy.Secret
	value string // "" if an own secret has none
}

// readSecrets reads the secrets of every role, and refuses those that the command could find.
func (o Options) readSecrets() (Secrets, error) {
	p := o.Proxy.Policy
	var held Secrets
	for _, s := range p.Secrets(o.Role) {
		if s.File != "" && !o.Confine {
			return Secrets{}, errSecretFile(s)
		}
		value, err := credential.Read(s)
		if err != nil {
			return Secrets{}, err
		}
		held.own = append(held.own, heldSecret{Secret: s, value: value})
	}
	// One value may be a part of another, whose rest must not be left behind.
	slices.SortStableFunc(held.own, func(a, b heldSecret) int { return len(b.value) - len(a.value) })

	// Roles may give one name different values, so it is the values that are told apart.
	known := map[string]bool{}
	for _, s := range held.own {
		known[s.value] = true
	}
	type source struct{ name, file string }
	read := map[source]bool{} // Many roles may share a secret.
	for _, s := range p.AllSecrets() {
		if read[source{s.Name, s.File}] {
			continue
		}
		read[source{s.Name, s.File}] = true
		if s.File != "" && !o.Confine && mayExist(s.File) {
			return Secrets{}, errSecretFile(s)
		}
		for _, value := range valuesOf(s) {
			if !known[value] {
				known[value] = true
				held.others = append(held.others, heldSecret{Secret: s, value: value})
			}
		}
	}
	if o.Sandbox.NoIsolate && held.inUse() {
		return Secrets{}, errSecretsUnconfined
	}
	return held, nil
}

var errSecretsUnconfined = hint.New("--no-isolate cannot be used with secrets, "+
	"since the command could read them from fetchgate's process",
	"leave out --no-isolate, or keep the secrets in a \"fetchgate serve\" that another user runs")

// valuesOf returns what a secret's variable and its file hold, even if the proxy would
// reject it. The variable counts beside a file, since its name says that it is a credential.
func valuesOf(s policy.Secret) []string {
	inVariable, _ := credential.ReadUnchecked(policy.Secret{Name: s.Name})
	s.File = throughLinks(s.File)
	inSource, _ := credential.ReadUnchecked(s) // Another role's file may be closed to this user.
	tooShort := func(value string) bool { return len(value) < minSecretBytes }
	return slices.DeleteFunc([]string{inVariable, inSource}, tooShort)
}

// throughLinks returns a path to the same file that has no untrusted link. Such a link must
// not hide a value from the search for copies, which passes nothing on.
func throughLinks(path string) string {
	if resolved, err := safepath.Resolve(path); err == nil && resolved.Planted() != nil {
		return resolved.Real
	}
	return path
}

func errSecretFile(s policy.Secret) error {
	return hint.Add(fmt.Errorf("%s has a file, which the command could read", credential.Describe(s)),
		"leave out --confine=false and --no-isolate, so that it is hidden")
}

func mayExist(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// inUse reports whether the role has a secret, or another role's has a value here.
func (h Secrets) inUse() bool { return len(h.own) > 0 || len(h.others) > 0 }

func (h Secrets) isOwn(name string) bool {
	return slices.ContainsFunc(h.own, func(s heldSecret) bool { return s.Name == name })
}

// findIn returns the secrets whose values text holds, each by its name.
func (h Secrets) findIn(text string) []privateValue {
	var values []privateValue
	for _, s := range slices.Concat(h.own, h.others) {
		values = append(values, privateValue{value: s.value, what: credential.Describe(s.Secret)})
	}
	return findCopies(text, values)
}

// privateValues returns the values of secrets, which a message calls what.
func privateValues(secrets []heldSecret, what string) []privateValue {
	var values []privateValue
	for _, s := range secrets {
		values = append(values, privateValue{value: s.value, what: what})
	}
	return values
}

// withPlaceholders returns text with placeholders for the role's own secrets.
func (h Secrets) withPlaceholders(text string) string {
	for _, s := range h.own {
		text = s.replaceIn(text)
	}
	return text
}

// base64Word matches what could be a Basic login.
var base64Word = regexp.MustCompile(`[A-Za-z0-9+/]{11,}={0,2}`)

// replaceIn puts the placeholder wherever text has the value: plain, escaped as in a
// URL, or in a Basic login under any name.
func (s heldSecret) replaceIn(text string) string {
	if s.value == "" {
		return text
	}
	placeholder := credential.Placeholder(s.Secret)
	text = base64Word.ReplaceAllStringFunc(text, func(word string) string {
		login, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(word, "="))
		if err != nil || !strings.Contains(string(login), s.value) {
			return word
		}
		replaced := strings.ReplaceAll(string(login), s.value, placeholder)
		return base64.StdEncoding.EncodeToString([]byte(replaced))
	})

	pairs := []string{
		url.QueryEscape(s.value), placeholder,
		url.PathEscape(s.value), placeholder,
		url.User(s.value).String(), placeholder,
	}
	// These also find a login that has other letters directly before it.
	replacements := credential.Forms(s.Secret, placeholder)
	for i, form := range credential.Forms(s.Secret, s.value) {
		pairs = append(pairs, form, replacements[i])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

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
