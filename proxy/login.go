package proxy

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/fetchgate/fetchgate/policy"
)

// A digest stands for a token, so that comparing takes the same time whatever its length.
type digest = [sha256.Size]byte

// login settles the flow's role. A name from a client is never recorded, since
// it may be a token in the wrong place.
func (f *flow) login(r *http.Request) error {
	if len(f.rules.tokens) == 0 {
		return nil
	}
	scheme, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	pair, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return &policy.Refusal{Reason: policy.AuthRequired, Detail: "there is no Basic login"}
	}
	role, token, _ := strings.Cut(string(pair), ":")
	want, known := f.rules.tokens[role]
	if got := sha256.Sum256([]byte(token)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !known {
		return &policy.Refusal{Reason: policy.AuthRequired, Detail: "the role or its token is wrong"}
	}
	f.rec.Role = role
	return nil
}
