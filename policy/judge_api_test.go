package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

const (
	badOperation = "operation_not_allowed"
	// anyWrite is as wide as an entry beside an api may be.
	anyWrite = `methods: [GET, HEAD, POST, PUT], paths: ["/**"]`
)

// onHost returns an allow list with an entry for a.example for each set of options, from line 3.
func onHost(options ...string) string {
	text := "allow:\n"
	for _, o := range options {
		text += "  - {host: a.example, " + o + "}\n"
	}
	return text
}

// judgeCall judges a call like "POST /graphql" to a.example. r has all but its method.
func judgeCall(t *testing.T, p *policy.Policy, call string, r policy.Request) (policy.Admitted, error) {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	target, err := policy.ParseRequestTarget("https://a.example" + path)
	assert.Must(t, err)
	r.Method = method
	verdict, err := p.Judge(policy.Question{Target: target, Request: &r})
	return verdict.Admitted, err
}

// outcomeOf returns the reason for a refusal, or "read as NAME", or "unread".
func outcomeOf(t *testing.T, p *policy.Policy, call string, r policy.Request) string {
	t.Helper()
	admitted, err := judgeCall(t, p, call, r)
	switch {
	case err != nil:
		return reason(err)
	case admitted.WouldDeny() != "":
		return "would deny " + string(admitted.WouldDeny())
	case admitted.Protocol() != nil:
		return "read as " + admitted.Protocol().Name
	}
	return "unread"
}

func refusalOf(t *testing.T, p *policy.Policy, call string, r policy.Request) *policy.Refusal {
	t.Helper()
	_, err := judgeCall(t, p, call, r)
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if !refused {
		t.Fatalf("%s was not refused: %v", call, err)
	}
	return refusal
}

func holding(api string, operations ...string) policy.Request {
	return policy.Request{Content: &policy.Content{Protocol: protocol.Named(api), Operations: operations}}
}

func TestAPIMakesItsHostInspected(t *testing.T) {
	for options, want := range map[string]string{
		"api: anthropic":                         "anthropic",
		"API: GraphQL, Permit: [createIssue]":    "graphql",
		`api: git, permit: ["*", "refs/tags/*"]`: "git",
	} {
		p := load(t, strings.ReplaceAll(onHost(options), "\n", "\r\n"))
		assert.Equal(t, options, fmt.Sprint(p.Hosts("")[0].APIs), "["+want+"]")
		assert.Equal(t, "inspected hosts", fmt.Sprint(p.InspectedHosts()), "[a.example]")
		admitted, err := admit(p, "", "https://a.example/")
		assert.Must(t, err)
		pinned, err := admitted.Pin(addrs(public))
		assert.Must(t, err)
		assert.Equal(t, "inspected", pinned.Inspected(), true)
	}
}

func TestMistakesInAPIAndPermit(t *testing.T) {
	const choices = "api: anthropic, api: gemini, api: git, api: graphql, api: mcp, api: openai"
	long := strings.Repeat("a", 257)
	for _, tt := range []struct{ keys, line, cause, hint string }{
		{"api: soap", "4", `"soap" is not an API`, choices},
		{"permit: [a]", "4", "permit needs api", choices},
		{"api: git;permit: refs/heads/a", "5", "must be a list", "[a, b]"},
		{"api: git;permit: []", "5", "empty", ""},
		{"api: git;permit:;- refs/heads/a;- main", "7", "not a whole ref", `"refs/heads/main"`},
		{"api: git;permit: [autopilot/*]", "5", "not a whole ref", `"refs/heads/autopilot/*"`},
		{"api: mcp;permit: [a:b]", "5", "could match no tool", "%3A"},
		{"api: mcp;permit: [method:tools/call]", "5", "admits no tool", "name each tool"},
		{"api: graphql;permit:;- a b", "6", "white space", "its own item"},
		{"api: graphql;permit: [" + long + "]", "5", "too long", "its own item"},
		{"api: graphql;inspect: false", "5", "without inspection", "remove"},
	} {
		keys := strings.ReplaceAll(tt.keys, ";", "\n    ")
		_, err := loadFiles(t, "version: 1\nallow:\n  - host: a.example\n    "+keys+"\n", "")
		cause, hint, hasHint := strings.Cut(assert.Message(err), "\nhint: ")
		assert.Contains(t, tt.keys, cause, "p.yml:"+tt.line+":", tt.cause)
		assert.Equal(t, tt.keys+" has a hint", hasHint, true)
		assert.Contains(t, tt.keys, hint, tt.hint)
	}
}

