package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const twoHosts = "allow: [a.example, b.example]\n"

// hostsOfSecrets returns text like "A@a.example B@a.example,b.example".
func hostsOfSecrets(p *policy.Policy, role string) string {
	var all []string
	for _, s := range p.Secrets(role) {
		all = append(all, s.Name+"@"+strings.Join(s.Hosts, ","))
	}
	return strings.Join(all, " ")
}

func TestFormsOfASecret(t *testing.T) {
	for text, want := range map[string]string{
		"a.example":                               "[a.example]|||x-access-token",
		"A.Example.":                              "[a.example]|||x-access-token",
		"[a.example, b.example]":                  "[a.example b.example]|||x-access-token",
		"{hosts: a.example}":                      "[a.example]|||x-access-token",
		"{Hosts: [b.example], USER: oauth2}":      "[b.example]|||oauth2",
		"{hosts: a.example, file: ./keys/a}":      "[a.example]|keys/a||x-access-token",
		"{hosts: a.example, header: x-vault-key}": "[a.example]||X-Vault-Key|x-access-token",
	} {
		s := load(t, twoHosts+"secrets:\r\n  KEY: "+text+"\r\n").Secrets("")[0]
		assert.Equal(t, text, fmt.Sprintf("%v|%s|%s|%s", s.Hosts, s.File, s.Header, s.User), want)
		assert.Equal(t, "name and place", s.Name+" "+s.Position, "KEY p.yml:4")
	}
}

func TestRolesInheritAndReplaceSecrets(t *testing.T) {
	p := load(t, twoHosts+`secrets: {A: a.example}
roles:
  inherits:
  adds: {secrets: {B: b.example}}
  replaces: {secrets: {A: b.example}}`)
	for role, want := range map[string]string{
		"":         "A@a.example",
		"inherits": "A@a.example",
		"adds":     "B@b.example A@a.example",
		"replaces": "A@b.example",
	} {
		assert.Equal(t, "secrets of "+role, hostsOfSecrets(p, role), want)
		admitted, err := admit(p, role, "https://a.example/")
		assert.Must(t, err)
		pinned, err := admitted.Pin(addrs(public))
		assert.Must(t, err)
		assert.Equal(t, "guarded for "+role, admitted.HasOwnSecret(), role != "replaces")
		assert.Equal(t, "inspected for "+role, pinned.Inspected(), true)
	}
	p.Secrets("")[0].Hosts[0] = "changed.example"
	assert.Equal(t, "after a caller's change", hostsOfSecrets(p, ""), "A@a.example")
}

func TestHostOfAnotherRolesSecretIsReadButNotGuarded(t *testing.T) {
	p := load(t, `roles:
  holds: {allow: [a.example], secrets: {KEY: a.example}}
  r: {allow: [{host: '*', inspect: false}]}
  apart: {allow: [{host: b.example, inspect: false}]}`)
	assert.Equal(t, "hosts of a role that reaches it", fmt.Sprint(p.InspectedHosts("r")), "[a.example]")
	assert.Equal(t, "hosts of a role that does not", fmt.Sprint(p.InspectedHosts("apart")), "[]")
	admitted, err := admit(p, "r", "https://a.example/")
	assert.Must(t, err)
	assert.Equal(t, "masked", admitted.HasAnySecret(), true)
	assert.Equal(t, "guarded", admitted.HasOwnSecret(), false)
	assert.Equal(t, "an upgrade", permit(p, "r", "GET / Upgrade"), "method_not_allowed")
}

func TestSecretFlagsJoinThoseOfThePolicy(t *testing.T) {
	load(t, twoHosts+"secrets: {A: a.example}\nroles: {r: {secrets: {B: b.example}}}")
	flags := []string{"A@b.example", "C@a.example, b.example"}
	p, err := policy.Load(policy.Config{File: "p.yml", Secrets: flags})
	assert.Must(t, err)
	const shared = "A@a.example,b.example C@a.example,b.example"
	assert.Equal(t, "top level", hostsOfSecrets(p, ""), shared)
	assert.Equal(t, "role", hostsOfSecrets(p, "r"), "B@b.example "+shared)
}

