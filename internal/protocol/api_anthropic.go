package protocol

import "net/http"

// anthropic is the Messages API, which fetches or stores for whoever asks. So a
// call passes only if all of it is known to reach nothing.
var anthropic = &Protocol{
	Name: "anthropic",
	Routes: []Route{
		{Method: http.MethodPost, Path: "/v1/messages", MaxBytes: maxBodyBytes, Read: readModelCall},
		{Method: http.MethodPost, Path: "/v1/messages/count_tokens", MaxBytes: maxBodyBytes, Read: readModelCall},
		{Method: http.MethodGet, Path: "/v1/models"},
		{Method: http.MethodGet, Path: "/v1/models/*"},
		// On a terminal, Claude Code does not start without this.
		{Method: http.MethodGet, Path: "/api/hello"},
		// Claude Code turns WebFetch off without these.
		{Method: http.MethodGet, Path: "/api/claude_code/settings"},
		{Method: http.MethodGet, Path: "/api/claude_code/policy_limits"},
		{Method: http.MethodGet, Path: "/api/web/domain_info"},
	},
	Hosts:        []string{"api.anthropic.com"},
	KeyVariables: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
	Alternatives: map[string]string{
		"thread": "a thread is stored by the provider, so give the SDK's toolRunner() " +
			"the parameter thread: false",
	},
	ErrorBody: func(status int, message string) []byte {
		start := `{"type":"error","error":{"type":"` + anthropicErrors.of(status) + `","message":`
		return []byte(start + quoteJSON(message) + "}}\n")
	},
}

var anthropicErrors = errorKinds{
	invalid: "invalid_request_error", forbidden: "permission_error", limited: "rate_limit_error", failed: "api_error",
}

func readModelCall(r Input) ([]string, error) {
	if err := checkBetaQuery(r.Query); err != nil {
		return nil, err
	}
	return readShaped(r, callShape, inUnknownParts)
}

// impliedBy holds the operations that only come of another.
var impliedBy = map[string]string{
	// These name the files that a container made.
	"code_execution_output":      "code_execution_20*",
	"bash_code_execution_output": "code_execution_20*",
	// A citation of a stored file names it.
	"file_id": "file",
	// This picks among the servers' tools.
	"mcp_toolset": "mcp_servers",
}

// These shapes follow the types of Anthropic's TypeScript SDK, and a test holds them
// against it. They have only what makes the provider fetch nothing and use nothing stored.
var (
	// Claude Code adds scope when it calls api.anthropic.com itself.
	cacheShape = object("ttl", "scope").typed("ephemeral")

	toolShape  = newToolShape()
	blockShape = newBlockShape()

	formatShape = object().typed("json_schema").with("schema", opaque)

	outputShape = object("effort").
			with("format", formatShape).
			with("task_budget", object("total", "remaining").typed("tokens"))

	messageShape = object("role", "clear_at").
			with("content", blockShape).
			with("output_config", outputShape)

	thinkingShape = object("budget_tokens", "display").
			typed("enabled", "disabled", "adaptive", "between_tools").
			with("block_binding", object("prefix_mismatch_behavior"))

	amountShape = object("value").typed("input_tokens", "tool_uses", "thinking_turns", "all")

	editShape = object("clear_tool_inputs", "exclude_tools", "instructions", "pause_after_compaction").
			typed("clear_tool_uses_20250919", "clear_thinking_20251015", "compact_20260112").
			with("clear_at_least", amountShape).
			with("keep", amountShape).
			with("trigger", amountShape)

	toolChoiceShape = object("name", "disable_parallel_tool_use").typed("auto", "any", "tool", "none")

	fallbackShape = object("model", "max_tokens", "speed").
			with("output_config", outputShape).
			with("thinking", thinkingShape)

	// Claude Code's auto mode has a classifier review tool calls, and tells it of the session.
	safeguardShape = object().
			typed("dangerous_tool_use").
			with("classifier_context", opaque).
			withoutText()

	// serverShape keeps an MCP server's type from needing the permit of a URL source.
	serverShape = object("name", "url", "authorization_token").
			typed("url").
			with("tool_configuration", object("allowed_tools", "enabled")).
			asking("mcp_servers").
			withoutText()

	callShape = object(
		"model", "max_tokens", "stream", "stop_sequences", "temperature", "top_p", "top_k",
		"service_tier", "speed", "inference_geo", "server_timeout_minutes").
		with("messages", messageShape).
		with("system", blockShape).
		with("tools", toolShape).
		with("tool_choice", toolChoiceShape).
		with("thinking", thinkingShape).
		with("metadata", object("user_id")).
		with("output_config", outputShape).
		with("output_format", formatShape).
		with("context_management", object().with("edits", editShape)).
		with("compaction", object("instructions").typed("summarize")).
		with("diagnostics", object("previous_message_id")).
		with("cache_control", cacheShape).
		with("fallbacks", fallbackShape).
		with("safeguards", safeguardShape).
		with("mcp_servers", serverShape).
		// The provider takes these two tokens only with the call that they came from, tools and all.
		with("fallback_credit_token", object("token", "mode")).
		with("resumption", object("token").typed("enabled", "disabled"))

	inUnknownParts = &coverage{
		// These are the keys under which the API nests tools, sources and schemas.
		shapes: map[string]*shape{
			"tools":        toolShape,
			"tool":         toolShape,
			"definition":   toolShape,
			"tool_changes": blockShape,
			"source":       blockShape.fields["source"],
			"content":      blockShape,
			"messages":     messageShape,
			"system":       blockShape,
			"mcp_servers":  serverShape,
			"input_schema": opaque,
			"schema":       opaque,
		},
		// These make the provider fetch or store.
		keys: []string{"mcp_servers", "container", "thread"},
		types: []string{
			"web_search_*", "web_fetch_*", "code_execution_*", "mcp_toolset", "url", "file",
			"container_upload",
		},
		impliedBy: impliedBy,
	}
)