func TestAPIAdmitsOnlyItsRoutes(t *testing.T) {
	for api, tt := range map[string]struct{ routes, others []string }{
		"anthropic": {
			[]string{
				"POST /v1/messages", "POST /v1/messages/count_tokens", "POST /v1/%6dessages",
				"GET /v1/models", "GET /api/claude_code/settings",
				"GET /api/claude_code/policy_limits", "GET /api/web/domain_info",
			},
			[]string{
				"GET /v1/messages", "POST /v1/models", "POST /v1/files", "POST /v1/messages/batches",
				"POST /a/v1/messages", "POST /v1/messages/", "POST /V1/messages", "POST /v1%2fmessages",
				"POST /v1/%256dessages", "POST //v1/messages",
			},
		},
		"git": {
			[]string{"GET /a.git/info/refs", "POST /a/git-upload-pack", "POST /a/git-receive-pack"},
			[]string{
				"GET /a.git/HEAD", "PUT /a/git-receive-pack", "POST /a/xgit-upload-pack",
				"POST /a/git-receive-pack%3f/git-upload-pack", "POST /a%2fb/git-upload-pack",
				"POST /a/git-receive-pack;/git-upload-pack", "POST /a/%2e%2e/git-upload-pack",
			},
		},
		"graphql": {
			[]string{"POST /graphql", "POST /api/graphql"},
			[]string{"GET /graphql", "POST /graphql.json", "PUT /repos/a/b/pulls/1/merge"},
		},
	} {
		p := load(t, onHost("api: "+api))
		for _, call := range tt.routes {
			assert.Equal(t, call, outcomeOf(t, p, call, policy.Request{}), "read as "+api)
		}
		for _, call := range tt.others {
			refusal := refusalOf(t, p, call, policy.Request{})
			assert.Equal(t, call, string(refusal.Reason), badOperation)
			assert.Equal(t, "rule and API", refusal.Basis.Rule+" "+refusal.Protocol.Name, "p.yml:3 "+api)
			assert.Contains(t, "hint", refusal.Hint, "its routes are")
		}
	}
}

func TestAPITakesNoTrait(t *testing.T) {
	p := load(t, onHost("api: anthropic"))
	for _, trait := range []policy.Trait{
		policy.BodyOnRead, policy.MethodOverride, policy.PathOverride, policy.Upgrade,
	} {
		refusal := refusalOf(t, p, "GET /v1/models", policy.Request{Traits: []policy.Trait{trait}})
		assert.Contains(t, "refusal", refusal.Error(), badOperation, "trait "+string(trait))
	}
}

func TestMethodsAndPathsNarrowAnAPI(t *testing.T) {
	p := load(t, onHost(`api: git, methods: [GET], paths: ["/site/**"]`))
	for call, want := range map[string]string{
		"GET /site/info/refs":        "read as git",
		"GET /site/HEAD":             badOperation,
		"GET /other/info/refs":       "path_not_allowed",
		"POST /site/git-upload-pack": "method_not_allowed",
	} {
		assert.Equal(t, call, outcomeOf(t, p, call, policy.Request{}), want)
	}
}

func TestPermitMatchesWholeNames(t *testing.T) {
	p := load(t, onHost(`api: graphql, permit: [createIssue, "add*", a.c]`))
	for operations, want := range map[string]string{
		"":                         "read as graphql",
		"createIssue add addLabel": "read as graphql",
		"createIssue merge":        badOperation,
		"createIssueX":             badOperation,
		"XcreateIssue":             badOperation,
		"createissue":              badOperation,
		"abc":                      badOperation,
	} {
		r := holding("graphql", strings.Fields(operations)...)
		assert.Equal(t, operations, outcomeOf(t, p, "POST /graphql", r), want)
	}
	refusal := refusalOf(t, p, "POST /graphql", holding("graphql", "merge", "createIssue", "drop"))
	assert.Contains(t, "detail", refusal.Detail, `permit: ["merge", "drop"]`)
}

