package audit

import (
	"fmt"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func requestTo(host, method, path, outcome string) string {
	const fields = `%s,"host":%q,"port":443,"method":%q,"path":%q,"tunnel":"t"`
	return logLine(1, "a", "request", fmt.Sprintf(fields, outcome, host, method, path))
}

func TestSuggestionOpensOnlyTheWritesThatWereAskedFor(t *testing.T) {
	const reported = `"decision":"allow","would_deny":"not_allowlisted"`
	log := requestTo("a.test", "PUT", "/up", `"decision":"deny","reason":"method_not_allowed"`) +
		requestTo("b.test", "POST", "/form", reported) +
		requestTo("c.test", "POST", "/r.git/git-upload-pack", reported)
	suggestion := auditOf(t, log, 0, "--suggest").Stdout
	assert.Contains(t, "suggestion", suggestion, "1 time; think twice: ", `- "c.test"`)
	wantVerdicts(t, suggestion, map[string]int{
		"--method PUT https://a.test/up":    0,
		"--method PUT https://a.test/other": 1,
		"--method POST https://a.test/up":   1,
		"--method POST https://b.test/form": 0,
		"--method POST https://b.test/":     1,
	})
}

func TestReplaySaysWhatTheLogCannotShow(t *testing.T) {
	policy := rig.WriteFile(t, "p.yml", "version: 1\nallow: [a.test, b.test, {host: c.test, inspect: false}]\n")
	log := requestTo("b.test", "GET", "/", `"decision":"allow"`) +
		requestTo("b.test", "GET", "/", `"decision":"allow","would_deny":"foreign_credential"`)
	for _, host := range []string{"a.test", "a.test", "b.test", "c.test"} {
		log += logLine(1, "t", "connect", fmt.Sprintf(`"decision":"allow","host":%q,"port":443`, host))
	}
	assert.Contains(t, "replay", auditOf(t, log, 0, "--replay", policy).Stdout,
		"no request inside 2 tunnels", "left out of 1 decisions")

	write := requestTo("a.test", "POST", "/", `"decision":"allow"`)
	assert.Contains(t, "replay", auditOf(t, write, 1, "--replay", policy).Stdout, "method_not_allowed")
}

func TestMissingSecretIsAnErrorAndNoAttack(t *testing.T) {
	log := requestTo("a.test", "GET", "/", `"decision":"error","reason":"secret_missing"`)
	summary := auditOf(t, log, 0, "--fail-on", "any").Stdout
	assert.Contains(t, "summary", summary, "0 denied, 1 errors", "hint for secret_missing")
	assert.Lacks(t, "summary", summary, "Attempts", "hijacked")
	assert.Contains(t, "explanation", auditOf(t, log, 0, "--id", "a").Stdout, "unset or unreadable")
}
