package audit

import (
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const secretPolicy = "version: 1\nallow: [api.test, {host: web.test, inspect: true}, {host: plain.test, inspect: false}]\n" +
	"secrets: {KEY: api.test}\n"

func credentialLog() string {
	const request = `"method":"GET","port":443,"path":"/",`
	const deny = request + `"decision":"deny",`
	return logLine(1, "a", "request", deny+`"reason":"not_allowlisted","host":"x.test"`) +
		logLine(2, "b", "request", deny+`"reason":"metadata","host":"m.test"`) +
		logLine(3, "c", "request", deny+`"reason":"foreign_credential","host":"api.test"`) +
		logLine(4, "d", "request", deny+`"reason":"secret_leak","host":"web.test","secret":"KEY"`) +
		logLine(5, "e", "request", request+`"decision":"allow","host":"api.test","secret":"KEY"`)
}

func TestCredentialRefusalsComeFirst(t *testing.T) {
	inPage := []string{"Attempts on secrets", "secret_leak", "KEY", "foreign_credential", "m.test", "Denied"}
	for format, order := range map[string][]string{
		"table":    inPage,
		"markdown": inPage,
		"json":     {"secret_leak", `"secret":"KEY"`, "foreign_credential", "m.test", "x.test"},
	} {
		rest := auditOf(t, credentialLog(), 0, "--format", format).Stdout
		for _, text := range order {
			assert.Contains(t, format, rest, text)
			_, rest, _ = strings.Cut(rest, text)
		}
	}
}

func TestCredentialRefusalsAreExplained(t *testing.T) {
	log := credentialLog()
	auditOf(t, log, 1, "--fail-on", "secret_leak")
	auditOf(t, log, 1, "--fail-on", "foreign_credential")
	auditOf(t, log, 0, "--fail-on", "secret_leak", "--host", "api.test")
	assert.Contains(t, "leak", auditOf(t, log, 0, "--id", "d").Stdout, "where it is not swapped")
	assert.Contains(t, "swap", squeezed(auditOf(t, log, 0, "--id", "e").Stdout), "secret KEY")

	replay := auditOf(t, log, 0, "--replay", rig.WriteFile(t, "p.yml", secretPolicy))
	assert.Contains(t, "replay", replay.Stdout, "left out of 3 decisions")
}

func TestCheckJudgesWhatAURLShows(t *testing.T) {
	check := []string{"check", "--policy", rig.WriteFile(t, "p.yml", secretPolicy), "--dns", "127.0.0.1:9"}
	assert.Contains(t, "tests", rig.Fetchgate(t, check...).Stdout, "tests leave out credentials")
	for _, host := range []string{"api.test", "web.test", "plain.test"} {
		check = append(check, "--resolve", host+"=93.184.216.34")
	}
	for url, want := range map[string]string{
		"https://api.test/":                            "only the proxy judges",
		"https://api.test/?api_key=1":                  "deny foreign_credential",
		"https://web.test/?api_key=1":                  "allow ",
		"https://web.test/fetchgate-placeholder-KEY":   "deny secret_leak",
		"https://plain.test/fetchgate-placeholder-KEY": "allow ",
	} {
		assert.Contains(t, url, rig.Fetchgate(t, append(check, url)...).Stdout, want)
	}
}