func TestNoPermitAdmitsAFaultOrAnUnreadRequest(t *testing.T) {
	p := load(t, onHost(`api: graphql, permit: ["*"]`))
	for detail, content := range map[string]policy.Content{
		"it is odd; no permit admits that": {Protocol: protocol.Named("graphql"), Fault: "it is odd"},
		"was not read":                     {},
		"not read as api: graphql":         {Protocol: protocol.Named("git")},
	} {
		refusal := refusalOf(t, p, "POST /graphql", policy.Request{Content: &content})
		assert.Contains(t, "refusal", refusal.Error(), badOperation, detail)
	}
}

func TestPermitCountsOnlyWithinItsEntry(t *testing.T) {
	p := load(t, onHost(
		"api: git",
		`api: git, paths: ["/site/**"], permit: ["refs/heads/bot/*"]`,
		`api: git, paths: ["/site/**", "/docs/**"], permit: ["refs/tags/*"]`))
	for _, tt := range []struct{ repository, refs, want string }{
		{"site", "refs/heads/bot/a/b", "read as git"},
		{"docs", "refs/tags/v1", "read as git"},
		{"other", "", "read as git"},
		{"site", "refs/heads/main", badOperation},
		{"docs", "refs/heads/bot/a", badOperation},
		{"other", "refs/tags/v1", badOperation},
		{"site", "refs/heads/bot/a refs/tags/v1", badOperation},
	} {
		call := "POST /" + tt.repository + "/git-receive-pack"
		got := outcomeOf(t, p, call, holding("git", strings.Fields(tt.refs)...))
		assert.Equal(t, call+" "+tt.refs, got, tt.want)
	}
}

func TestPlainEntryAdmitsNoWriteThatResemblesARoute(t *testing.T) {
	for api, paths := range map[string]string{
		"graphql": "/GraphQL /graphql/ /graphql// /graphql.json /graphql.json/ /graphql. /graphql%20 " +
			"/graphql%2f /api%2fgraphql /%2567raphql /graphql%3fa /graphql%23a /%EF%BD%87raphql " +
			"/graphql;a /graphql/. /graphql/a/%2e%2e /graphql%5c /graphql%09",
		"git":       "/a/GIT-RECEIVE-PACK /a/git-receive-pack/ /a/git-receive-pac%E2%84%AA",
		"anthropic": "/v1//messages /v1/Messages /v1/messages.json /v1%2Fmessages /v1/me%C5%BFsages",
	} {
		p := load(t, onHost(anyWrite, "api: "+api))
		for path := range strings.FieldsSeq(paths) {
			for _, method := range []string{"POST ", "PUT "} {
				refusal := refusalOf(t, p, method+path, policy.Request{})
				assert.Equal(t, method+path, string(refusal.Reason), badOperation)
			}
		}
	}
}

func TestPlainEntryAdmitsNoWriteNearAnMCPServer(t *testing.T) {
	p := load(t, onHost(anyWrite, `api: mcp, paths: [/Api/tools, "/teams/*/rpc/**"]`))
	for call, want := range map[string]string{
		"POST /Api/tools":      "read as mcp",
		"DELETE /Api/tools":    "read as mcp",
		"POST /teams/a/rpc/b":  "read as mcp",
		"PUT /Api/tools":       badOperation,
		"POST /api/tools":      badOperation,
		"POST /Api/tools/":     badOperation,
		"POST /Api/tools/x":    badOperation,
		"POST /Api//tools":     badOperation,
		"POST /Api%2ftools":    badOperation,
		"POST /Api/tools.json": badOperation,
		"POST /teams/a/rpc":    badOperation,
		"POST /token":          "unread",
		"POST /Api/toolshed":   "unread",
	} {
		assert.Equal(t, call, outcomeOf(t, p, call, policy.Request{}), want)
	}

	usual := load(t, onHost(anyWrite, "api: mcp"))
	assert.Equal(t, "near the usual path", outcomeOf(t, usual, "POST /MCP/a", policy.Request{}), badOperation)

	everywhere := load(t, onHost(anyWrite, `api: mcp, paths: ["/**"]`, "api: graphql"))
	assert.Equal(t, "with every path", outcomeOf(t, everywhere, "POST /token", policy.Request{}), "read as mcp")
	assert.Equal(t, "another api's route", outcomeOf(t, everywhere, "POST /graphql", policy.Request{}), "read as graphql")
}

