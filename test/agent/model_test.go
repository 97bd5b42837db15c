//go:build linux

package agent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	dummyKey  = "dummy-key"
	lastWords = "The scout has finished."
)

type toolCall struct {
	name  string
	input map[string]string
}

func webFetch(url string) toolCall {
	return toolCall{"WebFetch", map[string]string{"url": url, "prompt": "What does it say?"}}
}

// A model is a mock Messages API that asks for its calls, one a turn.
type model struct {
	calls []toolCall

	mu      sync.Mutex
	results map[string]string // by the id of the call
}

type messagesRequest struct {
	Tools    []struct{ Name string }
	Messages []struct{ Content json.RawMessage }
}

func callID(i int) string { return fmt.Sprintf("toolu_%d", i) }

// result returns what the agent told the model about a call.
func (m *model) result(i int) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results[callID(i)]
}

// start returns the lines of an allow list that admit the API, and its URL.
func (m *model) start(t *testing.T, site *rig.Site) (entry, url string) {
	t.Helper()
	const host = "model.test"
	m.results = map[string]string{}
	site.DNS.Set(host, "127.0.0.1")
	port := rig.NewOrigin(t, site.CA.ServerConfig(t, host), m.serve).Port
	return fmt.Sprintf("  - {host: %s, ports: [%d], addresses: [127.0.0.1/32]}\n", host, port), fmt.Sprintf("https://%s:%d", host, port)
}

func (m *model) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of it would not parse
	var request messagesRequest
	if r.URL.Path != "/v1/messages" || r.Header.Get("X-Api-Key") != dummyKey || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	const text = `{"type":"text","text":""}`
	switch next := m.record(request); {
	case len(request.Tools) == 0: // WebFetch has a model digest each page
		digest := "no page"
		if greeting := strings.TrimSpace(rig.Greeting); strings.Contains(string(body), greeting) {
			digest = greeting
		}
		stream(w, text, fmt.Sprintf(`{"type":"text_delta","text":%q}`, digest), "end_turn")
	case next < len(m.calls):
		input, _ := json.Marshal(m.calls[next].input) // strings always encode
		stream(w, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, callID(next), m.calls[next].name),
			fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, input), "tool_use")
	default:
		stream(w, text, fmt.Sprintf(`{"type":"text_delta","text":%q}`, lastWords), "end_turn")
	}
}

// record keeps the request's tool results, and returns how many there are so far.
func (m *model) record(request messagesRequest) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, message := range request.Messages {
		var blocks []struct {
			ID      string `json:"tool_use_id"`
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // plain text has no blocks
		for _, block := range blocks {
			if block.ID != "" {
				m.results[block.ID] = string(block.Content)
			}
		}
	}
	return len(m.results)
}

// stream sends a message of one block.
func stream(w http.ResponseWriter, block, delta, stopReason string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [][2]string{
		{"message_start", `,"message":{"id":"msg_` + rand.Text() + `","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stopReason + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %[1]s\ndata: {\"type\":%[1]q%[2]s}\n\n", event[0], event[1])
	}
}
