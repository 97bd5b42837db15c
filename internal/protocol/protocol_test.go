package protocol

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A heldBody is a body in memory that enforces a route's MaxBytes.
type heldBody struct {
	bytes  []byte
	limit  int
	peeked int
}

func (b *heldBody) Peek(n int) ([]byte, error) {
	if n > b.limit {
		panic("a reader asked for more than its route's MaxBytes")
	}
	b.peeked = max(b.peeked, n)
	return b.bytes[:min(n, len(b.bytes))], nil
}

func (b *heldBody) All() ([]byte, error) { return b.bytes, nil }

// An endpoint is a route that reads bodies, with the type that it takes.
type endpoint struct {
	route       *Route
	contentType string
}

const pushType = "application/x-git-receive-pack-request"

var (
	messages = endpoint{anthropic.Route("POST", "/v1/messages"), "application/json"}
	counts   = endpoint{anthropic.Route("POST", "/v1/messages/count_tokens"), "application/json"}
	queries  = endpoint{graphQL.Route("POST", "/graphql"), "application/json"}
	pushes   = endpoint{git.Route("POST", "/git-receive-pack"), pushType}
	fetches  = endpoint{git.Route("POST", "/git-upload-pack"), fetchType}
)

func (e endpoint) request(body string) Input {
	return Input{
		Header: http.Header{"Content-Type": {e.contentType}},
		Body:   &heldBody{bytes: []byte(body), limit: e.route.MaxBytes},
	}
}

// read also checks that the origin will get the body as it was sent.
func (e endpoint) read(t *testing.T, body string) ([]string, error) {
	t.Helper()
	request := e.request(body)
	operations, err := e.route.Read(request)
	if after, _ := request.Body.All(); string(after) != body {
		t.Fatalf("reading changed %.200q to %.200q", body, after)
	}
	return operations, err
}

// A reading is a body and what must come of it.
type reading struct {
	body string
	want string // operations, separated by spaces, or a part of the error
}

func (e endpoint) wantOperations(t *testing.T, cases []reading) {
	t.Helper()
	for _, c := range cases {
		got, err := e.read(t, c.body)
		want := strings.Fields(c.want)
		slices.Sort(got)
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%.300q\ngot %q, %v; want %q", c.body, got, err, want)
		}
	}
}

// wantRefusals also checks that no error repeats the word PRIVATE from a body.
func (e endpoint) wantRefusals(t *testing.T, cases []reading) {
	t.Helper()
	for _, c := range cases {
		got, err := e.read(t, c.body)
		if err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "PRIVATE") {
			t.Errorf("%.300q\ngot %.5q, %v; want an error with %q", c.body, got, err, c.want)
		}
	}
}

func TestHeadsThatChangeHowABodyIsRead(t *testing.T) {
	bodies := map[endpoint]string{
		messages: `{}`, counts: `{}`, queries: `{"query":"{a}"}`, pushes: "0000", fetches: "0000",
		lockChecks: `{}`, batches: `{"operation":"download"}`,
	}
	for e, body := range bodies {
		own := e.contentType
		isJSON := own == "application/json"
		for _, c := range []struct {
			query  string
			types  []string
			passes bool
		}{
			{"", []string{own}, true},
			{"", []string{strings.ToUpper(own) + `; charset="UTF-8"`}, true},
			{"beta=true", []string{own}, e == messages || e == counts},
			{"query=mutation{a}", []string{own}, false},
			{"", nil, isJSON},
			{"", []string{own, own}, false},
			{"", []string{own + "; charset=utf-7"}, false},
			{"", []string{own + "; charset=utf-8; charset=utf-16"}, false},
			{"", []string{"application/x-www-form-urlencoded"}, isJSON},
			{"", []string{"text/plain;charset=UTF-8"}, isJSON},
			{"", []string{"text/plain; charset=utf-7"}, false},
			{"", []string{"application/graphql"}, false},
			{"", []string{"multipart/form-data"}, false},
		} {
			request := e.request(body)
			request.Query = c.query
			request.Header["Content-Type"] = c.types
			if _, err := e.route.Read(request); (err == nil) != c.passes {
				t.Errorf("%s?%s with %q: %v", e.route.Path, c.query, c.types, err)
			}
			if c.passes && !hasType(request.Header, own) {
				t.Errorf("%s with %q: the origin would get %q", e.route.Path, c.types, request.Header)
			}
		}
	}
}

func TestRoutesAndTheirLookalikes(t *testing.T) {
	for _, c := range []struct {
		api, path          string
		isRoute, resembles bool
	}{
		{"anthropic", "/v1/messages", true, true},
		{"anthropic", "/v1/messages/batches", false, false},
		{"anthropic", "/x/v1/messages", false, false},
		{"anthropic", "/V1/Meſſages/", false, true},
		{"anthropic", "/v1/models", false, true},
		{"git", "/a/b.git/git-receive-pack", true, true},
		{"git", "/a/b.git/git-receive-pack.json", false, true},
		{"graphql", "/api/graphql", true, true},
		{"graphql", "/graphql/.json", false, true},
		{"graphql", "/notgraphql", false, false},
	} {
		api := Named(c.api)
		isRoute := api.Route("POST", c.path) != nil
		resembles := api.Resembles(c.path)
		if isRoute != c.isRoute || resembles != c.resembles {
			t.Errorf("POST %s: route %v, resembles %v", c.path, isRoute, resembles)
		}
	}
}

func TestOneModelCanBeLookedUp(t *testing.T) {
	for path, want := range map[string]bool{
		"/v1/models/claude-opus-5-6": true,
		"/v1/models/":                false,
		"/v1/models/a/":              false,
		"/v1/models/a/files":         false,
		"/x/v1/models/a":             false,
	} {
		if isRoute := anthropic.Route("GET", path) != nil; isRoute != want {
			t.Errorf("GET %s: route %v", path, isRoute)
		}
		if anthropic.Route("DELETE", path) != nil {
			t.Errorf("DELETE %s is a route", path)
		}
	}
}

func TestErrorBodiesKeepAMessageAsText(t *testing.T) {
	const message = "needs [\"a\"]\n\\"
	var got struct {
		Message string
		Error   struct{ Message string }
		Errors  [1]struct{ Message string }
	}
	for _, api := range []*Protocol{anthropic, graphQL} {
		if err := json.Unmarshal(api.ErrorBody(http.StatusForbidden, message), &got); err != nil {
			t.Fatal(err)
		}
	}
	if got.Message != message || got.Error.Message != message || got.Errors[0].Message != message {
		t.Errorf("got %+v", got)
	}
}

// numbered repeats text, each time with a different name in place of N.
func numbered(text, separator string, count int) string {
	var parts []string
	for i := range count {
		parts = append(parts, strings.ReplaceAll(text, "N", "n"+strconv.Itoa(i)))
	}
	return strings.Join(parts, separator)
}
