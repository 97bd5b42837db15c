package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const badMethod = "method_not_allowed"

func loadFlags(t *testing.T, c policy.Config) *policy.Policy {
	t.Helper()
	p, err := policy.Load(c)
	assert.Must(t, err)
	return p
}

func TestEntryWithoutMethodsOnlyReads(t *testing.T) {
	fromSources, err := loadFiles(t, "version: 1\nallow: [{sources: s.yml}]", "sources: [{id: a, url: 'https://a.example/'}]")
	assert.Must(t, err)
	policies := map[string]*policy.Policy{
		"bare":      load(t, "allow: [a.example]"),
		"wildcard":  load(t, "allow: ['*']"),
		"paths":     load(t, onHost("paths: [/**]")),
		"inspect":   load(t, onHost("inspect: true")),
		"secret":    load(t, "allow: [a.example]\nsecrets: {KEY: a.example}"),
		"overruled": load(t, onHost("inspect: false", "inspect: true")),
		"sources":   fromSources,
		"flag":      loadFlags(t, policy.Config{Allow: []string{"b.example, a.example"}}),
	}
	for want, requests := range map[string][]string{
		"allow": {
			"GET /", "HEAD /", "OPTIONS /", "GET /a.git/info/refs?service=git-receive-pack",
			"POST /a.git/git-upload-pack body", "POST /My%20Project/_git/a/git-upload-pack",
			"POST /a.git/info/lfs/objects/batch", "POST /-/npm/v1/security/advisories/bulk",
			"POST /repository/npm/-/npm/v1/security/audits/quick",
		},
		badMethod: {
			"POST /", "PUT /", "PATCH /", "DELETE /", "TRACE /", "PROPFIND /", "get /",
			"GET / body", "OPTIONS / body", "GET / Upgrade", "GET / X-Original-Url", "GET / X-Http-Method",
			"POST /a.git/git-receive-pack", "POST /a.git/info/lfs/locks", "POST /graphql",
			"PUT /a.git/git-upload-pack", "POST /a.git/git-upload-pack X-Rewrite-Url",
			"POST /upload?/git-upload-pack", "POST /upload%3F/git-upload-pack", "POST /upload%23/git-upload-pack",
			"POST /upload;/git-upload-pack", "POST /upload%00/git-upload-pack", "POST /upload%2fgit-upload-pack",
			"POST /git-upload-pack/../upload", "POST /upload.git-upload-pack",
		},
	} {
		for name, p := range policies {
			for _, request := range requests {
				assert.Equal(t, name+": "+request, permit(p, "", request), want)
			}
		}
	}
}

func TestReadingPostNeedsItsBodyRead(t *testing.T) {
	const fetch = "POST /git-upload-pack"
	p := load(t, "allow: [a.example]")
	admitted, err := judgeCall(t, p, fetch, policy.Request{})
	assert.Must(t, err)
	assert.Equal(t, "reader", admitted.Protocol(), protocol.Reading)
	for content, want := range map[*policy.Content]string{
		{Protocol: protocol.Reading}:                   "read as reading",
		{Protocol: protocol.Reading, Fault: "it is x"}: badOperation,
		{}: badOperation,
	} {
		assert.Equal(t, fmt.Sprint(*content), outcomeOf(t, p, fetch, policy.Request{Content: content}), want)
	}

	admitted, err = judgeCall(t, load(t, onHost("", "methods: [POST]")), fetch, policy.Request{})
	assert.Must(t, err)
	assert.Equal(t, "reader beside an entry for any POST", admitted.Protocol(), nil)
}

func TestEntriesAddUp(t *testing.T) {
	p := load(t, onHost("", "methods: [POST], paths: [/write]"))
	assert.Equal(t, "warnings", len(p.Warnings()), 0)
	for request, want := range map[string]string{
		"GET /read": "allow", "POST /write": "allow", "POST /read": "path_not_allowed", "PUT /write": badMethod,
	} {
		assert.Equal(t, request, permit(p, "", request), want)
	}
}