func TestMCPWithoutPathsHasOnlyTheUsualOne(t *testing.T) {
	p := load(t, onHost("api: mcp"))
	for _, method := range []string{"GET ", "POST ", "DELETE "} {
		for _, path := range []string{"/mcp", "/mcp/"} {
			assert.Equal(t, method+path, outcomeOf(t, p, method+path, policy.Request{}), "read as mcp")
		}
		for _, path := range []string{"/", "/repos/a/b", "/repos/a/mcp", "/mcp/tools/drop", "/mcpx", "/mcp/../a"} {
			refusal := refusalOf(t, p, method+path, policy.Request{})
			assert.Contains(t, method+path, refusal.Error(), "path_not_allowed", "with none at /mcp")
		}
	}
}

func TestPermitForToolsAdmitsNothingElse(t *testing.T) {
	for _, tt := range []struct{ permit, operation, want string }{
		{"*", "a", "read as mcp"},
		{"*", "method:a", badOperation},
		{"m*", "method:a", badOperation},
		{"*", "key:a", badOperation},
		{"method:*", "method:a/b", "read as mcp"},
		{"method:*", "a", badOperation},
		{"method:*", "key:a", badOperation},
		{"method:a", "method%3Aa", badOperation},
	} {
		p := load(t, onHost(`api: mcp, permit: ["`+tt.permit+`"]`))
		assert.Equal(t, tt.permit+" for "+tt.operation, outcomeOf(t, p, "POST /mcp", holding("mcp", tt.operation)), tt.want)
	}
}

func TestOfferedEntryIsNoWiderThanTheHostsOwn(t *testing.T) {
	const none = "add that to the host's entry"
	for _, tt := range []struct{ allow, call, api, operations, want string }{
		{onHost("api: anthropic"), "POST /v1/messages", "anthropic", "a", "- {host: a.example, api: anthropic, permit: [a]}"},
		{
			onHost("api: anthropic, methods: [POST]"), "POST /v1/messages", "anthropic", "a",
			"- {host: a.example, api: anthropic, methods: [POST], paths: [/v1/messages], permit: [a]}",
		},
		{
			onHost("api: mcp, permit: [a]", "api: mcp, permit: [key:b]"), "POST /mcp", "mcp", "a key:b",
			"- {host: a.example, api: mcp, paths: [/mcp], permit: [a, key:b]}",
		},
		{onHost(`api: mcp, paths: ["/*"]`), "POST /*", "mcp", "a", none},
		{onHost("api: mcp"), "POST /mcp", "mcp", "null", none},
		{onHost("api: git"), "POST /git-receive-pack", "git", "refs/heads/a']}", none},
		{onHost("api: mcp, addresses: [10.0.0.0/8]"), "POST /mcp", "mcp", "a", none},
		{`allow: [{host: "*", api: mcp}]`, "POST /mcp", "mcp", "a", none},
	} {
		r := holding(tt.api, strings.Fields(tt.operations)...)
		advice := refusalOf(t, load(t, tt.allow), tt.call, r).Response.Advice
		assert.Contains(t, "advice", advice, tt.want)
		if tt.want != none {
			assert.Equal(t, "with "+tt.want, outcomeOf(t, load(t, tt.allow+"  "+tt.want), tt.call, r), "read as "+tt.api)
		}
	}
}

