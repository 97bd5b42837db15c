package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
)

// permit returns the verdict on a request like "GET /path Header-Name", where
// the name "body" stands for a body.
func permit(p *policy.Policy, role, request string) string {
	words := strings.Fields(request)
	header := map[string][]string{}
	for _, name := range words[2:] {
		header[name] = []string{""}
	}
	admitted, err := admit(p, role, "https://a.example"+words[1])
	if err == nil {
		admitted, err = admitted.Permit(policy.NewRequest(words[0], words[1], header, slices.Contains(words, "body")))
	}
	if err == nil {
		_, err = admitted.Pin(addrs(public))
	}
	return reason(err)
}

func TestMethods(t *testing.T) {
	readOnly := load(t, "allow: ['*', {host: a.example, methods: [get, HEAD]}]")
	open := load(t, "allow: [{host: a.example, methods: ['*']}]")
	for request, want := range map[string]string{
		"GET /":                        "allow",
		"HEAD / X-Request-Id":          "allow",
		"GET /a/../b;c":                "allow",
		"POST /":                       "method_not_allowed",
		"get /":                        "method_not_allowed",
		"GET / body":                   "method_not_allowed",
		"HEAD / body":                  "method_not_allowed",
		"GET / Upgrade":                "method_not_allowed",
		"GET / X-Http-Method-Override": "method_not_allowed",
		"GET / x-http-method":          "method_not_allowed",
		"GET / X_METHOD.OVERRIDE":      "method_not_allowed",
	} {
		if got := permit(readOnly, "", request); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
		if got := permit(open, "", request); got != "allow" {
			t.Errorf("%s with any method: got %s", request, got)
		}
	}
}

func TestPaths(t *testing.T) {
	for pattern, cases := range map[string]struct{ allowed, refused string }{
		"/repos/acme/*/pulls": {
			"/repos/acme/site/pulls /repos/acme/a.b/pulls?x=/../;y /repos/%61cme/site/pulls",
			"/repos/acme/a/b/pulls /repos/acme/site/pulls/ /repos/acme/site/pulls/1 /Repos/acme/site/pulls /x/repos/acme/site/pulls " +
				"/repos/acme/a%2Fb/pulls /repos/acme/a%2Fpulls /repos/acme//pulls /repos/acme/x%3F/pulls /repos/acme/x%23/pulls /repos/acme/x%253F/pulls",
		},
		"/blog/**": {
			"/blog/ /blog/a/b/c /blog/a..b /blog/.well-known /blog/caf%C3%A9 /blog/100%25 /blog/a%20b /blog//a /blog/a%2Fb /blog/a%252fb",
			"/ /blog /blogs/a //blog/a /blog/.. /blog/./a /blog/../admin /blog/%2e%2E/admin /blog/.%2e/admin /blog/%252e%252e/admin " +
				"/blog/%25%32%65%25%32%65/admin /blog/%252525252e%252525252e/a /blog/..%20/admin /blog/.../admin /blog/..%3F /blog/..;/admin " +
				"/blog/a;b /blog/a%3Bb /blog/a%5Cb /blog/a%255cb /blog/%c0%ae%c0%ae/admin /blog/%25u002e%25u002e/admin " +
				"/blog/%EF%BC%8E%EF%BC%8E/admin /blog/a%EF%BC%8Fb /blog/a%00 /blog/a%0Ab",
		},
		"/@acme/**": {
			"/@acme%2fui /@acme%2Fui /%40acme%2Fui /@acme%2fui/1.0.0 /@acme/ui/-/ui-1.0.0.tgz",
			"/@acme-x%2fui /@other%2fui /%2f@acme/ui /@acme%252fui /@acme%00ui /@acme%EF%BC%8Fui " +
				"/@acme%2f..%2f@other /@acme%2f%2e%2e/x /@acme/a%2f.. /@acme/..%2fx /@acme/a%2f.%2fb " +
				"/@acme/a%252f..%252f..%252fx /@acme/a%2f..%3F /@acme/a%2500 /@acme%3F%2fui",
		},
		"/**":          {"/@acme%2fui /a%2f%2fb", "/a%2f..%2fb"},
		"/@acme/*":     {"/@acme/ui", "/@acme%2fui /@acme/a%2fb /@acme/a%252fb"},
		"/a/b":         {"/a/b", "/a%2fb"},
		"/a/b/**":      {"/a/b/c%2fd", "/a/b%2fc /a%2fb/c /a%2fb%2fc"},
		"/a/*/**":      {"/a/b/c%2fd", "/a/b%2fc /a/b%2fc/d"},
		"/a/**/z":      {"/a/b%2fc/z", "/a/b%2fz /a/%2f/z"},
		"/a.b+/*.json": {"/a.b+/x.json /a.b%2B/.json", "/aXb+/x.json /a.bb/x.json /a.b+/x.jsonp"},
		"/caf%C3%A9":   {"/caf%c3%a9 /café", "/cafe"},
	} {
		p := load(t, fmt.Sprintf("allow: [{host: a.example, methods: [PUT], paths: [%q]}]", pattern))
		for want, paths := range map[string]string{"allow": cases.allowed, "path_not_allowed": cases.refused} {
			for _, path := range strings.Fields(paths) {
				if got := permit(p, "", "PUT "+path); got != want {
					t.Errorf("%s against %s: got %s, want %s", path, pattern, got, want)
				}
			}
		}
	}
}

