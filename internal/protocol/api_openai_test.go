package protocol

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
)

var (
	responses = endpoint{openAI.Route("POST", "/v1/responses"), jsonType}
	chats     = endpoint{openAI.Route("POST", "/v1/chat/completions"), jsonType}
)

func inInput(item string) string { return `{"input":[` + item + `]}` }
func inTools(tool string) string { return `{"tools":[` + tool + `]}` }
func inPart(part string) string  { return inInput(`{"role":"user","content":[` + part + `]}`) }

const (
	searchTool  = `{"type":"web_search","external_web_access":false}`
	linkedImage = `{"type":"input_image","image_url":"https://example.com/"}`
	storedFile  = `{"type":"input_file","file_id":"f"}`
)

var responseCalls = []reading{
	// These reach nothing.
	{`{"model":"gpt-6.3-astra","input":"Hello"}`, ""},
	{`{"store":true,"background":false,"previous_response_id":null,"include":["reasoning.encrypted_content"]}`, ""},
	{`{"model":"gpt-rosalind-research"}`, ""},
	{`{"model":"ft:gpt-5:acme:site-search-bot:1"}`, ""},
	{`{"model":"vendor/gpt-5@2"}`, ""},
	{`{"client_metadata":{"file_id":"f"},"metadata":{"prompt":"p"}}`, ""},
	{`{"text":{"format":{"type":"json_schema","name":"a","schema":` + linkedImage + `}}}`, ""},
	{`{"tool_choice":{"type":"allowed_tools","mode":"auto","tools":[{"type":"shell"}]}}`, ""},
	{inTools(`{"type":"function","name":"web_search","parameters":` + inTools(searchTool) + `}`), ""},
	{inTools(`{"environment":{"type":"local"},"type":"shell"}`), ""},
	{inTools(`{"type":"tool_search","execution":"client"},{"execution":"cl\u0069ent","type":"video_read"}`), ""},
	{inTools(`{"type":"computer_use_preview","environment":"linux"}`), ""},
	{inPart(`{"type":"input_image","image_url":"data:image\/png;base64,` + strings.Repeat(`A\/`, 999) + `"}`), ""},
	{inPart(`{"type":"input_file","file_data":"data:application/pdf;base64,AA=="}`), ""},
	{inPart(`{"type":"input_text","text":"cut short \ud83d"}`), ""},
	{inPart(`{"type":"output_text","annotations":[{"type":"url_citation","url":"https://example.com/"}]}`), ""},
	{inInput(`{"id":"msg_1","role":"assistant","content":"Hello"}`), ""},
	{inInput(`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"AA"}`), ""},
	{inInput(`{"type":"function_call_output","id":"1","output":"https://example.com/ \ud83d"}`), ""},
	{inInput(`{"type":"message","internal_chat_message_metadata_passthrough":{"a":[{"type":"skills"}]}}`), ""},

	// A list of tools is judged wherever it is.
	{inTools(`{"type":"function"},` + searchTool), "web_search"},
	{inTools(`{"type":"namespace","tools":[` + searchTool + `]}`), "web_search"},
	{inInput(`{"type":"additional_tools","tools":[{"type":"namespace","tools":[` + searchTool + `]}]}`), "web_search"},
	{inInput(`{"type":"tool_search_output","tools":[` + searchTool + `]}`), "web_search"},
	{inInput(`{"type":"configuration_update","tools":{"add":[{"definition":` + searchTool + `}]}}`), "web_search"},
	{inInput(`{"type":"configuration_update","tools":{"replace":[{"definition":{"type":"shell"}}]}}`), "shell"},
	{`{"tool_choice":{"type":"web_search_preview"}}`, "web_search_preview"},
	{`{"tools":"web_search"}`, "tools"},
	{inTools(`{"type":"mcp","server_url":"https://example.com/","headers":{"a":"b"}}`), "mcp"},
	{inTools(`{"server_url":"https://example.com/"}`), "server_url"},
	{inTools(`{"type":"file_search","vector_store_ids":["v"]}`), "file_search"},

	// These tools are harmless only where the client runs them.
	{inTools(`{"type":"shell"}`), "shell"},
	{inTools(`{"type":"shell","environment":null}`), "shell"},
	{inTools(`{"type":"shell","environment":{}}`), "shell"},
	{inTools(`{"type":"shell","environment":"{local}"}`), "shell"},
	{inTools(`{"type":"shell","environment":[{"type":"local"}]}`), "shell"},
	{inTools(`{"type":"shell","environment":{"skills":[{"type":"inline"}]}}`), "shell"},
	{inTools(`{"type":"shell","environment":{"type":"container_auto"}}`), "shell container_auto"},
	{inTools(`{"type":"tool_search"},{"type":"video_read","execution":"server"}`), "tool_search video_read"},
	{inTools(`{"type":"tool_search","execution":["client"]}`), "tool_search"},
	{inTools(`{"type":"tool_search","execution":"client\ud800"}`), "tool_search"},

	// These fetch.
	{inPart(linkedImage), "image_url"},
	{inPart(`{"type":"input_image","image_url":" data:"}`), "image_url"},
	{inPart(`{"type":"input_image","image_url":["data:image/png,","https://example.com/"]}`), "image_url"},
	{inPart(`{"type":"input_file","file_url":"https://example.com/data:"}`), "file_url"},
	{inPart(`{"type":"input_file","file_url":"data:,@example.com/"}`), "file_url"},
	{inPart(`{"type":"input_file","file_url":"data://example.com/"}`), "file_url"},
	{inPart(`{"type":"input_file","file_data":"https://example.com/"}`), "file_url"},
	{inPart(`{"type":"input_file","file_data":"` + strings.Repeat(`\n`, 200) + `https://example.com/"}`), "file_url"},
	{inPart(`{"type":"input_audio","audio_url":"https://example.com/"}`), "audio_url"},
	{inInput(`{"type":"function_call_output","output":[` + linkedImage + `]}`), "image_url"},
	{inInput(`{"type":"computer_call_output","output":{"type":"computer_screenshot","image_url":"u"}}`), "image_url"},
	{inInput(`{"output":{"audio":{"audio_url":"u"},"frames":[{"image_url":"u"}]}}`), "audio_url image_url"},
	{`{"model":"o3-deep-research"}`, "o3-deep-research"},
	{`{"model":"GPT-5-Se\u0061rch-API"}`, "GPT-5-Search-API"},
	{`{"model":"vendor/gpt-4o-search-preview:1"}`, "gpt-4o-search-preview"},
	{`{"model":"ft:gpt-4o-search-preview:acme"}`, "gpt-4o-search-preview"},

	// These use something stored.
	{`{"previous_response_id":"r","conversation":{"id":"c"}}`, "previous_response_id conversation"},
	{`{"background":true,"background_options":{}}`, "background"},
	{`{"background":1}`, "background"},
	{`{"background":"false"}`, "background"},
	{`{"prompt":{"id":"p"},"storage_routing":{}}`, "prompt storage_routing"},
	{inPart(storedFile), "file_id"},
	{inInput(`{"type":"item_reference","id":"msg_1"}`), "item_reference"},
	{inInput(`{"id":"msg_1"}`), "item_reference"},
	{inInput(`{"id":"msg_1","type":null,"role":"user","content":null}`), "item_reference"},
	{inInput(`{"type":"reasoning","id":"rs_1","summary":[]}`), "item_reference"},
	{inInput(`{"type":"reasoning","id":"rs_1","encrypted_content":""}`), "item_reference"},
	{inInput(`{"type":"image_generation_call","id":"ig_1"}`), "image_generation_call"},
	{inInput(`{"type":"web_search_call","id":"ws_1"}`), "web_search_call"},
	{inInput(`{"type":"mcp_approval_response","approve":true}`), "mcp_approval_response"},

	// One permit is enough for what belongs together.
	{`{"tools":[` + searchTool + `],"input":[{"type":"web_search_call","action":{"type":"open_page"}}]}`, "web_search"},
	{`{"tools":[` + searchTool + `],"input":[{"type":"file_search_call"}]}`, "web_search file_search_call"},
	{`{"tools":[{"type":"mcp"}],"input":[{"type":"mcp_list_tools","tools":[{"input_schema":{"a":1}}]}]}`, "mcp"},
	{inTools(`{"type":"code_interpreter","container":{"type":"auto","network_policy":{"type":"disabled"}}}`),
		"code_interpreter"},
	{inTools(`{"type":"image_generation","input_image_mask":{"image_url":"data:image/png,"}}`), "image_generation"},

	// These are unknown.
	{`{"tomorrow":1}`, "tomorrow"},
	{`{"messages":[]}`, "messages"},
	{inInput(`{"type":"tomorrow","id":"1"}`), "tomorrow"},
	{inPart(`{"type":"input_text","tomorrow":1}`), "tomorrow"},
	{inPart(`{"type":"input_image","Image_URL":"https://example.com/"}`), "Image_URL image_url"},

	// A permitted thing does not admit what is inside it.
	{inTools(`{"type":"image_generation","input_image_mask":{"image_url":"u","file_id":"f"}}`),
		"image_generation image_url file_id"},
	{inTools(`{"type":"code_interpreter","container":"cntr_1"}`), "code_interpreter container_reference"},
	{inTools(`{"type":"code_interpreter","container":{"file_ids":["f"],"network_policy":{"type":"allowlist"}}}`),
		"code_interpreter file_ids network_policy"},
	{inTools(`{"type":"shell","environment":{"type":"container_auto","network_policy":{},` +
		`"skills":[{"type":"skill_reference"}]}}`), "shell container_auto network_policy skill_reference"},
	{inTools(`{"type":"code_interpreter","container":{"network_policy":"open"}}`), "code_interpreter network_policy"},
	{`{"prompt":{"variables":{"parameters":` + linkedImage + `,"schema":` + storedFile + `}}}`, "prompt image_url file_id"},
	{`{"tomorrow":{"model":"gpt-5-search-api","input":[{"id":"1"}]}}`, "tomorrow gpt-5-search-api item_reference"},
	{`{"tomorrow":{"helpers":[` + searchTool + `],"TOOLS":[{"type":"shell"}]}}`, "tomorrow web_search shell"},
	{inInput(`{"type":"tomorrow","conversation":"c","file_url":"u"}`), "tomorrow conversation file_url"},
}

