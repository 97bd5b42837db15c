package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const modelHost = "api.anthropic.com"

// withModel loads a policy in which MODEL stands for the model's host.
func withModel(t *testing.T, text string) *policy.Policy {
	t.Helper()
	return load(t, strings.ReplaceAll(text, "MODEL", modelHost))
}

func TestWhichEntriesGetTheModelsAPI(t *testing.T) {
	for entries, want := range map[string]string{
		"MODEL":                                "[anthropic]",
		"API.Anthropic.com.":                   "[anthropic]",
		"{host: MODEL, ports: [443, 8443]}":    "[anthropic]",
		"MODEL, {host: MODEL, api: anthropic}": "[anthropic]",
		"{host: MODEL, methods: ['*']}":        "[]",
		"{host: MODEL, paths: [/v1/**]}":       "[]",
		"{host: MODEL, inspect: true}":         "[]",
		"{host: MODEL, inspect: false}":        "[]",
		"{host: MODEL, links: 0}":              "[]",
		"'*.anthropic.com'":                    "[]",
		"'*.MODEL'":                            "[]",
	} {
		assert.Equal(t, entries, fmt.Sprint(withModel(t, "allow: ["+entries+"]").Hosts("")[0].APIs), want)
	}

	target, err := policy.ParseURL("https://" + modelHost + "/v1/messages")
	assert.Must(t, err)
	_, err = load(t, "allow: ['*']").Judge(policy.Question{Target: target, Request: &policy.Request{Method: "POST"}})
	assert.Contains(t, "a call under a wildcard", assert.Message(err), badMethod, "--allow "+modelHost)
}

func TestModelsAPICannotBeUndone(t *testing.T) {
	const undoes = "since an entry that only names a model's host has api: anthropic"
	both := []string{modelHost}
	_, err := policy.Load(policy.Config{Allow: both, AllowWrite: both})
	assert.Contains(t, "both flags", assert.Message(err), undoes)

	_, err = loadFiles(t, "version: 1\nallow: [{host: "+modelHost+", inspect: false}]", "")
	assert.Must(t, err)
	err = loadFlags(t, policy.Config{File: "p.yml", Allow: both}).CheckConflicts()
	assert.Contains(t, "a flag beside a tunnel", assert.Message(err), "p.yml:2: ", undoes)

	_, err = loadFiles(t, "version: 1\nallow: [{host: "+modelHost+", api: anthropic, permit: [url]}]", "")
	assert.Must(t, err)
	loadFlags(t, policy.Config{File: "p.yml", Allow: []string{modelHost, modelHost}})
}

func TestPolicyThatUndoesAnImpliedAPIStillReads(t *testing.T) {
	for _, options := range []string{"inspect: false", "inspect: true", "methods: [GET]", "paths: [/a]"} {
		p := withModel(t, "allow: [MODEL]\nroles: {r: {allow: [{host: MODEL, "+options+"}]}}")
		assert.Contains(t, options, assert.Message(p.CheckConflicts()), "p.yml:3: ", "would undo the api of p.yml:2")
		assert.Equal(t, options+" without a CA", p.WithoutCA().CheckConflicts(), nil)
	}
	const spelt = "version: 1\nallow: [MODEL, {host: MODEL, api: anthropic}, {host: MODEL, inspect: false}]"
	_, err := loadFiles(t, strings.ReplaceAll(spelt, "MODEL", modelHost), "")
	assert.Contains(t, "beside an api that is spelt out", assert.Message(err), "would undo the api")
}

func TestImpliedAPIIsNamedWithItsFix(t *testing.T) {
	p := load(t, "allow: [api.openai.com, {host: api.openai.com, methods: ['*']}]")
	assert.Contains(t, "a conflict", assert.Message(p.CheckConflicts()), "has api: openai", "remove the entry that only names")

	target, err := policy.ParseURL("https://api.openai.com/v1/models")
	assert.Must(t, err)
	question := policy.Question{Target: target, Request: &policy.Request{Method: "GET", Credential: "a header"}}
	_, err = load(t, "allow: [api.openai.com]").Judge(question)
	assert.Contains(t, "a client's own key", assert.Message(err), "only names a model's host", "--secret OPENAI_API_KEY@")

	question.Request.Credential = policy.InQueryKey + "api_key"
	_, err = load(t, "allow: [api.openai.com]").Judge(question)
	assert.Contains(t, "a key in the query", assert.Message(err), "{OPENAI_API_KEY: {hosts: api.openai.com, query: api_key}}")
}

func TestStoredTestOfAModelCallIsToldOfItsMethod(t *testing.T) {
	p := withModel(t, "allow: [MODEL]\ntests: [{url: 'https://MODEL/v1/messages', want: allow}]")
	p, _ = p.WithModelSecrets("", func(string) bool { return true })
	assert.Contains(t, "error", assert.Message(p.CheckTests()), "takes the method POST", "or the test the method")
}

func TestWhichVariablesBecomeTheModelsSecrets(t *testing.T) {
	const key, token = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"
	isSet := func(name string) bool { return name == key || name == token }
	const role = "\nroles: {r: {}}"
	for text, want := range map[string]string{
		"allow: [MODEL]" + role:                                                key + " " + token,
		"roles: {r: {allow: [MODEL]}}":                                         key + " " + token,
		"allow: [{host: MODEL, api: anthropic}]" + role:                        key + " " + token,
		"allow: [MODEL]\nsecrets: {OWN: MODEL}" + role:                         key + " " + token,
		"allow: [MODEL, a.example]\nsecrets: {" + key + ": a.example}" + role:  token,
		"allow: [MODEL]\nroles: {r: {}, s: {secrets: {" + key + ": MODEL}}}":   token,
		"allow: [{host: MODEL, api: anthropic}]\nsecrets: {OWN: MODEL}" + role: "",
		"roles: {r: {}, s: {allow: [MODEL]}}":                                  "",
		"allow: [{host: '*', api: anthropic}]" + role:                          "",
		"allow: [{host: a.example, api: anthropic}]" + role:                    "",
		"allow: [{host: MODEL, methods: ['*']}]" + role:                        "",
	} {
		p := withModel(t, text)
		before := fmt.Sprint(p.AllSecrets())
		next, added := p.WithModelSecrets("r", isSet)
		var names []string
		for _, s := range added {
			names = append(names, s.Name)
			assert.Contains(t, text, hostsOfSecrets(next, "r"), s.Name+"@"+modelHost)
			admitted, err := admit(next, "r", "https://"+modelHost+"/")
			assert.Must(t, err)
			assert.Equal(t, text+" is guarded", admitted.HasOwnSecret() && admitted.HasAnySecret(), true)
		}
		assert.Equal(t, text, strings.Join(names, " "), want)
		assert.Equal(t, "the first policy's secrets", fmt.Sprint(p.AllSecrets()), before)
		assert.Equal(t, "hash", next.Hash(), p.Hash())
	}
}

func TestKeyGoesToEachRegionalHostThatIsNamed(t *testing.T) {
	p := withModel(t, "allow: [jp.api.openai.com, eu.api.openai.com, xx.api.openai.com, "+
		"{host: api.openai.com, methods: ['*']}]")
	_, added := p.WithModelSecrets("", func(name string) bool { return name == "CODEX_API_KEY" })
	assert.Equal(t, "secrets", len(added), 1)
	assert.Equal(t, "hosts", strings.Join(added[0].Hosts, " "), "eu.api.openai.com jp.api.openai.com")
}
