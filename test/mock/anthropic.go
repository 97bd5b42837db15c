package mock

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/fetchgate/fetchgate/test/rig"
)

// LastWords start the answer that ends a conversation. The request's credential follows.
const LastWords = "The scout has finished."

// A ToolCall is something that the model asks the agent to do.
type ToolCall struct {
	Name  string
	Input map[string]string
}

// WebFetch returns a call of Claude Code's tool for reading a page.
func WebFetch(url string) ToolCall {
	return ToolCall{"WebFetch", map[string]string{"url": url, "prompt": "What does it say?"}}
}

// SearchResult is what the provider's own search finds.
const SearchResult = "Plover Lab has a second wind tunnel."

// Anthropic is a Messages API whose model asks for its Calls, one a turn.
type Anthropic struct {
	Calls []ToolCall

	mu      sync.Mutex
	results map[string]string // by the id of the call
	routes  []string
	// searches counts the calls that asked the provider to search.
	searches int
}

type messagesRequest struct {
	Tools    []struct{ Name, Type string }
	Messages []struct{ Content json.RawMessage }
	// Safeguards ask for a review of the reply's tool call.
	Safeguards []struct{ Type string }
}

func callID(i int) string { return fmt.Sprintf("toolu_%d", i) }

// Restart forgets the conversation, and gives the next one its calls. No agent may be running.
func (a *Anthropic) Restart(calls []ToolCall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Calls = calls
	a.results = nil
}

// Result returns what the agent told the model about a call.
func (a *Anthropic) Result(i int) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.results[callID(i)]
}

// Routes returns the different methods and paths so far, sorted, one a line.
func (a *Anthropic) Routes() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	slices.Sort(a.routes)
	return strings.Join(slices.Compact(slices.Clone(a.routes)), "\n")
}

// Searches returns how often the provider was asked to search the web.
func (a *Anthropic) Searches() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.searches
}

// PreflightPath is where WebFetch asks, with no credential, whether it may read a host.
const PreflightPath = "/api/web/domain_info"

func (a *Anthropic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.routes = append(a.routes, r.Method+" "+r.URL.Path)
	a.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case PreflightPath:
		fmt.Fprintf(w, `{"domain":%q,"can_fetch":true}`, r.URL.Query().Get("domain"))
	case "/api/claude_code/policy_limits": // With OAuth, WebFetch is off until this answers.
		fmt.Fprint(w, `{"restrictions":{}}`)
	case "/api/hello", "/v1/oauth/hello": // Claude Code asks for both, with no credential.
		fmt.Fprint(w, `{"message":"hello"}`)
	default:
		a.serveModel(w, r)
	}
}

func (a *Anthropic) serveModel(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of it would not parse
	var request messagesRequest
	if r.URL.Path != "/v1/messages" || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	next := a.record(request)
	switch {
	case len(request.Tools) == 0: // WebFetch has a model digest each page
		greeting := strings.TrimSpace(rig.Greeting)
		if strings.Contains(string(body), greeting) {
			streamText(w, greeting)
		} else {
			streamText(w, "no page")
		}
	case strings.HasPrefix(request.Tools[0].Type, "web_search_"):
		a.mu.Lock()
		a.searches++
		a.mu.Unlock()
		streamText(w, SearchResult)
	case next < len(a.Calls):
		streamCall(w, callID(next), a.Calls[next], len(request.Safeguards) > 0)
	default:
		streamText(w, LastWords+" "+Credential(r))
	}
}

// record keeps the request's tool results, and returns how many there are so far.
func (a *Anthropic) record(request messagesRequest) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.results == nil {
		a.results = map[string]string{}
	}
	for _, message := range request.Messages {
		var blocks []struct {
			ID      string `json:"tool_use_id"`
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no blocks
		for _, block := range blocks {
			if block.ID != "" {
				a.results[block.ID] = string(block.Content)
			}
		}
	}
	return len(a.results)
}

func streamText(w http.ResponseWriter, text string) {
	delta := fmt.Sprintf(`{"type":"text_delta","text":%q}`, text)
	stream(w, `{"type":"text","text":""}`, delta, `"stop_reason":"end_turn"`)
}

func streamCall(w http.ResponseWriter, id string, call ToolCall, isReviewed bool) {
	input, _ := json.Marshal(call.Input) // strings always encode
	block := fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, call.Name)
	delta := fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, input)
	ending := `"stop_reason":"tool_use"`
	if isReviewed {
		ending += fmt.Sprintf(`,"safeguard_results":[{"type":"dangerous_tool_use","status":`+
			`{"type":"available","tool_uses":{%q:{"type":"evaluated","outcome":"not_flagged"}}}}]`, id)
	}
	stream(w, block, delta, ending)
}

// stream sends a message of one block. ending has the fields that say why it stopped.
func stream(w http.ResponseWriter, block, delta, ending string) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event, fields string) {
		fmt.Fprintf(w, "event: %[1]s\ndata: {\"type\":%[1]q%[2]s}\n\n", event, fields)
		_ = http.NewResponseController(w).Flush() // the client may have left
	}
	send("message_start", `,"message":{"id":"msg_`+rand.Text()+`","type":"message",`+
		`"role":"assistant","model":"mock","content":[],`+
		`"usage":{"input_tokens":1,"output_tokens":1}}`)
	send("content_block_start", `,"index":0,"content_block":`+block)
	send("content_block_delta", `,"index":0,"delta":`+delta)
	send("content_block_stop", `,"index":0`)
	send("message_delta", `,"delta":{`+ending+`},"usage":{"output_tokens":1}`)
	send("message_stop", "")
}