var chatCalls = []reading{
	{`{"model":"m","store":true,"messages":[{"role":"user","content":"Hello"}],"logit_bias":{"1":2}}`, ""},
	{inTools(`{"type":"function","function":{"name":"a","parameters":` + searchTool + `}}`), ""},
	{inMessage(`{"type":"image_url","image_url":{"url":"data:image/png;base64,AA","detail":"low"}}`), ""},
	{inMessage(`{"type":"file","file":{"file_data":"AA"}}`), ""},
	{`{"messages":[{"tool_calls":[{"index":0,"id":"1","type":"function","function":{"name":"a"}}]}]}`, ""},
	{`{"audio":{"format":"wav","voice":"alloy"}}`, ""},

	{`{"model":"gpt-4o-search-preview"}`, "gpt-4o-search-preview"},
	{`{"web_search_options":{}}`, "web_search_options"},
	{inTools(searchTool), "web_search"},
	{inMessage(`{"type":"image_url","image_url":{"url":"https://example.com/"}}`), "image_url"},
	{inMessage(`{"type":"image_url","image_url":"https://example.com/"}`), "image_url"},
	{inMessage(`{"type":"file","file":{"file_data":"https://example.com/"}}`), "file_url"},
	{inMessage(`{"type":"input_audio","input_audio":{"data":"https://example.com/"}}`), "audio_url"},
	{inMessage(`{"type":"file","file":{"file_id":"f"}}`), "file_id"},
	{`{"messages":[{"role":"assistant","audio":{"id":"a"}}]}`, "audio"},
	{`{"audio":{"voice":{"id":"v"}}}`, "voice"},
}

