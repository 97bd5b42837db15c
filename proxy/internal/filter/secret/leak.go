package secret

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// Screen raises the alarm if a request has a placeholder where it would not be
// swapped. A placeholder is no secret, but whoever sends it there takes it for one.
func (f *Filter) Screen(request *flow.Flow, r *http.Request) error {
	set := f.inForce.Load()
	if len(set.names) == 0 {
		return nil
	}
	set.mu.RLock()
	name, where := set.names.findLeak(set.grantFor(request), r)
	set.mu.RUnlock()
	if name == "" {
		return nil
	}
	request.SetSecret(name)
	refusal := secretLeak(name, where)
	usual := grant{headers: credentialHeaders}
	if header, isInHeader := strings.CutPrefix(where, inHeader); isInHeader && usual.isCredentialHeader(header) {
		refusal.Lack.Secret = name
	}
	return refusal
}

// JudgeURL returns the refusal that a URL on an inspected host earns whatever the request's
// headers are, or nil. It also names the secret that has leaked, if any. It reads no value.
func JudgeURL(
	p *policy.Policy, admitted policy.Admitted, request policy.Request, url string,
) (leaked string, err error) {
	g := &grant{}
	for _, s := range p.Secrets(admitted.Role()) {
		if slices.Contains(s.Hosts, admitted.Target().Host()) {
			g.add(&source{Secret: s, placeholder: credential.Placeholder(s)})
		}
	}
	if !admitted.NeedsLink() {
		url = g.unswappedURI(url)
	}
	if name := namesIn(p).findIn(url); name != "" {
		return name, secretLeak(name, inURL)
	}
	if admitted.RefusesCredentials() {
		request.Credential = findCredential(admitted.Target().Host(), url, nil)
		_, err := admitted.Permit(request)
		return "", err
	}
	if !admitted.HasOwnSecret() {
		return "", nil
	}
	return "", g.checkQuery(admitted.Target().Host(), url, true)
}

// These say where a placeholder was found.
const (
	inURL    = "the URL"
	inHeader = "the header " // The header's name follows.
)

func secretLeak(name, where string) *policy.Refusal {
	return &policy.Refusal{Reason: policy.SecretLeak, Detail: "the placeholder of " + name + " is in " + where}
}

// secretNames are those of every secret in a policy, the longest first.
type secretNames []string

func namesIn(p *policy.Policy) secretNames {
	var names secretNames
	for _, s := range p.AllSecrets() {
		names = append(names, s.Name)
	}
	// A leak of GH_TOKEN must not be reported as one of GH.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(names)
}

// findLeak returns the name of a secret whose placeholder is where it would not be swapped. g may be nil.
func (names secretNames) findLeak(g *grant, r *http.Request) (name, where string) {
	for _, text := range []string{g.unswappedURI(r.RequestURI), r.Host, r.Method} {
		if name := names.findIn(text); name != "" {
			return name, inURL
		}
	}
	for header, values := range r.Header {
		if name := names.findIn(header); name != "" {
			return name, "the name of a header"
		}
		if header == "Proxy-Authorization" {
			continue
		}
		for _, value := range values {
			if name := names.findInHeaderValue(g.unswapped(header, value)); name != "" {
				return name, inHeader + safetext.Cut(header, 64)
			}
		}
	}
	return "", ""
}

// unswapped returns the part of a header's value in which no placeholder is swapped.
// g may be nil.
func (g *grant) unswapped(header, value string) string {
	if g == nil || !g.isCredentialHeader(header) {
		return value
	}
	if l, ok := g.parse(value); ok {
		return l.otherHalf
	}
	return value
}

func (names secretNames) findInHeaderValue(value string) string {
	const basic = "Basic "
	if len(value) > len(basic) && strings.EqualFold(value[:len(basic)], basic) {
		if name := names.findIn(decodeLogin(strings.TrimSpace(value[len(basic):]))); name != "" {
			return name
		}
	}
	return names.findIn(value)
}

// maxDecodings is how many layers of percent-encoding are looked through.
const maxDecodings = 3

// findIn returns the secret whose placeholder text holds, in any letter case, or "".
func (names secretNames) findIn(text string) string {
	if len(text) <= len(credential.PlaceholderMark) {
		return ""
	}
	for range maxDecodings {
		plain := percents.unescape([]byte(text))
		if plain.text == nil {
			break
		}
		text = string(plain.text)
	}
	// Most text lacks the mark, and is passed over without a copy in lower case.
	if !containsPlaceholderMark(text) {
		return ""
	}
	text = strings.ToLower(text)
	for _, name := range names {
		if strings.Contains(text, strings.ToLower(credential.PlaceholderMark+name)) {
			return name
		}
	}
	return ""
}

func containsPlaceholderMark(text string) bool {
	const mark = credential.PlaceholderMark
	for i := 0; i+len(mark) <= len(text); i++ {
		startsAlike := text[i] == 'f' || text[i] == 'F'
		if startsAlike && strings.EqualFold(text[i:i+len(mark)], mark) {
			return true
		}
	}
	return false
}
