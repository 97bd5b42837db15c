package secret

import (
	"net/http"
	"strings"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

// Screen raises the alarm if a request has a placeholder where it would not be
// swapped. A placeholder is no secret, but whoever sends it there takes it for one.
func (f *Filter) Screen(request *flow.Flow, r *http.Request) error {
	set := f.set.Load()
	if len(set.names) == 0 {
		return nil
	}
	name, where := set.findLeak(set.guardOf(request), r)
	if name == "" {
		return nil
	}
	request.SetSecret(name)
	detail := "the placeholder of " + name + " is in " + where
	return &policy.Refusal{Reason: policy.SecretLeak, Detail: detail}
}

// findLeak returns the name of a secret whose placeholder is out of place. g may be nil.
func (s *set) findLeak(g *guard, r *http.Request) (name, where string) {
	for _, text := range []string{r.RequestURI, r.Host, r.Method} {
		if name := s.nameIn(text); name != "" {
			return name, "the URL"
		}
	}
	for header, values := range r.Header {
		if name := s.nameIn(header); name != "" {
			return name, "the name of a header"
		}
		for _, value := range values {
			if header == "Proxy-Authorization" {
				continue
			}
			if name := s.nameInValue(g.unswapped(header, value)); name != "" {
				return name, "the header " + safetext.Cut(header, 64)
			}
		}
	}
	return "", ""
}

// unswapped returns the part of a header's value in which no placeholder is swapped.
// g may be nil.
func (g *guard) unswapped(header, value string) string {
	if g == nil || !g.isCredentialHeader(header) {
		return value
	}
	if c, inPlace := g.parse(value); inPlace {
		return c.otherHalf
	}
	return value
}

func (s *set) nameInValue(value string) string {
	const basic = "Basic "
	if len(value) > len(basic) && strings.EqualFold(value[:len(basic)], basic) {
		if name := s.nameIn(decodeLogin(strings.TrimSpace(value[len(basic):]))); name != "" {
			return name
		}
	}
	return s.nameIn(value)
}

// maxDecodings is how many layers of percent-encoding are looked through.
const maxDecodings = 3

// nameIn returns the secret whose placeholder text holds, in any letter case, or "".
func (s *set) nameIn(text string) string {
	if len(text) <= len(credential.PlaceholderPrefix) {
		return ""
	}
	for range maxDecodings {
		plain := percents.unescape([]byte(text))
		if plain.text == nil {
			break
		}
		text = string(plain.text)
	}
	// Most text lacks the prefix, and is passed over without a copy in lower case.
	if !hasPrefixSomewhere(text) {
		return ""
	}
	text = strings.ToLower(text)
	for _, name := range s.names {
		if strings.Contains(text, strings.ToLower(credential.Placeholder(name))) {
			return name
		}
	}
	return ""
}

func hasPrefixSomewhere(text string) bool {
	for i := 0; i+len(credential.PlaceholderPrefix) <= len(text); i++ {
		startsAlike := text[i] == 'f' || text[i] == 'F'
		if startsAlike && strings.EqualFold(text[i:i+len(credential.PlaceholderPrefix)], credential.PlaceholderPrefix) {
			return true
		}
	}
	return false
}

// JudgeURL gives the refusal that a URL on an inspected host earns whatever the request's
// headers are, or nil. It reads no value.
func JudgeURL(p *policy.Policy, admitted policy.Admitted, url string) (name string, err error) {
	known := set{names: namesIn(p)}
	if name = known.nameIn(url); name != "" {
		detail := "the placeholder of " + name + " is in the URL"
		return name, &policy.Refusal{Reason: policy.SecretLeak, Detail: detail}
	}
	if !admitted.Guarded() {
		return "", nil
	}
	return "", checkQuery(admitted.Target().Host(), url, true)
}
