package mock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// GeminiHost is where Google serves the Gemini API.
const GeminiHost = "generativelanguage.googleapis.com"

// Gemini is a Gemini API whose model asks for its Calls, one a turn.
type Gemini struct {
	Calls []ToolCall

	mu       sync.Mutex
	results  []string // of the calls, in their order
	requests []GeminiRequest
}

// A GeminiRequest is what the provider received.
type GeminiRequest struct {
	Route string // the method and the path
	Query string
	Key   string // from the header, or else from the query
	Body  string
}

type geminiCall struct {
	Contents []struct {
		Parts []struct {
			FunctionResponse *struct{ Response json.RawMessage }
		}
	}
	Tools            []struct{ FunctionDeclarations []struct{} }
	GenerationConfig struct{ ResponseJSONSchema *geminiSchema }
}

// Restart forgets the conversation, and gives the next one its calls. No agent may be running.
func (g *Gemini) Restart(calls []ToolCall) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.Calls = calls
	g.results = nil
	g.requests = nil
}

// Result returns what the agent told the model about a call.
func (g *Gemini) Result(i int) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i >= len(g.results) {
		return ""
	}
	return g.results[i]
}

// Requests returns those of the conversation so far.
func (g *Gemini) Requests() []GeminiRequest {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.requests)
}

func (g *Gemini) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of it would not parse
	key := cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"))
	g.mu.Lock()
	g.requests = append(g.requests, GeminiRequest{r.Method + " " + r.URL.Path, r.URL.RawQuery, key, string(body)})
	g.mu.Unlock()

	var call geminiCall
	if r.Method == http.MethodPost && json.Unmarshal(body, &call) != nil {
		http.Error(w, "the body is not a call", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	switch _, verb, _ := strings.Cut(r.URL.Path, ":"); {
	case verb == "generateContent":
		fmt.Fprint(w, geminiReply(g.answer(call, key), true))
	case verb == "streamGenerateContent":
		streamGeminiParts(w, g.answer(call, key))
	case verb == "countTokens":
		fmt.Fprint(w, `{"totalTokens":1}`)
	case verb == "batchEmbedContents":
		fmt.Fprint(w, `{"embeddings":[{"values":[0.5]}]}`)
	case strings.HasSuffix(r.URL.Path, "/models"):
		fmt.Fprint(w, `{"models":[{"name":"models/gemini-mock"}]}`)
	case strings.HasSuffix(r.URL.Path, "/models/gemini-mock"):
		fmt.Fprint(w, `{"name":"models/gemini-mock"}`)
	default:
		http.NotFound(w, r)
	}
}

// answer returns the parts of the model's next turn, in JSON.
func (g *Gemini) answer(call geminiCall, key string) []string {
	if schema := call.GenerationConfig.ResponseJSONSchema; schema != nil {
		// Gemini CLI asks in this way which model to use.
		return []string{geminiText(schema.sample())}
	}
	if next, exists := g.nextCall(call); exists {
		args, _ := json.Marshal(next.Input) // a test's input always encodes
		return []string{fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s},"thoughtSignature":"c2ln"}`, next.Name, args)}
	}
	return []string{geminiText(LastWords), geminiText(" " + key)}
}

// nextCall keeps a conversation's results, and returns the first call that has none. It goes by
// their order, since Gemini's calls need have no ids.
func (g *Gemini) nextCall(call geminiCall) (ToolCall, bool) {
	if len(call.Tools) == 0 || len(call.Tools[0].FunctionDeclarations) == 0 {
		return ToolCall{}, false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.results = nil
	for _, content := range call.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				g.results = append(g.results, string(part.FunctionResponse.Response))
			}
		}
	}
	if len(g.results) >= len(g.Calls) {
		return ToolCall{}, false
	}
	return g.Calls[len(g.results)], true
}

func geminiText(text string) string { return fmt.Sprintf(`{"text":%q}`, text) }

func geminiReply(parts []string, isLast bool) string {
	ending := ""
	if isLast {
		ending = `,"finishReason":"STOP"`
	}
	return `{"candidates":[{"index":0,"content":{"role":"model","parts":[` + strings.Join(parts, ",") + `]}` + ending +
		`}],"usageMetadata":{"promptTokenCount":1,"candidatesTokenCount":1,"totalTokenCount":2}}`
}

// streamGeminiParts sends each part as an event of its own.
func streamGeminiParts(w http.ResponseWriter, parts []string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := range parts {
		fmt.Fprintf(w, "data: %s\r\n\r\n", geminiReply(parts[i:i+1], i == len(parts)-1))
		_ = http.NewResponseController(w).Flush() // the client may have left
	}
}

// A geminiSchema describes the JSON that a call asks for.
type geminiSchema struct {
	Type       string
	Enum       []json.RawMessage
	Required   []string
	Properties map[string]geminiSchema
}

// sample returns the least JSON that fits the schema.
func (s geminiSchema) sample() string {
	if len(s.Enum) > 0 {
		return string(s.Enum[0])
	}
	switch strings.ToLower(s.Type) {
	case "object":
		var members []string
		for _, key := range s.Required {
			members = append(members, fmt.Sprintf("%q:%s", key, s.Properties[key].sample()))
		}
		return "{" + strings.Join(members, ",") + "}"
	case "integer", "number":
		return "1"
	}
	return `"mock"`
}
