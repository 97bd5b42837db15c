package protocol

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func inMessage(block string) string {
	return `{"messages":[{"role":"user","content":[` + block + `]}]}`
}

const (
	fetchTool = `{"type":"web_fetch_20250910","name":"web_fetch","max_uses":1}`
	urlSource = `{"type":"url","url":"https://example.com/"}`
	urlImage  = `{"type":"image","source":` + urlSource + `}`
	mcpServer = `[{"type":"url","name":"a","url":"https://example.com/"}]`
	madeFile  = `{"type":"bash_code_execution_output","file_id":"f"}`
	addition  = `{"type":"tool_addition",` +
		`"tool":{"type":"tool_definition","definition":` + fetchTool + `}}`
)

var modelCalls = []reading{
	// These reach nothing.
	{` {"model":"m","max_tokens":1,"stream":true,"system":"s","stop_sequences":["a"],
		"thinking":{"type":"adaptive"},"metadata":{"user_id":"u"},"tool_choice":{"type":"auto"},
		"output_config":{"effort":"low","format":{"type":"json_schema","schema":{"type":"url"}}},
		"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]}}` + "\r\n", ""},
	{`{"tools":[{"name":"a","input_schema":{"tools":[` + fetchTool + `]}},{"type":null}]}`, ""},
	{inMessage(`{"type":"tool_use","id":"1","name":"a","input":` + urlImage + `}`), ""},
	{inMessage(`{"type":"document","source":{"type":"base64","data":"AA=="}}`), ""},
	{inMessage(`{"type":"text","text":"cut short \ud83d","cache_control":{"type":"ephemeral"}}`), ""},
	{`{"container":null,"thread":null,"mcp_servers":[],"tomorrow":null}`, ""},
	{`{"safeguards":[{"type":"dangerous_tool_use","classifier_context":{"source":` + urlSource + `}}]}`, ""},
	{inMessage(`{"type":"tool_addition","tool":{"type":"tool_reference","name":"a"}}`), ""},
	{inMessage(`{"source":"https://example.com/","type":"search_result"}`), ""},
	{inMessage(`{"type":"server_tool_use","name":"web_search","input":{"query":"a"}}`), ""},
	{inMessage(`{"type":"web_search_tool_result","content":[{"type":"web_search_result","url":"u"}]}`), ""},

	// These fetch or store.
	{`{"tools":[{"name":"a"},` + fetchTool + `]}`, "web_fetch_20250910"},
	{`{"tools":` + fetchTool + `}`, "web_fetch_20250910"},
	{`{"tools":[[` + fetchTool + `]]}`, "web_fetch_20250910"},
	{`{"t\u006fols":[{"typ\u0065":"web\u005fsearch_1"}]}`, "web_search_1"},
	{`{"tools":[{"user_location":{"type":"approximate"},"type":"web_search_1"}]}`, "web_search_1"},
	{`{"tools":[{"type":"mcp_toolset","mcp_server_name":"a"}]}`, "mcp_toolset"},
	{`{"mcp_servers":` + mcpServer + `}`, "mcp_servers"},
	{`{"container":"c","thread":{"type":"create"}}`, "container thread"},
	{`{"system":[` + urlImage + `]}`, "url"},
	{inMessage(urlImage), "url"},
	{inMessage(`{"type":"tool_result","content":[` + urlImage + `]}`), "url"},
	{inMessage(`{"type":"image","source":{"type":"file","file_id":"f"}}`), "file"},
	{inMessage(`{"type":"image","source":{"type":"base64","url":"u"}}`), "url"},
	{inMessage(`{"type":"image","source":"https://example.com/"}`), "source"},
	{`{"tools":"web_search"}`, "tools"},
	{`{"mcp_servers":"https://example.com/"}`, "mcp_servers"},
	{`{"mcp_servers":[[{}]]}`, "mcp_servers"},
	{`{"container":"","thread":{}}`, "container thread"},
	{inMessage(`{"type":"image","url":"https://example.com/"}`), "url"},
	{inMessage(`{"source":"https://example.com/"}`), "source"},
	{inMessage(`{"type":"web_search_result","source":"https://example.com/"}`), "source"},
	{inMessage(`{"type":"search_result","source":` + urlSource + `}`), "url"},
	{inMessage(`{"type":"text","citations":[{"type":"char_location","file_id":"f"}]}`), "file_id"},
	{inMessage(`{"type":"tool_addition","tool":"web_search"}`), "tool"},
	{inMessage(madeFile), "bash_code_execution_output"},

	// One permit is enough for what belongs together.
	{inMessage(`{"source":{"type":"file"},"citations":[{"type":"char_location","file_id":"f"}]}`), "file"},
	{`{"tools":[{"type":"mcp_toolset"}],"mcp_servers":` + mcpServer + `}`, "mcp_servers"},
	{`{"tools":[{"type":"code_execution_20260120"}],"system":[` + madeFile + `]}`, "code_execution_20260120"},
	{`{"tools":[{"type":"web_search_1"}],"system":[` + madeFile + `]}`,
		"web_search_1 bash_code_execution_output"},

	// These are unknown.
	{`{"tomorrow":1}`, "tomorrow"},
	{`{"model":{"tomorrow":1}}`, "tomorrow"},
	{`{"tools":[{"type":"tomorrow","its_key":1}]}`, "tomorrow"},
	{`{"tools":[{"type":"custom","tomorrow":1}]}`, "tomorrow"},
	{`{"tools":[{"type":"Custom"}]}`, "Custom"},
	{`{"TOOLS":[` + fetchTool + `]}`, "TOOLS web_fetch_20250910"},
	{inMessage(`{"type":"tomorrow"}`), "tomorrow"},
	{`{"tomorrow":[]}`, "tomorrow"},
	{`{"safeguards":[{"type":"tomorrow"}]}`, "tomorrow"},
	{`{"safeguards":[{"type":"dangerous_tool_use","tomorrow":1}]}`, "tomorrow"},

	// Neither a harmless thing nor a permitted one admits what is inside it.
	{inMessage(addition), "web_fetch_20250910"},
	{inMessage(`{"type":"compaction","tool_changes":[` + addition + `]}`), "web_fetch_20250910"},
	{inMessage(`{"type":"document","source":{"type":"content","content":[` + urlImage + `]}}`), "url"},
	{inMessage(`{"type":"search_result","source":"s","content":[` + urlImage + `]}`), "url"},
	{`{"fallbacks":[{"tools":[` + fetchTool + `]}]}`, "tools web_fetch_20250910"},
	{`{"retries":[{"tools":[{"type":"tomorrow"}]}]}`, "retries tomorrow"},
	{`{"retries":[{"toolſ":[{"type":"tomorrow"}]}]}`, "retries tomorrow"},
	{`{"retries":[{"container":"c","thread":{}}]}`, "retries container thread"},
	{`{"retries":[{"MCP_servers":` + mcpServer + `}]}`, "retries MCP_servers mcp_servers"},
	{`{"tools":[{"type":"web_search_1","mcp_servers":` + mcpServer + `}]}`,
		"web_search_1 mcp_servers"},
	{`{"tomorrow":{"helpers":[` + fetchTool + `]}}`, "tomorrow web_fetch_20250910"},
	{`{"tomorrow":{"input":` + urlImage + `}}`, "tomorrow url"},
	{`{"tomorrow":{"picture":{"TYPE":"URL"}}}`, "tomorrow URL"},
}