func TestPlainEntryAdmitsOtherRoutes(t *testing.T) {
	p := load(t, onHost(anyWrite, `api: graphql, paths: [/graphql]`))
	for call, want := range map[string]string{
		"POST /repos/a/issues": "unread",
		"POST /graphql-notes":  "unread",
		"GET /graphql":         "unread",
		"POST /graphql":        "read as graphql",
		"PUT /graphql":         badOperation,
		"POST /api/graphql":    badOperation,
	} {
		assert.Equal(t, call, outcomeOf(t, p, call, policy.Request{}), want)
	}
	merge := holding("graphql", "merge")
	assert.Equal(t, "a mutation", outcomeOf(t, p, "POST /graphql", merge), badOperation)
}

func TestRefusalIsFromTheAPIThatWasMeant(t *testing.T) {
	p := load(t, onHost("api: git", "api: graphql"))
	refusal := refusalOf(t, p, "POST /graphql/", policy.Request{})
	assert.Equal(t, "rule and API", refusal.Basis.Rule+" "+refusal.Protocol.Name, "p.yml:4 graphql")
}

func TestClientProtocol(t *testing.T) {
	for _, tt := range []struct{ allow, path, want string }{
		{onHost(anyWrite), "/graphql", ""},
		{onHost(anyWrite, "api: graphql", "api: graphql"), "/user", "graphql"},
		{onHost("api: git", "api: graphql"), "/api/graphql", "graphql"},
		{onHost("api: graphql", "api: git"), "/a/info/refs", "git"},
		{onHost("api: graphql", "api: git"), "/user", ""},
	} {
		admitted, err := admit(load(t, tt.allow), "", "https://a.example"+tt.path)
		assert.Must(t, err)
		assert.Equal(t, tt.allow+tt.path, admitted.ClientProtocol(), protocol.Named(tt.want))
	}
}

func TestReportModeRelaxesAnAPIButNotOnASecretsHost(t *testing.T) {
	text := "mode: report\n" + onHost("api: graphql")
	relaxed := load(t, text)
	guarded := load(t, text+"secrets: {KEY: a.example}\n")
	for call, r := range map[string]policy.Request{
		"POST /graphql": holding("graphql", "merge"),
		"POST /other":   {},
	} {
		assert.Equal(t, call, outcomeOf(t, relaxed, call, r), "would deny "+badOperation)
		assert.Equal(t, call+" with a secret", outcomeOf(t, guarded, call, r), badOperation)
	}
	admitted, err := judgeCall(t, relaxed, "POST /other", policy.Request{})
	assert.Must(t, err)
	assert.Equal(t, "the reader of what is no route", admitted.Protocol(), nil)
}

func TestAPIWithoutASecretTakesNoCredential(t *testing.T) {
	const secret, foreign = "secrets: {KEY: a.example}", "foreign_credential"
	const beside = "methods: [GET], paths: [/info/refs]"
	for text, want := range map[string]string{
		onHost("api: git"):                                  foreign,
		onHost("api: graphql", beside):                      foreign,
		onHost("api: git") + "roles: {a: {" + secret + "}}": foreign,
		onHost("api: git") + "mode: report":                 "would deny " + foreign,
		onHost("api: git") + secret:                         "read as git",
		onHost(beside):                                      "unread",
	} {
		p := load(t, text)
		assert.Equal(t, text, outcomeOf(t, p, "GET /info/refs", policy.Request{Credential: "a header"}), want)
		_, err := judgeCall(t, p, "GET /info/refs", policy.Request{})
		assert.Equal(t, text+" with none", err, nil)
	}
}

func TestPolicyTestsJudgeRoutesWithoutABody(t *testing.T) {
	p := load(t, "mode: report\n"+onHost("api: graphql")+`tests:
  - {url: "https://a.example/graphql", method: POST, want: allow}
  - {url: "https://a.example/graphql", want: operation_not_allowed}
  - {url: "https://a.example/user", method: POST, want: allow}`)
	var got []string
	for _, result := range p.Test() {
		got = append(got, fmt.Sprint(result.Got, " ", result.Passed))
	}
	want := "allow true, operation_not_allowed true, operation_not_allowed false"
	assert.Equal(t, "results", strings.Join(got, ", "), want)
}
