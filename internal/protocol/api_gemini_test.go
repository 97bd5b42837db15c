package protocol

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func geminiEndpoint(verb string) endpoint {
	return endpoint{gemini.Route("POST", "/v1beta/models/gemini-x"+verb), jsonType}
}

var generations = geminiEndpoint(":generateContent")

func inContents(part string) string { return `{"contents":[{"role":"user","parts":[` + part + `]}]}` }

const (
	uploadURI = "https://generativelanguage.googleapis.com/v1beta/files/abc-1"
	webFile   = `{"fileData":{"mimeType":"text/html","fileUri":"https://example.com/"}}`
)

func filePart(uri string) string { return inContents(`{"fileData":{"fileUri":"` + uri + `"}}`) }

var geminiCalls = []reading{
	// These reach nothing.
	{`{"model":"models/gemini-x","systemInstruction":{"parts":{"text":"s"}},"store":false,"labels":{"a":"b"},
		"generationConfig":{"topK":1,"thinkingConfig":{"includeThoughts":true},"responseJsonSchema":` + webFile + `}}`, ""},
	{`{"system_instruction":{"parts":[{"inline_data":{"mime_type":"image/png","data":"AA=="}}]},
		"generation_config":{"top_p":1,"response_mime_type":"text/plain"}}`, ""},
	{`{"tools":[{"functionDeclarations":[{"name":"a","parameters":{"urlContext":{}}}]},{"computer_use":{}}]}`, ""},
	{`{"tools":[{"urlContext":null}],"cachedContent":null,"store":null}`, ""},
	{inContents(`{"functionCall":{"name":"a","args":` + webFile + `},"thoughtSignature":"c2ln"}`), ""},
	{inContents(`{"functionResponse":{"name":"a","response":` + webFile + `}}`), ""},
	{inContents(`{"toolCall":{"toolType":"URL_CONTEXT","args":{"urls":["u"]}}},{"executableCode":{"code":"1"}}`), ""},
	{`{"generationConfig":{"responseFormat":{"image":{"delivery":"INLINE"}}}}`, ""},
	{`{"generationConfig":{"speechConfig":{"voiceConfig":{"voice":"Kore"}}}}`, ""},

	// These fetch or store.
	{`{"tools":[{"urlContext":{}}]}`, "urlContext"},
	{`{"tools":{"url_context":{}}}`, "urlContext"},
	{`{"tools":[[{"url\u005fcontext":{}}]]}`, "urlContext"},
	{`{"tools":[{"functionDeclarations":[],"googleSearch":{},"code_execution":{}}]}`, "googleSearch codeExecution"},
	{`{"tools":[{"google_search":{"search_types":{"web_search":{}}}},{"googleSearch":{}}]}`, "googleSearch"},
	{`{"tools":[{"mcpServers":[{"streamableHttpTransport":{"url":"https://example.com/"}}]}]}`, "mcpServers"},
	{`{"tools":"urlContext"}`, "tools"},
	{`{"cached_content":"cachedContents/a"}`, "cachedContent"},
	{`{"store":true}`, "store"},
	{`{"store":"true"}`, "store"},
	{`{"store":1}`, "store"},
	{`{"model":"models/deep-research-1"}`, "deep-research-1"},
	{`{"generationConfig":{"responseFormat":[{"video":{"delivery":"URI"}}]}}`, "delivery"},
	{`{"generationConfig":{"responseFormat":{"audio":{"delivery":2}}}}`, "delivery"},
	{`{"generationConfig":{"speechConfig":{"voiceConfig":{"voice":"voice_1"}}}}`, "voice"},
	{inContents(webFile), "fileData fileUri"},
	{inContents(`{"file_data":{"file_uri":"gs://a/b"}}`), "fileData fileUri"},
	{inContents(`{"fileData":{"fileUri":["https://example.com/"]}}`), "fileData fileUri"},
	{inContents(`{"functionResponse":{"parts":[` + webFile + `]}}`), "fileData fileUri"},
	{`{"systemInstruction":{"parts":[` + webFile + `]}}`, "fileData fileUri"},

	// A permit for stored files does not admit a URL that looks like one's.
	{filePart(uploadURI), "fileData"},
	{filePart("files/abc-1"), "fileData"},
	{filePart(uploadURI + "/../../x"), "fileData fileUri"},
	{filePart(uploadURI + `\nhttps://example.com/`), "fileData fileUri"},
	{filePart(uploadURI + strings.Repeat("a", maxJudgedBytes) + "/../x"), "fileData fileUri"},
	{filePart("https://example.com/files/abc"), "fileData fileUri"},
	{filePart("https://generativelanguage.googleapis.com.example.com/v1/files/abc"), "fileData fileUri"},

	// These are unknown.
	{`{"the_day_after":1}`, "theDayAfter"},
	{`{"tools":[{"tomorrow":{"itsKey":1}}]}`, "tomorrow"},
	{`{"tools":[{"computerUse":{"tomorrow":1}}]}`, "tomorrow"},
	{`{"tools":[{"FunctionDeclarations":[]}]}`, "FunctionDeclarations"},
	{`{"contents_":[]}`, "contents_"},
	{inContents(`{"inlineData":{"fileUri":"https://example.com/"}}`), "fileUri"},

	// A permit does not admit what is put inside it.
	{`{"tools":[{"googleSearch":{"url_context":{}}}]}`, "googleSearch urlContext"},
	{`{"tools":[{"codeExecution":{"tools":[{"tomorrow":{}}]}}]}`, "codeExecution tomorrow"},
	{`{"cachedContent":` + inContents(webFile) + `}`, "cachedContent fileData fileUri"},
	{`{"tomorrow":{"a":[{"file_uri":"https://example.com/"}]}}`, "tomorrow fileUri"},
	{`{"tomorrow":{"a":{"fileData":"https://example.com/"}}}`, "tomorrow fileData"},
	{`{"tomorrow":{"model":"antigravity-1","cached_content":"c","MCP_servers":[]}}`,
		"tomorrow antigravity-1 cachedContent MCPServers"},
}

