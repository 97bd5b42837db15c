package protocol

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

var mcpPosts = endpoint{mcp.Route("POST", "/any/path"), "application/json"}

// rpc returns a message with these further members.
func rpc(members string) string { return `{"jsonrpc":"2.0","id":1,` + members + `}` }

// callOf returns a tool's call with these params.
func callOf(params string) string { return rpc(`"method":"tools/call","params":{` + params + `}`) }

func TestMCPNamesToolsMethodsAndKeys(t *testing.T) {
	mcpPosts.wantOperations(t, []reading{
		{rpc(`"method":"server/discover"`), ""},
		{rpc(`"method":"prompts/get","params":{"name":"drop","new":1}`), ""},
		{rpc(`"result":{"method":"tools/call"}`), ""},
		{rpc(`"error":{"code":1}`), ""},
		{callOf(`"name":"a.b/c-d_1","arguments":{"name":"x","name":"y"}`), "a.b/c-d_1"},
		{`{"params":{"name":"drop"},"method":"tools/call","jsonrpc":"2.0"}`, "drop"},
		{rpc(`"m\u0065thod":"tools\/call","params":{"n\u0061me":"dr\u006fp"}`), "drop"},
		{callOf(`"name":"method:a b*%+~é"`), "method%3Aa%20b%2A%25%2B%7E%C3%A9"},
		{callOf(`"name":"a","tool":"drop"`), "a key:tool"},
		{rpc(`"method":"ping","then":"drop"`), "key:then"},
		{rpc(`"method":"drop"`), "method:drop"},
		{rpc(`"method":"Ping"`), "method:Ping"},
		{`{"jsonrpc":"2.0","method":"notifications/new"}`, "method:notifications/new"},
	})
}

func TestMCPRefusesWhatServersReadInDifferentWays(t *testing.T) {
	mcpPosts.wantRefusals(t, []reading{
		{"[" + callOf(`"name":"PRIVATE"`) + "]", "batch"},
		{rpc(`"method":"ping"`) + callOf(`"name":"a"`), "more after"},
		{rpc(`"method":"tools/call","m\u0065thod":"ping"`), "repeats a key"},
		{callOf(`"name":"a","name":"b"`), "repeats a key"},
		{rpc(`"method":"ping","Method":"tools/call"`), "another spelling"},
		{rpc(`"result":{},"_method":"tools/call"`), "another spelling"},
		{callOf(`"name":"a","NAME":"b"`), "another spelling"},
		{rpc(`"method":"Tools/Call","params":{"name":"a"}`), "another spelling"},
		{rpc(`"method":"tools/call","params":{"name":"a"},"paramſ":{"name":"b"}`), "unusual characters"},
		{rpc(`"method":"ping","result":{}`), "not one request"},
		{rpc(`"result":{},"params":{"name":"a"}`), "not one request"},
		{`{"method":"ping"}`, "not one request"},
		{rpc(`"method":["tools/call"]`), "where a string belongs"},
		{rpc(`"method":"tools/call","params":["a"]`), "where an object belongs"},
		{callOf(`"name":["a"]`), "is missing"},
		{callOf(`"name":"PRIVATE\u0000_read"`), "control characters"},
		{callOf(`"name":"` + strings.Repeat("a", maxToolBytes+1) + `"`), "is long"},
		{rpc(`"method":"tools/call","params":{"name":"a",` + numbered(`"N":1`, ",", 55) + `},` + numbered(`"N":1`, ",", 55)), "more than 100"},
	})
}