// newToolShape is a function because a tool that is added later holds its definition.
func newToolShape() *shape {
	tool := object(
		"name", "description", "strict", "defer_loading", "eager_input_streaming", "allowed_callers").
		typed("custom").
		with("input_schema", opaque).
		with("input_examples", opaque).
		with("cache_control", cacheShape).
		withoutText()

	// The provider defines these, and the client runs them. configs turns their actions on and off.
	tool.typed(
		"bash_20241022", "bash_20250124", "memory_20250818", "wait_20261101",
		"text_editor_20241022", "text_editor_20250124", "text_editor_20250429", "text_editor_20250728",
		"computer_20241022", "computer_20250124", "computer_20251124",
		"computer_toolset_20260801", "browser_toolset_20260801").
		withKeys(
			"display_height_px", "display_width_px", "display_number", "enable_zoom",
			"max_characters", "max_wait_seconds").
		with("configs", opaque)

	// The provider runs these, but they only search the call's own tools, or ask a model
	// that has none.
	tool.typed(
		"tool_search_tool_bm25", "tool_search_tool_bm25_20251119",
		"tool_search_tool_regex", "tool_search_tool_regex_20251119", "advisor_20260301").
		withKeys("model", "max_tokens", "max_uses").
		with("caching", cacheShape)

	// These stand for a tool that is judged where it is defined.
	return tool.typed("tool_reference", "mcp_tool_reference", "mcp_toolset_reference", "tool_definition").
		withKeys("server_name").
		with("definition", tool)
}

// newBlockShape is a function because a block's content holds further blocks.
func newBlockShape() *shape {
	block := object(
		"text", "context", "title", "id", "name", "toolset_name", "tool_use_id", "is_error",
		"status", "tool_name", "thinking", "signature", "data", "encrypted_content")
	source := object("data", "media_type").
		typed("base64", "text", "content").
		with("content", block).
		withoutText()
	caller := object("tool_id").typed("direct", "code_execution_20250825", "code_execution_20260120")

	block.typed(
		"text", "image", "document", "search_result", "tool_use", "tool_result", "tool_reference",
		"thinking", "redacted_thinking", "compaction", "tool_addition", "tool_removal").
		with("content", block).
		with("source", source).
		withLabel("source", "search_result").
		with("input", opaque).
		with("citations", newCitationShape()).
		with("caller", caller).
		with("transformations", object("oversized_image")).
		with("cache_control", cacheShape).
		with("tool", toolShape).
		with("tool_changes", block)

	// The provider ignores a trigger that is sent back.
	block.typed("fallback").
		with("from", object("model")).
		with("to", object("model")).
		with("trigger", opaque)

	// This describes the client's own browser.
	change := object("tab_id", "download_id", "url", "path", "size_bytes", "error").
		typed("tab_opened", "download_started", "download_completed", "download_failed")
	block.typed("browser_state").
		with("tabs", object("tab_id", "title", "url", "active")).
		with("state_changes", change)

	return withServerToolHistory(block)
}

// withServerToolHistory adds the blocks that tell what the provider's tools did in earlier
// turns. The provider runs an unanswered one only if the call defines that tool, which
// is what needs the permit.
func withServerToolHistory(block *shape) *shape {
	return block.typed(
		"server_tool_use", "mcp_tool_use", "mcp_tool_result", "mcp_tool_listing",
		"web_search_tool_result", "web_search_tool_result_error", "web_search_result",
		"web_fetch_tool_result", "web_fetch_tool_result_error", "web_fetch_result",
		"advisor_tool_result", "advisor_tool_result_error", "advisor_result", "advisor_redacted_result",
		"tool_search_tool_result", "tool_search_tool_result_error", "tool_search_tool_search_result",
		"code_execution_tool_result", "code_execution_tool_result_error", "code_execution_result",
		"encrypted_code_execution_result",
		"bash_code_execution_tool_result", "bash_code_execution_tool_result_error",
		"bash_code_execution_result",
		"text_editor_code_execution_tool_result", "text_editor_code_execution_tool_result_error",
		"text_editor_code_execution_view_result", "text_editor_code_execution_create_result",
		"text_editor_code_execution_str_replace_result").
		withKeys(
			"server_name", "mcp_server_name", "error_code", "error_message", "page_age", "retrieved_at",
			"stop_reason", "return_code", "stdout", "encrypted_stdout", "stderr", "file_type",
			"is_file_update", "lines", "num_lines", "start_line", "total_lines", "new_lines",
			"new_start", "old_lines", "old_start").
		withLabel("url", "web_search_result", "web_fetch_result").
		with("tools", toolShape).
		with("tool_references", block)
}

func newCitationShape() *shape {
	return object(
		"enabled", "cited_text", "document_index", "document_title", "start_char_index",
		"end_char_index", "start_page_number", "end_page_number", "start_block_index",
		"end_block_index", "search_result_index", "encrypted_index", "title").
		typed("char_location", "page_location", "content_block_location",
			"search_result_location", "web_search_result_location").
		withLabel("source", "search_result_location").
		withLabel("url", "web_search_result_location")
}
