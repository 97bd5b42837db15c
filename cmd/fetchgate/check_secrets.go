package main

import (
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
)

const (
	headersLeftOut = "credentials in headers, which only the proxy judges"
	secretsLeftOut = "the secrets' values were not read, and tests leave out " +
		"credentials and placeholders, which the proxy judges"
)

func hasSecrets(p *policy.Policy) bool {
	has := func(role string) bool { return len(p.Secrets(role)) > 0 }
	return slices.ContainsFunc(append(p.Roles(), ""), has)
}

// judgeCredentials judges the URL of a request that the entries allow. It also
// returns the secret that has leaked, if any.
func judgeCredentials(p *policy.Policy, result policy.Verdict, url string) (string, error) {
	inspected := result.Admitted.Masked() || len(result.Resolved) > 0 && result.Pinned.Inspected()
	if !inspected {
		return "", nil
	}
	sent, _, _ := strings.Cut(url, "#")
	return proxy.ScreenURL(p, result.Admitted, sent)
}