func TestEachEntryAdmitsAsAWhole(t *testing.T) {
	p := load(t, `allow:
- {host: a.example, methods: [GET], paths: [/read]}
- {host: a.example, methods: [POST], paths: [/write]}
- {host: a.example, ports: [8443]}`)
	for request, want := range map[string]string{
		"GET /read": "allow", "POST /write body": "allow", "POST /read": "path_not_allowed", "GET /write": "path_not_allowed",
		"PUT /read": "method_not_allowed", "GET /read X-Original-Url": "path_not_allowed", "GET /read X-Rewrite-URL": "path_not_allowed",
	} {
		if got := permit(p, "", request); got != want {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}

	// The entry that allows the method does not open the address.
	admitted, _ := admit(load(t, "allow: [{host: a.example, methods: [POST]}, {host: a.example, methods: [GET], addresses: [10.0.0.1]}]"), "", "https://a.example/")
	admitted, _ = admitted.Permit(policy.Request{Method: "POST"})
	if _, err := admitted.Pin(addrs("10.0.0.1")); reason(err) != "private" {
		t.Errorf("got %v, want private", err)
	}
	if _, err := (policy.Admitted{}).Permit(policy.Request{Method: "GET"}); err == nil {
		t.Error("a zero Admitted permitted a request")
	}
}

func TestReportModeLetsRequestsPass(t *testing.T) {
	p := load(t, "mode: report\nallow: [{host: a.example, methods: [GET], paths: [/a]}]")
	for method, want := range map[string]policy.Reason{"POST": policy.MethodNotAllowed, "GET": policy.PathNotAllowed} {
		admitted, _ := admit(p, "", "https://a.example/b")
		if admitted, err := admitted.Permit(policy.Request{Method: method}); err != nil || admitted.WouldDeny() != want {
			t.Errorf("%s: got %q, %v; want %s", method, admitted.WouldDeny(), err, want)
		}
		if got := permit(p.Enforcing(), "", method+" /b"); got != string(want) {
			t.Errorf("%s, enforcing: got %s", method, got)
		}
	}
}

func TestMistakesInRequestRules(t *testing.T) {
	for options, text := range map[string]string{
		"methds: [GET]":                   `unknown key "methds"`,
		"methods: []":                     "methods is empty",
		"methods: ":                       "methods is empty",
		"paths: []":                       "paths is empty",
		"methods: ['**']":                 "not an HTTP method",
		"methods: [GET HEAD]":             "not an HTTP method",
		"methods: ['']":                   "empty",
		"methods: [CONNECT]":              "needs no listing",
		"paths: [blog]":                   "does not start with /",
		"paths: ['/a?b=c']":               "the query is ignored",
		"paths: ['/a b']":                 "write a space as %20",
		"paths: [/a/../b]":                "could never match",
		"paths: [/a%2Fb]":                 "could never match",
		"inspect: maybe":                  "true or false",
		"inspect: false, methods: [HEAD]": "without inspection",
	} {
		wantError(t, "allow: [{host: a.example, "+options+"}]", 2, text)
	}
}
