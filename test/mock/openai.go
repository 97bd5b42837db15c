package mock

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// freeText is the key under which a [ToolCall] has the input of a custom tool.
const freeText = ""

// CustomCall returns a call of one of OpenAI's custom tools, which take text and not JSON.
func CustomCall(name, input string) ToolCall {
	return ToolCall{Name: name, Input: map[string]string{freeText: input}}
}

// OpenAI is the Responses and Chat Completions APIs, with and without streaming. Its model asks
// for the first of its Calls whose result the conversation lacks, and then says [LastWords].
// A request without tools, as for a session's title, gets those at once. A call's name may be
// NAMESPACE.NAME.
type OpenAI struct {
	Calls []ToolCall

	mu      sync.Mutex
	results map[int]string // by the number of the call
}

const openAICallPrefix = "call_"

type openAIRequest struct {
	Stream   bool
	Tools    []json.RawMessage
	Input    json.RawMessage
	Messages []openAIItem
}

// An openAIItem is an item of a response's input, or a message of a chat.
type openAIItem struct {
	CallID     string `json:"call_id"`
	Output     json.RawMessage
	ToolCallID string `json:"tool_call_id"`
	Content    json.RawMessage
	Tools      json.RawMessage
}

// An openAITurn is what the model does next.
type openAITurn struct {
	text   string // if there is no call
	callID string
	call   ToolCall
}

// Restart gives the next conversation its calls. It may resume the last. No agent may be running.
func (o *OpenAI) Restart(calls []ToolCall) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.Calls = calls
	o.results = nil
}

// Result returns what the agent told the model about a call, in JSON.
func (o *OpenAI) Result(i int) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.results[i]
}

func (o *OpenAI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var request openAIRequest
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&request) != nil {
		http.Error(w, "the body is not a call", http.StatusBadRequest)
		return
	}
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/responses":
		sendResponse(w, o.next(request, r), request.Stream)
	case "POST /v1/chat/completions":
		sendCompletion(w, o.next(request, r), request.Stream)
	case "POST /v1/responses/compact":
		fmt.Fprint(w, `{"object":"response.compaction","output":[{"type":"compaction","encrypted_content":"AA"}]}`)
	case "POST /v1/responses/input_tokens":
		fmt.Fprint(w, `{"object":"response.input_tokens","input_tokens":1}`)
	case "POST /v1/embeddings":
		fmt.Fprint(w, `{"object":"list","data":[{"object":"embedding","index":0,"embedding":"AACAPw=="}]}`)
	case "GET /v1/models":
		fmt.Fprint(w, `{"object":"list","data":[{"object":"model","id":"mock"}]}`)
	default:
		http.NotFound(w, r)
	}
}

// next keeps the request's tool results, and returns the turn that follows them.
func (o *OpenAI) next(request openAIRequest, r *http.Request) openAITurn {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.results == nil {
		o.results = map[int]string{}
	}
	var items []openAIItem
	_ = json.Unmarshal(request.Input, &items) // plain text has no items
	next := 0
	for _, item := range slices.Concat(items, request.Messages) {
		number, isOurs := strings.CutPrefix(item.CallID+item.ToolCallID, openAICallPrefix)
		result := string(item.Output) + string(item.Content)
		if i, err := strconv.Atoi(number); isOurs && err == nil && result != "" {
			o.results[i] = result
			next = i + 1
		}
	}
	hasTools := len(request.Tools) > 0 ||
		slices.ContainsFunc(items, func(item openAIItem) bool { return item.Tools != nil })
	if hasTools && next < len(o.Calls) {
		return openAITurn{callID: openAICallPrefix + strconv.Itoa(next), call: o.Calls[next]}
	}
	return openAITurn{text: LastWords + " " + Credential(r)}
}