func TestModelCallOperations(t *testing.T) {
	messages.wantOperations(t, modelCalls)
	counts.wantOperations(t, modelCalls)
}

func nested(open, end string, depth int) string {
	return strings.Repeat(open, depth) + "1" + strings.Repeat(end, depth)
}

func TestModelCallsThatNoPermitAdmits(t *testing.T) {
	messages.wantRefusals(t, []reading{
		{`{"tools":[` + fetchTool + `],"tools":[]}`, "repeats"},
		{`{"tools":[],"t\u006fols":[]}`, "repeats"},
		{`{"tools":[],"TOOLS":[]}`, "repeats"},
		{`{"container":"c","container":null}`, "repeats"},
		{`{"mcp_servers":["https://example.com/"]}`, "string in a list"},
		{`{"tools":[{"type":"web_search_1","Type":"tomorrow"}]}`, "repeats"},
		{`{"tomorrow":{"PRIVATE":1,"b":{"c":1},"PRIVATE":2}}`, "repeats"},
		{`{"tools":["web_search"]}`, "string in a list"},
		{`{"tools":[{"type":["web_search_1"]}]}`, "not a string"},
		{`{}{"tools":[]}`, "more after"},
		{`{} PRIVATE`, "more after"},
		{``, "not a JSON object"},
		{`[{}]`, "not a JSON object"},
		{`{"model":"PRIVATE`, "not valid JSON"},
		{`{"model":PRIVATE}`, "not valid JSON"},
		{`{"messages":[{},]}`, "not valid JSON"},
		{`{"model":1,}`, "not valid JSON"},
		{`{/**/}`, "not valid JSON"},
		{`{"tools\ud800":[]}`, "not valid JSON"},
		{"{\"model\":\"\xc3\"}", "UTF-8"},
		{`{"PRIVATE\n":1}`, "unusual characters"},
		{`{"tools":[{"type":"*"}]}`, "unusual characters"},
		{`{"` + strings.Repeat("a", maxNameBytes+1) + `":1}`, "name that is long"},
		{`{"a":{"` + strings.Repeat("a", maxKeyBytes) + `":1}}`, "more than 1024 bytes"},
		{`{"a":{` + numbered(`"N":1`, ",", maxObjectKeys+1) + `}}`, "more than 64 keys"},
		{inMessage(numbered(`{"type":"N"}`, ",", maxOperations+1)), "different operations"},
		{`{"system":` + nested("[", "]", maxDepth) + `}`, "nests"},
		{nested(`{"a":`, "}", maxDepth+1), "nests"},
		{inMessage(`{"input":` + nested("[", "]", maxSkippedDepth+1) + `}`), "nests"},
		{inMessage(`{"input":{"` + strings.Repeat("a", maxPathBytes) + `":1}}`), "long keys"},
		{inMessage(`{"input":{"a":1]}`), "not valid JSON"},
		{inMessage(`{"input":{"a"}}`), "not valid JSON"},
		{inMessage(`{"input":{{}:1}}`), "not valid JSON"},
	})
}

