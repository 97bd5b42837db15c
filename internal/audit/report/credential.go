package report

import (
	"slices"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// credentialReasons are the refusals that guard secrets, gravest first.
var credentialReasons = []policy.Reason{policy.SecretLeak, policy.ForeignCredential}

// maxDetailBytes bounds the detail that a group keeps.
const maxDetailBytes = 512

// credentialHints say what to do, since git and WebFetch hide the body of a refusal.
var credentialHints = map[policy.Reason]string{
	policy.SecretLeak: "A placeholder was sent where it is not swapped, and the value stayed " +
		"at the proxy. If the command was meant to do that, add the host or the header to " +
		"the secret. Otherwise the command may have been hijacked.",
	policy.ForeignCredential: "A secret's host takes only its placeholder, and only if the " +
		"secret has a value. Set the secret's variable, and remove any other login that the " +
		"client has, such as a token in git's configuration or in .npmrc.",
}

func isAboutCredentials(reason policy.Reason) bool {
	return slices.Contains(credentialReasons, reason)
}

// secretOf returns the secret by which a record is grouped, or "".
func secretOf(rec *audit.Record) string {
	if !isAboutCredentials(rec.Reason) {
		return ""
	}
	return clip(rec.Secret, maxWordBytes)
}

// sawCredentialRefusal reports whether any record has one of credentialReasons.
func (s *Summary) sawCredentialRefusal() bool {
	return slices.ContainsFunc(credentialReasons, func(r policy.Reason) bool { return s.groups[r] != nil })
}