func TestAllowWriteAdmitsAnyRequest(t *testing.T) {
	p := loadFlags(t, policy.Config{Allow: []string{"a.example"}, AllowWrite: []string{"b.example,a.example"}})
	for _, request := range []string{"PUT / body", "GET / Upgrade", "POST /?_method=DELETE", "PROPFIND /a;b"} {
		assert.Equal(t, request, permit(p, "", request), "allow")
	}
	reading := loadFlags(t, policy.Config{Allow: []string{"a.example,b.example,a.example"}})
	assert.Equal(t, "the hashes are equal", p.Hash() == reading.Hash(), false)

	_, err := policy.Load(policy.Config{AllowWrite: []string{"a.example,"}})
	assert.Contains(t, "error", assert.Message(err), `--allow-write: "" is not a host pattern`)
}

func TestQueryKeysThatOverrideTheMethod(t *testing.T) {
	p := load(t, onHost("methods: [GET]"))
	for want, queries := range map[string]string{
		badMethod: "_method=PUT _METHOD=put a=1&_method=PUT a=1;_method=PUT %5fmeth%6Fd=PUT .method=PUT +_method=PUT " +
			"_method[]=PUT _method%5B0%5D=PUT [_method]=PUT _method%00%zz=PUT _method[%]=PUT _method " +
			"_HttpMethod=PUT $httpMethod=PUT X-HTTP-Method-Override=PUT x-tunneled-method=PUT " +
			"$httpHeaders=X-HTTP-Method-Override:PUT",
		"allow": "method=search payment_method=card _methods=1 q=_method a[_method]=1 q=%26_method%3DPUT",
	} {
		for query := range strings.FieldsSeq(queries) {
			assert.Equal(t, query, permit(p, "", "GET /?"+query), want)
		}
	}
	tested := load(t, "allow: [a.example]\ntests: [{url: 'https://a.example/?_method=PUT', want: "+badMethod+"}]")
	assert.Equal(t, "a policy's test passed", tested.Test()[0].Passed, true)
}

func TestRefusalOfAWriteSaysWhatToPaste(t *testing.T) {
	bare := load(t, "allow: [a.example]")
	refusal := refusalOf(t, bare, "POST /a", policy.Request{})
	assert.Contains(t, "detail", refusal.Detail, "only reads", "--allow-write a.example", `{host: "a.example", methods: [POST]}`)
	assert.Equal(t, "read-only", refusal.Lack.ReadOnly, true)

	// Each entry that is offered must load beside the others, and admit the request.
	for _, tt := range []struct {
		options string
		traits  []policy.Trait
	}{
		{"", nil}, {"", []policy.Trait{policy.Upgrade}}, {"methods: [GET]", nil}, {"api: git", nil}, {"links: 1", nil},
	} {
		request := policy.Request{Traits: tt.traits}
		refusal := refusalOf(t, load(t, onHost(tt.options)), "POST /a", request)
		_, offered, found := strings.Cut(refusal.Detail+refusal.Hint, "add the entry ")
		assert.Equal(t, tt.options+" offers an entry", found, true)
		assert.Equal(t, offered, outcomeOf(t, load(t, onHost(tt.options)+"  - "+offered), "POST /a", request), "unread")
		assert.Equal(t, tt.options+" offers the flag",
			strings.Contains(refusal.Detail+refusal.Hint, "--allow-write"), !refusal.Lack.Guarded)
	}

	for _, wildcard := range []string{"'*'", "{host: '*', links: 1}"} {
		refusal = refusalOf(t, load(t, "allow: ["+wildcard+"]"), "POST /a", policy.Request{})
		assert.Contains(t, wildcard, refusal.Detail+refusal.Hint, "replaces the wildcard")
	}
	refusal = refusalOf(t, load(t, onHost("api: git")), "POST /**", policy.Request{})
	assert.Lacks(t, "the hint for a path that the client chose", refusal.Hint, "**")
	refusal = refusalOf(t, load(t, onHost("api: graphql, permit: [a]")), "POST /graphql", holding("graphql", "a", "b"))
	assert.Equal(t, "what is lacking", refusal.Lack, policy.Lack{Guarded: true, API: "graphql"})
	assert.Contains(t, "detail", refusal.Detail, `permit: ["b"]`)
}