// pastedValues have the shapes of real keys. Each holds pastedMark.
var pastedValues = []string{
	"ghp_q7zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jk0Pq2Rt4Y",
	"sk-ant-api03-q7zk2Lw9Xc4Vb8Nm1As5",
	"q7zk2b8a1c5d3e6f0a2b4c9d7e1f3a5b",
	"hvs.q7zk2Lw9Xc4Vb8Nm1As5",
	"q7zk2Lw9/Xc4+Vb8Nm1A==",
	"*q7zk2Lw9Xc4Vb8Nm",
	"!q7zk2Lw9Xc4Vb8Nm",
	"@q7zk2Lw9Xc4Vb8Nm",
}

const pastedMark = "q7zk2"

func TestMistakesInSecretsNeverShowAValue(t *testing.T) {
	for _, mistake := range []string{
		"VALUE", "[VALUE]", "[{KEY: VALUE}]", "{VALUE: }", "{KEY=VALUE: a.example}",
		"{$VALUE: a.example}", "{VALUE: a.example, VALUE: a.example}",
		"{KEY: VALUE}", "{KEY: [a.example, VALUE]}", "{KEY: [[VALUE]]}", "{KEY: VALUE@a.example}",
		"{KEY: 'https://me:VALUE@a.example/'}", "{KEY: {hosts: VALUE}}", "{KEY: {file: VALUE}}",
		"{KEY: {hosts: a.example, value: VALUE}}", "{KEY: {hosts: a.example, VALUE: 1}}",
		"{KEY: {hosts: a.example, file: [VALUE]}}", "{KEY: {hosts: a.example, user: 'me:VALUE'}}",
		"{KEY: {hosts: a.example, header: 'X-Key: VALUE'}}",
		"{KEY: {hosts: a.example, query: 'key=VALUE'}}", "{KEY: {hosts: a.example, prefix: 'sk-proj-VALUE'}}",
		"{KEY: {hosts: a.example, user: VALUE, user: VALUE}}",
	} {
		for _, value := range pastedValues {
			for _, frame := range []string{"secrets: %s", "roles: {r: {secrets: %s}}"} {
				text := fmt.Sprintf(frame, strings.ReplaceAll(mistake, "VALUE", value))
				// The wildcard would admit a value that passes for a host.
				_, err := loadFiles(t, "version: 1\nallow: ['*']\n"+text+"\n", "")
				message := strings.ToLower(assert.Message(err))
				assert.Contains(t, text, message, "p.yml:", "\nhint: ")
				assert.Lacks(t, text, message, pastedMark)
			}
		}
	}
}

func TestMistakesInSecretFlagsNeverShowAValue(t *testing.T) {
	for _, mistake := range []string{
		"VALUE", "KEY=VALUE@a.example", "KEY@VALUE", "VALUE@", "VALUE@*",
	} {
		for _, value := range pastedValues {
			flag := strings.ReplaceAll(mistake, "VALUE", value)
			_, err := policy.Load(policy.Config{Allow: []string{"*"}, Secrets: []string{flag}})
			message := strings.ToLower(assert.Message(err))
			assert.Contains(t, flag, message, "--secret: ", "\nhint: ")
			assert.Lacks(t, flag, message, pastedMark)
		}
	}
}

