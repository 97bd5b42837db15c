package run

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const testPolicy = `version: 1
allow: [a.test]
roles:
  mine: {secrets: {KEY: {hosts: a.test, file: mine}}, token_env: TOKEN}
  variable: {secrets: {KEY: a.test}, token_file: tokens}
  file: {secrets: {KEY: {hosts: a.test, file: theirs}}}
`

// The values have characters that each encoding changes.
const (
	ownValue      = "own/val+ue ?>~0001"
	variableValue = "var/val+ue ?>~0002"
	fileValue     = "file/val+ue ?>~0003"
	variableToken = "var/tok+en ?>~0004"
	fileToken     = "file/tok+en ?>~0005"
	password      = "pass/wo+rd ?>~0006"
)

// envOf returns what the role "mine" could be given, and the warnings.
func envOf(t testing.TB, inherited Env) (env Env, warnings string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"policy.yml": testPolicy, "mine": ownValue, "theirs": fileValue, "tokens": fileToken,
	} {
		assert.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600))
	}
	p, err := policy.Load(policy.Config{File: filepath.Join(dir, "policy.yml")})
	assert.Must(t, err)
	t.Setenv("KEY", variableValue)
	inherited["KEY"] = variableValue
	inherited["TOKEN"] = variableToken
	o := Options{
		Proxy:   proxy.Config{Policy: p, Upstream: &url.URL{User: url.UserPassword("alice", password)}},
		Role:    "mine",
		Confine: true,
		Say:     func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) + "\n" },
	}
	secrets, err := o.readSecrets()
	assert.Must(t, err)
	env = o.clean(inherited, secrets, func(string) bool { return true })
	env.addPlaceholders(secrets)
	return env, warnings
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

var encodings = map[string]func(string) string{
	"plain":           func(v string) string { return "Bearer " + v },
	"query":           func(v string) string { return "https://a.test/?k=" + url.QueryEscape(v) },
	"path":            func(v string) string { return "https://a.test/" + url.PathEscape(v) },
	"lower-case %":    func(v string) string { return strings.ToLower(url.QueryEscape(v)) },
	"escaped twice":   func(v string) string { return url.QueryEscape(url.QueryEscape(v)) },
	"JSON":            strings.NewReplacer("/", `\/`, "+", `\u002B`, ">", `\u003e`).Replace,
	"shell":           strings.NewReplacer(" ", `\ `, "?", `\?`, ">", `\x3e`).Replace,
	"base64":          inBase64,
	"base64 in text":  func(v string) string { return "x" + inBase64("a"+v) + "y" },
	"base64 for URLs": func(v string) string { return base64.RawURLEncoding.EncodeToString([]byte("ab" + v)) },
	"base64 in lines": func(v string) string { return inBase64(v)[:9] + "\r\n" + inBase64(v)[9:] },
	"hex":             func(v string) string { return "a" + hex.EncodeToString([]byte(v)) },
	"registry login": func(v string) string {
		return inBase64(`{"auths":{"a.test":{"auth":"` + inBase64("me:"+v) + `"}}}`)
	},
}

func TestNoCopyOfACredentialIsInherited(t *testing.T) {
	for value, what := range map[string]string{
		variableValue: "another role's secret",
		fileValue:     "another role's secret",
		variableToken: "the token of mine",
		fileToken:     "the token of variable",
		password:      "the parent proxy's login",
	} {
		for name, encode := range encodings {
			env, warnings := envOf(t, Env{"COPY": encode(value), "HARMLESS": encode("not/a+secret ?>~0007")})
			label := fmt.Sprintf("%q as %s", value, name)
			assert.Equal(t, label, strings.Join(env.list(), " "),
				"HARMLESS="+encode("not/a+secret ?>~0007")+" KEY=fetchgate-placeholder-KEY")
			assert.Equal(t, label, warnings, "warning: COPY holds "+what+", so the command does not get it\n")
		}
	}
}

func TestCopyOfAnOwnSecretIsSwappedOrLeftOut(t *testing.T) {
	const placeholder = "fetchgate-placeholder-KEY"
	for name, encode := range encodings {
		env, warnings := envOf(t, Env{"COPY": encode(ownValue)})
		switch name {
		case "plain", "query", "path", "base64":
			assert.Equal(t, name, env["COPY"], encode(placeholder))
		default:
			assert.Equal(t, name, env["COPY"], "")
			assert.Contains(t, name, warnings, "COPY holds a secret")
		}
	}
}

func TestNameThatHoldsACredentialIsNotShown(t *testing.T) {
	env, warnings := envOf(t, Env{ownValue: "1", "A" + fileValue: "1", hex.EncodeToString([]byte(fileToken)): "1"})
	assert.Equal(t, "variables", strings.Join(env.list(), " "), "KEY=fetchgate-placeholder-KEY")
	assert.Equal(t, "warnings", warnings, "")
}

// BenchmarkReadings measures the search of the longest variable that Linux allows.
func BenchmarkReadings(b *testing.B) {
	prose := strings.Repeat("Read a+b at https://a.test/some/long/path%20here, and say \\\"why\\\".\n", 2000)
	for name, text := range map[string]string{"prose": prose[:128<<10], "base64": inBase64(prose[:96<<10])} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				readings(text)
			}
		})
	}
}