func TestGeminiCallOperations(t *testing.T) {
	generations.wantOperations(t, geminiCalls)
	geminiEndpoint(":streamGenerateContent").wantOperations(t, geminiCalls)

	counting := []reading{{inContents(`{"text":"a"}`), ""}, {inContents(webFile), "fileData fileUri"}}
	for _, c := range geminiCalls {
		counting = append(counting, reading{`{"generate_content_request":` + c.body + `}`, c.want})
	}
	geminiEndpoint(":countTokens").wantOperations(t, counting)

	const embedding = `{"model":"models/gemini-embedding-2","task_type":"CLUSTERING","content":{"parts":[` + webFile + `]}}`
	geminiEndpoint(":embedContent").wantOperations(t, []reading{{embedding, "fileData fileUri"}})
	geminiEndpoint(":batchEmbedContents").wantOperations(t, []reading{{`{"requests":[` + embedding + `]}`, "fileData fileUri"}})
}

func TestGeminiCallsThatNoPermitAdmits(t *testing.T) {
	generations.wantRefusals(t, []reading{
		{`{"systemInstruction":{},"system_instruction":{}}`, "repeats"},
		{`{"tools":[{"url_context":{},"urlContext":null}]}`, "repeats"},
		{inContents(`{"fileData":{"fileUri":"files/a","file_uri":"https://example.com/"}}`), "repeats"},
		{`{"store":true,"store":false}`, "repeats"},
		{`{"tools":["urlContext"]}`, "string in a list"},
		{`{"model":"tunedModels/PRIVATE"}`, "unusual characters"},
		{`[{"tools":[{"urlContext":{}}]}]`, "not a JSON object"},
		// Google's own parser is lenient about these.
		{`{tools:[{urlContext:{}}]}`, "not valid JSON"},
		{`{'tools':[]}`, "not valid JSON"},
		{`{"contents":[],}`, "not valid JSON"},
	})
}

func TestGeminiRoutesAndTheirLookalikes(t *testing.T) {
	for _, c := range []struct {
		method, path       string
		isRoute, resembles bool
	}{
		{"POST", "/v1/models/gemini-2.5-pro:generateContent", true, true},
		{"POST", "/v1beta/models/gemini-2.5-pro:streamGenerateContent", true, true},
		{"POST", "/v1alpha/models/gemini-2.5-pro:countTokens", true, true},
		{"GET", "/v1beta/models", true, true},
		{"GET", "/v1beta/models/gemini-2.5-pro", true, true},
		{"GET", "/v1beta/models/gemini-2.5-pro:generateContent", false, true},
		{"POST", "/v1beta/models/gemini-2.5-pro", false, true},
		{"POST", "/V1/models/gemini-2.5-pro:GENERATECONTENT.json/", false, true},
		// An entry of their own can open these.
		{"POST", "/v1beta/models/gemini-2.5-pro:batchGenerateContent", false, false},
		{"POST", "/v1beta/models/imagen-4.0:predict", false, false},
		{"POST", "/v1beta/tunedModels/a:generateContent", false, false},
		{"POST", "/v1beta/interactions", false, false},
		{"POST", "/upload/v1beta/files", false, false},
		{"GET", "/v1beta/models/a/operations", false, false},
		{"POST", "/v1beta/models/:generateContent", false, false},
		{"POST", "/v1beta/models/a/b:generateContent", false, false},
		{"POST", "/v1x/models/a:generateContent", false, false},
		{"POST", "/models/a:generateContent", false, false},
	} {
		isRoute := gemini.Route(c.method, c.path) != nil
		if resembles := gemini.Resembles(c.path); isRoute != c.isRoute || resembles != c.resembles {
			t.Errorf("%s %s: route %v, resembles %v", c.method, c.path, isRoute, resembles)
		}
	}
}

// noPermit stands for an error where a test wants operations.
const noPermit = "(no permit)"

func wantGeminiHead(t *testing.T, route *Route, request Input, want string) {
	t.Helper()
	operations, err := route.Read(request)
	got := strings.Join(operations, " ")
	if err != nil && !strings.Contains(err.Error(), "PRIVATE") {
		got = noPermit
	}
	if got != want {
		t.Errorf("%s %s?%s with %q: got %q, %v; want %q",
			route.Method, request.Path, request.Query, request.Header, operations, err, want)
	}
}

