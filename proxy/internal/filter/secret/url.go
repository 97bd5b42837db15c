package secret

import "github.com/fetchgate/fetchgate/policy"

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