func TestMistakesInSecretsNameTheirLineAndCause(t *testing.T) {
	for text, cause := range map[string]string{
		"KEY:":                            "no hosts",
		"KEY: []":                         "no hosts",
		"KEY: {file: key}":                "no hosts",
		"1KEY: a.example":                 "not the name of a variable",
		"FIRST: b.example":                "same name as the one at p.yml:4",
		"KEY: '*'":                        "not an exact name",
		"KEY: '*.a.example'":              "not an exact name",
		"KEY: a.example:443":              "not an exact name",
		"KEY: " + public:                  "not an exact name",
		"KEY: [a.example, c.example]":     "no entry allows host 2",
		"KEY: {hosts: a.example, file: }": "must be a path",
		"KEY: {hosts: a.example, header: cookie}": "header",
		"KEY: {hosts: a.example, header: Host}":   "header",
		"KEY: {hosts: a.example, query: }":        "query key",
		"KEY: {hosts: a.example, query: [a, b]}":  "query key",
		"KEY: {hosts: a.example, query: 'a&b'}":   "query key",
		"KEY: {hosts: a.example, prefix: ''}":     "prefix",
		"KEY: {hosts: a.example, prefix: 'a b'}":  "prefix",
		"KEY: {hosts: a.example, user: ''}":       "user",
		"KEY: {hosts: a.example, hosts: b}":       "hosts twice",
		"KEY: {host: a.example}":                  "unknown key",
	} {
		_, err := loadFiles(t, "version: 1\n"+twoHosts+"secrets:\n  FIRST: a.example\n  "+text, "")
		assert.Contains(t, text, assert.Message(err), "p.yml:5: ", cause, "\nhint: ")
	}
}

func TestSecretOpensNothing(t *testing.T) {
	const roles = "roles:\n  r: {allow: [a.example]}\n  other:"
	_, err := loadFiles(t, roles+" {secrets: {KEY: a.example}}", "")
	assert.Contains(t, "another role's entry", assert.Message(err), "p.yml:3: no entry allows")

	p := load(t, "mode: report\nsecrets: {KEY: a.example}\n"+roles)
	assert.Equal(t, "the role with an entry", permit(p, "r", "GET /"), "allow")
	assert.Equal(t, "the role without", permit(p, "other", "GET /"), "not_allowlisted")
}

func TestSecretsHostWithoutADotNeedsItsOwnEntry(t *testing.T) {
	p := load(t, "allow: ['*', vault]\nsecrets: {KEY: [vault, a.example]}")
	assert.Equal(t, "secrets", hostsOfSecrets(p, ""), "KEY@vault,a.example")
}

func TestReportModeRelaxesNothingOnASecretsHost(t *testing.T) {
	const rules = "mode: report\nallow: [{host: a.example, methods: [GET], paths: [/a]}]\n"
	relaxed := load(t, rules)
	guarded := load(t, rules+"secrets: {KEY: a.example}")
	for request, want := range map[string]string{
		"GET /a":  "allow",
		"POST /a": "method_not_allowed",
		"GET /b":  "path_not_allowed",
	} {
		assert.Equal(t, request+" without a secret", permit(relaxed, "", request), "allow")
		assert.Equal(t, request, permit(guarded, "", request), want)
	}
	got := verdict(guarded, "https://a.example:8443/a", public)
	assert.Equal(t, "port", got, "port_not_allowed")
}

func TestSecretsHostTakesNoTraceOrUpgrade(t *testing.T) {
	p := load(t, "allow: [{host: a.example, methods: ['*']}]\nsecrets: {KEY: a.example}")
	for _, request := range []string{"TRACE /", "trace /", "TRACK /", "GET / Upgrade"} {
		assert.Equal(t, request, permit(p, "", request), "method_not_allowed")
	}
	assert.Equal(t, "DELETE", permit(p, "", "DELETE /"), "allow")
}

func TestSecretsFileLiesBesideThePolicy(t *testing.T) {
	name := t.TempDir() + "/p.yml"
	text := twoHosts + "secrets: {KEY: {hosts: a.example, file: key}}"
	assert.Must(t, os.WriteFile(name, []byte(text), 0o600))
	p, err := policy.Load(policy.Config{File: name})
	assert.Must(t, err)
	assert.Equal(t, "file", p.Secrets("")[0].File, strings.TrimSuffix(name, "p.yml")+"key")
}

func TestRolesNeedNoToken(t *testing.T) {
	p := load(t, "roles: {r: {allow: [a.example]}, other: }")
	assert.Equal(t, "token", p.TokenEnv("r"), "")
	assert.Equal(t, "verdict", permit(p, "r", "GET /"), "allow")
	assert.Equal(t, "warnings", fmt.Sprint(p.Warnings()), "[]")
}