func TestMCPHeadMustAgreeWithTheBody(t *testing.T) {
	call := callOf(`"name":"a b"`)
	ping := rpc(`"method":"ping"`)
	for _, c := range []struct {
		method, query, header, body string
		passes                      bool
	}{
		{"POST", "", "Mcp-Method: tools/call;Mcp-Name: a b;Mcp-Param-X: y", call, true},
		{"POST", "", "Mcp-Name: =?base64?YSBi?=", call, true},
		{"POST", "", "Mcp-Method: resources/read;Mcp-Name: a://b", rpc(`"method":"resources/read"`), true},
		{"POST", "", "Mcp-Method: tools/call;Mcp-Name: drop", call, false},
		{"POST", "", "Mcp-Name: =?base64?ZHJvcA==?=", call, false},
		{"POST", "", "Mcp-Name: a b;Mcp-Name: drop", call, false},
		{"POST", "", "Mcp_name: drop", call, false},
		{"POST", "", "Mcp-Method: tools/call", ping, false},
		{"POST", "", "Mcp-Name: drop", ping, false},
		{"POST", "", "Mcp-Method: tools/call", rpc(`"result":{}`), false},
		{"POST", "sessionId=1&read_only=true", "", ping, true},
		{"POST", "a=b&%4dethod=tools/call", "", ping, false},
		{"POST", "params[name]=drop", "", call, false},
		{"POST", "params.name=drop", "", call, false},
		{"GET", "", "Last-Event-Id: 1", "", true},
		{"GET", "method=tools/call", "", "", false},
		{"GET", "", "Mcp-Method: tools/call", "", false},
		{"DELETE", "", "Mcp-Session-Id: 1", "", true},
		{"DELETE", "", "Mcp-Session-Id: 1", call, false},
		{"DELETE", "", "", "", false},
	} {
		route := mcp.Route(c.method, "/")
		input := endpoint{route, jsonType}.request(c.body)
		input.Query = c.query
		for line := range strings.SplitSeq(c.header, ";") {
			name, value, _ := strings.Cut(line, ": ")
			input.Header.Add(name, value)
		}
		if _, err := route.Read(input); (err == nil) != c.passes {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestMCPAnswersOnlyARequestThatAwaitsIt(t *testing.T) {
	streaming := http.Header{"Accept": {"application/json, text/event-stream"}}
	for body, id := range map[string]string{
		`{"method":"a","params":{"id":2},"id":-1.5}`:                    "-1.5",
		`{"id":"a\"b","method":"a","method":`:                           `"a\"b"`,
		`{"method":"a"}`:                                                "",
		`{"id":1,"result":{}}`:                                          "",
		`{"id":{"a":1},"method":"a"}`:                                   "",
		`[{"id":1,"method":"a"}]`:                                       "",
		`{"method":"a","id":"` + strings.Repeat("a", maxIDBytes) + `"}`: "",
	} {
		got, want := "", ""
		if answer := mcp.Answerer(streaming, []byte(body)); answer != nil {
			got = string(answer(`"no"`))
		}
		if id != "" {
			want = `{"jsonrpc":"2.0","id":` + id + `,"error":{"code":403,"message":"\"no\""}}` + "\n"
		}
		if got != want {
			t.Errorf("%.80s\ngot %s; want %s", body, got, want)
		}
	}
	if mcp.Answerer(http.Header{"Accept": {"*/*"}}, []byte(rpc(`"method":"a"`))) != nil {
		t.Error("a client of the older transport got an answer that it would ignore")
	}
}

// FuzzMCP holds the reader against encoding/json, which folds case and takes a repeated key's last value.
func FuzzMCP(f *testing.F) {
	f.Add(callOf(`"name":"a b","arguments":{}`))
	f.Add(callOf(`"name":"a","Name":"b"`))
	f.Add(rpc(`"method":"ping","METHOD":"tools/call","params":{"name":"a"}`))
	f.Fuzz(func(t *testing.T, body string) {
		mcp.Answerer(http.Header{"Accept": {"text/event-stream"}}, []byte(body))
		operations, err := mcpPosts.read(t, body)
		var seen struct {
			Method string
			Params struct{ Name string }
		}
		if err != nil || json.Unmarshal([]byte(body), &seen) != nil || seen.Method != toolCall {
			return
		}
		if len(operations) == 0 {
			t.Fatalf("%q calls a tool unnoticed", body)
		}
		if tool, _ := url.PathUnescape(operations[0]); tool != seen.Params.Name {
			t.Errorf("%q calls %q, and not %q", body, seen.Params.Name, tool)
		}
	})
}