func TestOpenAICallOperations(t *testing.T) {
	for _, path := range []string{"/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens"} {
		endpoint{openAI.Route("POST", path), jsonType}.wantOperations(t, responseCalls)
	}
	chats.wantOperations(t, chatCalls)
	endpoint{openAI.Route("POST", "/v1/embeddings"), jsonType}.wantOperations(t, []reading{
		{`{"model":"m","input":[[1,2]],"encoding_format":"base64"}`, ""},
		{inInput(linkedImage), "type image_url"},
	})
}

func TestBase64PassesWhereverItIsCut(t *testing.T) {
	for _, escape := range []string{`\/`, `\n`, `\u002B`} {
		for shift := range len(escape) {
			data := strings.Repeat("A", 1+shift) + strings.Repeat(escape, maxJudgedBytes)
			responses.wantOperations(t, []reading{{inPart(`{"file_data":"` + data + `"}`), ""}})
		}
	}
}

func TestOpenAICallsThatNoPermitAdmits(t *testing.T) {
	responses.wantRefusals(t, []reading{
		{`{"model":"gpt-5-search-api","model":"m"}`, "repeats"},
		{inPart(`{"image_url":"https://PRIVATE/","image_url":"data:image/png,"}`), "repeats"},
		{inTools(`{"type":"tool_search","execution":"client","Execution":"server"}`), "repeats"},
		{inTools(`"web_search"`), "string in a list"},
		{`{"model":"gpt-5-search PRIVATE"}`, "unusual characters"},
		{`{"model":"` + strings.Repeat("a/", maxJudgedBytes) + `gpt-5-search-api"}`, "unusual characters"},
		{`{"model":"PRIVATE`, "not valid JSON"},
		{`{"instructions":"PRIVATE`, "not valid JSON"},
		{`{"background":fals}`, "not valid JSON"},
	})
}