// item returns the turn as an item of a response's output, as it starts and as it ends.
func (t openAITurn) item(id string) (start, whole string) {
	if t.callID == "" {
		const message = `{"type":"message","id":%q,"role":"assistant","status":"completed","content":[%s]}`
		return fmt.Sprintf(message, id, ""), fmt.Sprintf(message, id, outputText(t.text))
	}
	names := fmt.Sprintf(`"name":%q`, t.call.Name)
	if namespace, name, hasNamespace := strings.Cut(t.call.Name, "."); hasNamespace {
		names = fmt.Sprintf(`"namespace":%q,"name":%q`, namespace, name)
	}
	head := fmt.Sprintf(`"id":%q,"call_id":%q,"status":"completed",%s`, id, t.callID, names)
	if input, isCustom := t.call.Input[freeText]; isCustom {
		const call = `{"type":"custom_tool_call",%s,"input":%s}`
		return fmt.Sprintf(call, head, `""`), fmt.Sprintf(call, head, quote(input))
	}
	const call = `{"type":"function_call",%s,"arguments":%s}`
	return fmt.Sprintf(call, head, `""`), fmt.Sprintf(call, head, t.arguments())
}

// arguments returns the call's input as JSON, inside a JSON string.
func (t openAITurn) arguments() string {
	arguments, _ := json.Marshal(t.call.Input) // strings always encode
	return quote(string(arguments))
}

func outputText(text string) string {
	return `{"type":"output_text","annotations":[],"text":` + quote(text) + `}`
}

// sendResponse starts with reasoning, as real models do, so that clients send that back too.
func sendResponse(w http.ResponseWriter, turn openAITurn, isStreamed bool) {
	id := rand.Text()
	reasoning := `{"type":"reasoning","id":"rs_` + id + `","summary":[],"encrypted_content":"AA"}`
	start, item := turn.item("item_" + id)
	const response = `{"id":"resp_%s","object":"response","created_at":1,"model":"mock","status":%q,"output":[%s],` +
		`"usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}`
	whole := fmt.Sprintf(response, id, "completed", reasoning+","+item)
	if !isStreamed {
		fmt.Fprint(w, whole)
		return
	}
	sequence := 0
	send := func(event, fields string) {
		sendEvent(w, fmt.Sprintf("event: response.%[1]s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d,%s}",
			event, sequence, fields))
		sequence++
	}
	send("created", `"response":`+fmt.Sprintf(response, id, "in_progress", ""))
	send("output_item.added", `"output_index":0,"item":`+reasoning)
	send("output_item.done", `"output_index":0,"item":`+reasoning)
	send("output_item.added", `"output_index":1,"item":`+start)
	place := `"output_index":1,"item_id":"item_` + id + `",`
	switch {
	case turn.callID == "":
		send("content_part.added", place+`"content_index":0,"part":`+outputText(""))
		send("output_text.delta", place+`"content_index":0,"delta":`+quote(turn.text))
	case turn.call.Input[freeText] == "":
		send("function_call_arguments.delta", place+`"delta":`+turn.arguments())
	}
	send("output_item.done", `"output_index":1,"item":`+item)
	send("completed", `"response":`+whole)
}

func sendCompletion(w http.ResponseWriter, turn openAITurn, isStreamed bool) {
	fields, reason := `"content":`+quote(turn.text), "stop"
	if turn.callID != "" {
		index := ""
		if isStreamed {
			index = `"index":0,`
		}
		const calls = `"content":null,"tool_calls":[{%s"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]`
		fields, reason = fmt.Sprintf(calls, index, turn.callID, turn.call.Name, turn.arguments()), "tool_calls"
	}
	const completion = `{"id":"chatcmpl-1","object":%q,"created":1,"model":"mock",` +
		`"choices":[{"index":0,%q:{"role":"assistant",%s},"finish_reason":%q}]}`
	if !isStreamed {
		fmt.Fprintf(w, completion, "chat.completion", "message", fields, reason)
		return
	}
	sendEvent(w, "data: "+fmt.Sprintf(completion, "chat.completion.chunk", "delta", fields, reason))
	sendEvent(w, "data: [DONE]")
}

func sendEvent(w http.ResponseWriter, lines string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, lines+"\n\n")
	_ = http.NewResponseController(w).Flush() // the client may have left
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // strings always encode
	return string(quoted)
}