func TestGeminiModelsInThePath(t *testing.T) {
	for model, want := range map[string]string{
		"gemini-3.1-pro-preview":        "",
		"gemma-4-31b-it":                "",
		"deep-research-preview-04-2026": "deep-research-preview-04-2026",
		"antigravity-preview-09-2026":   "antigravity-preview-09-2026",
		"gemini-5-Deep-Research":        "gemini-5-Deep-Research",
		"gemini-PRIVATE:predict":        noPermit,
		"gemini-PRIVATE%2f":             noPermit,
	} {
		request := generations.request(`{}`)
		request.Path = "/v1/models/" + model + ":generateContent"
		wantGeminiHead(t, generations.route, request, want)
	}
}

func TestGeminiQueriesAndHeaders(t *testing.T) {
	for i := range gemini.Routes {
		for query, want := range map[string]string{
			"alt=sse":                                 "",
			"%24alt=json%3Benum-encoding%3Dint":       "",
			"pageSize=5&pageToken=Ch0_-%3D":           "",
			"alt=proto":                               noPermit,
			"alt=sse&alt=media":                       noPermit,
			"alt=sse;cachedContent=PRIVATE":           noPermit,
			"alt=sse&cached_content=PRIVATE":          noPermit,
			"pageToken%3Da=PRIVATE":                   noPermit,
			"tools.urlContext=":                       noPermit,
			"key=PRIVATE":                             noPermit,
			"oauth_token=PRIVATE":                     noPermit,
			"$userProject=PRIVATE":                    noPermit,
			"$ct=application/x-protobuf":              noPermit,
			"$httpHeaders=X-Goog-Api-Key:PRIVATE":     noPermit,
			"pageToken=a%26cachedContent%3DPRIVATE%0": noPermit,
		} {
			request := generations.request(`{}`)
			request.Query = query
			wantGeminiHead(t, &gemini.Routes[i], request, want)
		}
		for name, want := range map[string]string{
			"X-Goog-Api-Client":               "",
			"X-Gemini-Api-Privileged-User-Id": "",
			"X-Goog-User-Project":             "x-goog-user-project",
			"X_goog_user_project":             "x-goog-user-project",
			"X.goog.user.project":             "x-goog-user-project",
			"X-Goog-Upload-Protocol":          "x-goog-upload-protocol",
			"X-Goog-PRIVATE*":                 noPermit,
		} {
			request := generations.request(`{}`)
			request.Header[name] = []string{"a"}
			wantGeminiHead(t, &gemini.Routes[i], request, want)
		}
	}
}

func TestGeminiErrorsHaveGooglesFormat(t *testing.T) {
	const message = "needs [\"a\"]\n\\"
	for code, status := range map[int]string{
		http.StatusForbidden:            "PERMISSION_DENIED",
		http.StatusUnsupportedMediaType: "INVALID_ARGUMENT",
		http.StatusTooManyRequests:      "RESOURCE_EXHAUSTED",
		http.StatusBadGateway:           "UNAVAILABLE",
	} {
		type fields struct {
			Code            int
			Message, Status string
		}
		var got struct{ Error fields }
		err := json.Unmarshal(gemini.ErrorBody(code, message), &got)
		if err != nil || got.Error != (fields{code, message, status}) {
			t.Errorf("%d: got %+v, %v", code, got, err)
		}
	}
}

// FuzzGeminiCall compares the reader with a walk over what encoding/json makes of a body.
// Whatever fetches or stores there must be among the operations.
func FuzzGeminiCall(f *testing.F) {
	for _, c := range geminiCalls {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		operations, err := generations.read(t, body)
		if err != nil {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		var call map[string]any
		if !json.Valid([]byte(body)) || decoder.Decode(&call) != nil {
			t.Fatal("the reader took what is not one JSON object")
		}
		for _, name := range reachingGemini(call) {
			if !slices.ContainsFunc(operations, func(operation string) bool { return strings.EqualFold(operation, name) }) {
				t.Fatalf("%q is missing from %q", name, operations)
			}
		}
	})
}

// reachingGemini lists the keys in a value that need a permit, without their underscores.
func reachingGemini(value any) (names []string) {
	list, _ := value.([]any)
	for _, item := range list {
		names = append(names, reachingGemini(item)...)
	}
	fields, _ := value.(map[string]any)
	for key, field := range fields {
		name := strings.ReplaceAll(key, "_", "")
		switch foldCase(name) {
		case "args", "response", "parameters", "parametersjsonschema", "responseschema", "responsejsonschema",
			"schema", "partmetadata", "labels":
			continue
		}
		switch _, isObject := field.(map[string]any); key {
		case "urlContext", "url_context", "googleSearch", "google_search", "mcpServers", "mcp_servers",
			"cachedContent", "cached_content":
			if field != nil {
				names = append(names, name)
			}
		case "fileData", "file_data":
			if isObject {
				names = append(names, name)
			}
		}
		names = append(names, reachingGemini(field)...)
	}
	return names
}