func TestOpenAIHeads(t *testing.T) {
	for _, c := range []struct {
		query  string
		header http.Header
		want   string
	}{
		{"beta=true", http.Header{"Openai-Beta": {"responses_multi_agent=v1"}, "Openai-Project": {""}}, ""},
		{"", http.Header{"Openai-Organization": {"org-a"}, "Openai-Project": {"proj_a"}}, "organization.org-a project.proj_a"},
		{"", http.Header{"Openai_project": {"proj_a", "proj_b"}}, "project.proj_a project.proj_b"},
		{"", http.Header{"Openai.project": {"proj_a"}}, "project.proj_a"},
		{"", http.Header{"Openai-Project": {"proj_a, proj_b"}}, "the header openai-project is not the id of an account"},
		{"model=gpt-5-search-api", http.Header{}, "the URL has a query other than beta=true"},
	} {
		request := responses.request(`{}`)
		request.Query = c.query
		request.Header = c.header
		operations, err := responses.route.Read(request)
		got := strings.Join(operations, " ")
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("?%s with %q: got %q, want %q", c.query, c.header, got, c.want)
		}
	}
}

func TestOpenAIErrorHasATypeForItsStatus(t *testing.T) {
	const message = "needs [\"a\"]\n\\"
	for status, kind := range map[int]string{400: "invalid_request_error", 429: "rate_limit_error", 502: "server_error"} {
		var got struct {
			Error struct{ Message, Type string }
		}
		err := json.Unmarshal(openAI.ErrorBody(status, message), &got)
		if err != nil || got.Error.Message != message || got.Error.Type != kind {
			t.Errorf("%d: got %+v, %v", status, got, err)
		}
	}
}

func TestNoRouteOfOpenAIReadsWhatIsStored(t *testing.T) {
	for _, path := range []string{
		"/v1/responses/resp_1", "/v1/responses/resp_1/input_items", "/v1/chat/completions",
		"/v1/chat/completions/c/messages", "/v1/conversations/c", "/v1/files/f/content",
	} {
		if openAI.Route(http.MethodGet, path) != nil {
			t.Errorf("GET %s is a route", path)
		}
	}
}

// FuzzOpenAICall compares the reader with a walk over what encoding/json makes of a
// body. Whatever fetches or uses something stored there must be among the operations.
func FuzzOpenAICall(f *testing.F) {
	for _, c := range slices.Concat(responseCalls, chatCalls) {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, e := range []endpoint{responses, chats} {
			operations, err := e.read(t, body)
			if err != nil {
				continue
			}
			decoder := json.NewDecoder(strings.NewReader(body))
			decoder.UseNumber()
			var call map[string]any
			if !json.Valid([]byte(body)) || decoder.Decode(&call) != nil {
				t.Fatal("the reader took what is not one JSON object")
			}
			for _, name := range reachingOpenAI(call, "") {
				if !slices.Contains(operations, name) {
					t.Fatalf("%q is missing from %q", name, operations)
				}
			}
		}
	})
}

// reachingOpenAI lists what needs a permit in a value that stands under the key parent.
func reachingOpenAI(value any, parent string) (names []string) {
	switch value := value.(type) {
	case string:
		if slices.Contains([]string{"image_url", "file_url", "audio_url"}, parent) && !strings.HasPrefix(value, "data:") {
			return []string{parent}
		}
	case []any:
		for _, item := range value {
			names = append(names, reachingOpenAI(item, parent)...)
		}
	case map[string]any:
		if kind, _ := value["type"].(string); kind == "web_search" || kind == "mcp" || kind == "item_reference" {
			names = append(names, kind)
		}
		for key, field := range value {
			switch foldCase(key) {
			case "parameters", "schema", "input_schema", "output_schema", "annotations", "metadata",
				"client_metadata", "internal_chat_message_metadata_passthrough", "arguments", "parsed",
				"parsed_arguments", "action", "actions", "operation", "logprobs", "logit_bias":
				continue
			case "file_id", "file_ids", "previous_response_id", "conversation", "web_search_options":
				if field != nil {
					names = append(names, key)
				}
			}
			names = append(names, reachingOpenAI(field, key)...)
		}
	}
	return names
}