// FuzzModelCall compares the reader with a walk over what encoding/json makes of a
// body. Whatever fetches or stores there must be among the operations.
func FuzzModelCall(f *testing.F) {
	for _, c := range modelCalls {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		operations, err := messages.read(t, body)
		if err != nil {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		var call map[string]any
		if !json.Valid([]byte(body)) || decoder.Decode(&call) != nil {
			t.Fatal("the reader took what is not one JSON object")
		}
		for _, name := range reaching(call, "") {
			if !slices.Contains(operations, name) {
				t.Fatalf("%q is missing from %q", name, operations)
			}
		}
	})
}

// reaching lists what needs a permit in a value that stands under the key parent.
func reaching(value any, parent string) (names []string) {
	list, _ := value.([]any)
	for _, item := range list {
		names = append(names, reaching(item, parent)...)
	}
	fields, _ := value.(map[string]any)
	if kind, isText := fields["type"].(string); isText {
		isWebTool := strings.HasPrefix(kind, "web_fetch_2") || strings.HasPrefix(kind, "web_search_2")
		if isWebTool ||
			parent == "tools" && !slices.Contains(toolShape.types, kind) && impliedBy[kind] == "" ||
			parent == "source" && (kind == "url" || kind == "file") {
			names = append(names, kind)
		}
	}
	if parent == "mcp_servers" && fields != nil {
		names = append(names, parent)
	}
	for key, field := range fields {
		switch strings.ToLower(strings.ToUpper(key)) {
		case "input", "input_schema", "input_examples", "schema", "configs", "trigger",
			"classifier_context":
			continue
		case "container", "thread":
			if field != nil {
				names = append(names, key)
			}
		}
		names = append(names, reaching(field, key)...)
	}
	return names
}
