package run

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestSummaryListsWhatStoppedARequest(t *testing.T) {
	for _, c := range []struct {
		reason, method, want string
		denied               bool
	}{
		{reason: "connect_failed", method: "GET", want: "1 x error connect_failed a.test"},
		{reason: "internal_error", method: "GET", want: "1 x error internal_error a.test"},
		{reason: "client_tls_failed", want: "1 x error client_tls_failed a.test\n  have the client trust"},
		{reason: "invalid_target", method: "PUT", want: "1 x cut invalid_target a.test"},
		{reason: "idle", method: "GET", want: "1 x cut idle a.test"},
		{reason: "revoked", want: "1 x cut revoked a.test"},
		{reason: "limit_exceeded", want: "1 x cut limit_exceeded a.test", denied: true},
		{reason: "idle"},
		{reason: "client_closed", method: "GET"},
		{reason: "shutdown", method: "GET"},
		{method: "GET"},
	} {
		seen, err := newSummarizer(&policy.Policy{}, "")
		assert.Must(t, err)
		seen.add(&audit.Record{Event: audit.Close, Host: "a.test", Reason: policy.Reason(c.reason), Method: c.method})
		got := strings.Join(seen.lines(), "\n")
		assert.Contains(t, c.reason, got, c.want)
		assert.Equal(t, c.reason+" is listed", got != "", c.want != "")
		assert.Equal(t, c.reason+" is a refusal", seen.sawRefusal(), c.denied)
	}
}
