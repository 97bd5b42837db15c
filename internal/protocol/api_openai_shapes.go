package protocol

// These shapes follow the types of OpenAI's TypeScript SDK, and a test holds them against it.
// They have only what makes the provider fetch nothing and use nothing stored.
var (
	openAIModel  = object().judgingText(judgeOpenAIModel)
	openAITool   = newOpenAITool()
	openAIChoice = newOpenAIChoice()
	openAIPart   = newOpenAIPart()
	openAIItem   = newOpenAIItem()

	// Chat Completions has an object here, and Responses a string.
	openAIImageURL = dataURL("image_url").withKeys("detail").with("url", dataURL("image_url"))

	openAIFormat = object("name", "description", "strict").
			typed("text", "json_object", "json_schema").
			with("schema", opaque).
			with("json_schema", object("name", "description", "strict").with("schema", opaque))

	openAIText = object("verbosity").with("format", openAIFormat)

	openAIReasoning = object("context", "effort", "generate_summary", "mode", "summary").
			with("experimental", object().with("persistent", object("deadline")))

	// A container of the provider's needs its own permit, and so does its network.
	openAINetwork = object("allowed_domains").
			typed("disabled", "allowlist").
			with("domain_secrets", object("domain", "name", "value")).
			judgingText(func(string) string { return "network_policy" }).
			judging(judgeNetworkPolicy)

	openAISkill = object("name", "description", "path").
			typed("inline").
			with("source", object("data", "media_type").typed("base64"))

	openAIEnvironment = object().typed("local").with("skills", openAISkill)

	responseShape = newOpenAICall(
		"instructions", "include", "max_output_tokens", "max_tool_calls", "truncation", "personality",
		"background").
		with("input", openAIItem).
		with("text", openAIText).
		with("reasoning", openAIReasoning).
		with("context_management", object("compact_threshold").typed("compaction")).
		with("access_programs", object("cyber")).
		with("image", object("context_compression")).
		// Codex describes its session with this.
		with("client_metadata", opaque).
		judging(unlessFalse("background"))

	// A call that was put together from a stream may keep its index.
	chatCallShape = object("id", "index").
			typed("function", "custom").
			with("function", object("name", "arguments").with("parsed_arguments", opaque)).
			with("custom", object("name", "input"))

	chatMessageShape = object("role", "name", "refusal", "tool_call_id").
				with("content", openAIPart).
				with("tool_calls", chatCallShape).
				with("function_call", object("name", "arguments")).
				with("annotations", openAIPart.fields["annotations"]).
				with("parsed", opaque)

	chatShape = newOpenAICall(
		"frequency_penalty", "presence_penalty", "logprobs", "max_tokens", "max_completion_tokens",
		"modalities", "n", "reasoning_effort", "seed", "stop", "verbosity").
		with("messages", chatMessageShape).
		with("functions", openAITool).
		with("function_call", object("name")).
		with("response_format", openAIFormat).
		with("prediction", object().typed("content").with("content", openAIPart)).
		// A voice that is not a name is a stored recording.
		with("audio", object("format").with("voice", object("id").asking("voice"))).
		with("logit_bias", opaque)

	embeddingShape = object("input", "dimensions", "encoding_format", "user").with("model", openAIModel)

	inUnknownOpenAIParts = &coverage{
		// No key here is opaque, since a stored prompt's variables have any names, and may hold images.
		shapes: map[string]*shape{
			"tools":      openAITool,
			"definition": openAITool,
			"input":      openAIItem,
			"messages":   chatMessageShape,
			"model":      openAIModel,
			"image_url":  openAIImageURL,
			"file_url":   dataURL("file_url"),
			"file_data":  inlineData("file_url"),
			"audio_url":  dataURL("audio_url"),
			// A string names a container that is there already.
			"container": object("memory_limit").
				typed("auto").
				with("network_policy", openAINetwork).
				judgingText(func(string) string { return "container_reference" }),
			"network_policy": openAINetwork,
		},
		// These make the provider fetch, or use something stored.
		keys: []string{
			"file_id", "file_ids", "previous_response_id", "conversation", "prompt", "web_search_options",
		},
		types: []string{
			"web_search*", "mcp", "file_search", "code_interpreter", "image_generation", "container_auto",
			"container_reference", "skill_reference", "item_reference",
		},
		// The provider may look up what its tools did by an id, so a history of them needs their permit.
		impliedBy: map[string]string{
			"web_search_call":         "web_search*",
			"file_search_call":        "file_search",
			"code_interpreter_call":   "code_interpreter",
			"image_generation_call":   "image_generation",
			"mcp_call":                "mcp",
			"mcp_list_tools":          "mcp",
			"mcp_approval_request":    "mcp",
			"mcp_approval_response":   "mcp",
			"multi_agent_call":        "multi_agent",
			"multi_agent_call_output": "multi_agent",
			"background_options":      "background",
		},
	}
)

// newOpenAICall has what Responses and Chat Completions share, and these keys.
//
// store passes, since it is true when it is left out, as the SDK does. What is stored stays in
// the key's own account, and every way to use it or to read it back is closed.
func newOpenAICall(keys ...string) *shape {
	check := object("mode")
	return object(
		"stream", "store", "temperature", "top_p", "top_logprobs", "parallel_tool_calls", "service_tier",
		"prompt_cache_key", "prompt_cache_retention", "safety_identifier", "user").
		withKeys(keys...).
		with("model", openAIModel).
		with("tools", openAITool).
		with("tool_choice", openAIChoice).
		with("stream_options", object("include_obfuscation", "include_usage", "reasoning_summary_delivery")).
		with("prompt_cache_options", object("mode", "prewarm", "ttl")).
		with("moderation", object("model").with("policy", object().with("input", check).with("output", check))).
		with("metadata", opaque)
}

// newOpenAITool is a function because a namespace holds further tools. The client runs all of these.
func newOpenAITool() *shape {
	grammar := object("definition", "syntax").
		typed("text", "grammar").
		with("grammar", object("definition", "syntax"))
	tool := object(
		"name", "description", "strict", "allowed_callers", "async", "defer_loading", "execution",
		"display_height", "display_width").
		typed(
			"function", "custom", "namespace", "apply_patch", "local_shell", "shell", "computer",
			"computer_use_preview", "tool_search", "video_read").
		with("parameters", opaque).
		with("output_schema", opaque).
		with("format", grammar).
		with("environment", openAIEnvironment).
		withoutText().
		judging(judgeOpenAITool)
	tool.with("tools", tool)

	// Chat Completions nests a tool under its type.
	tool.with("function", tool).with("custom", tool)

	// An MCP server's listing describes its tools with these.
	tool.with("input_schema", opaque).with("annotations", opaque)

	// The item configuration_update changes the tools with these.
	return tool.with("add", tool).
		with("replace", tool).
		with("definition", tool).
		with("reference", openAIChoice).
		with("remove", openAIChoice)
}

// newOpenAIChoice is the shape of what stands for tools that are judged where they are defined.
func newOpenAIChoice() *shape {
	choice := object("name", "namespace", "mode").
		typed(
			"allowed_tools", "function", "custom", "namespace", "apply_patch", "shell", "computer",
			"computer_use", "computer_use_preview", "tool_search").
		with("function", object("name")).
		with("custom", object("name"))
	return choice.with("tools", choice).with("allowed_tools", choice)
}

// newOpenAIPart is the shape of a part of a message, or of a tool's output.
func newOpenAIPart() *shape {
	citation := object("url", "title", "start_index", "end_index")
	annotation := object("url", "title", "start_index", "end_index", "filename", "index").
		typed("url_citation", "file_citation", "container_file_citation", "file_path").
		with("url_citation", citation)
	audioFormat := object("sample_rate").
		typed("audio/pcm", "audio/wav", "audio/mpeg", "audio/mp4", "audio/webm", "audio/ogg")

	part := object("text", "refusal", "detail", "filename", "encrypted_content").
		typed(
			"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal", "encrypted_content",
			"input_image", "image_url", "input_file", "file", "input_audio", "computer_screenshot").
		with("image_url", openAIImageURL).
		with("file_url", dataURL("file_url")).
		with("audio_url", dataURL("audio_url")).
		with("file_data", inlineData("file_url")).
		with("file", object("filename").with("file_data", inlineData("file_url"))).
		with("input_audio", object("format").with("data", inlineData("audio_url"))).
		with("format", audioFormat).
		with("annotations", annotation).
		with("prompt_cache_breakpoint", object("mode", "ttl")).
		with("logprobs", opaque).
		// The SDK's parse() adds this to a reply.
		with("parsed", opaque)

	// This is what a shell's command gave.
	part.withKeys("stdout", "stderr", "created_by").
		with("outcome", object("exit_code").typed("exit", "timeout"))

	// This is a video that the client reads. One that the provider reads has a file_id.
	return part.typed("input_video_reference").
		withKeys("execution", "video_id", "duration_seconds", "has_audio", "height", "width", "source_fps").
		with("audio", object("start_seconds").with("audio_url", dataURL("audio_url"))).
		with("frames", object("timestamp_seconds").with("image_url", openAIImageURL))
}

// newOpenAIItem is the shape of an item of a response's input.
func newOpenAIItem() *shape {
	item := object("id", "role", "status", "phase", "encrypted_content", "created_by", "author", "recipient").
		typed("message", "agent_message", "reasoning", "compaction", "compaction_trigger").
		with("content", openAIPart).
		with("summary", openAIPart).
		with("agent", object("agent_name")).
		// Codex labels its items with this.
		with("internal_chat_message_metadata_passthrough", opaque).
		judging(judgeOpenAIItem)

	// These change the call from there on.
	item.typed("additional_tools", "tool_search_output", "configuration_update").
		with("tools", openAITool).
		with("reasoning", openAIReasoning).
		with("text", openAIText)

	// These tell the time.
	item.typed("reasoning_deadline", "current_time_reminder").withKeys("deadline", "reason", "current_time")

	// These are whole calls of earlier turns, and their results. The provider runs an unanswered
	// one only if the call defines that tool.
	safetyCheck := object("id", "code", "message")
	return item.typed(
		"function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output",
		"computer_call", "computer_call_output", "local_shell_call", "local_shell_call_output",
		"shell_call", "shell_call_output", "apply_patch_call", "apply_patch_call_output",
		"video_read_call", "video_read_call_output", "video_metadata_call", "video_metadata_call_output",
		"clock_call", "clock_call_output", "program", "program_output", "tool_search_call").
		withKeys(
			"call_id", "name", "namespace", "async", "input", "execution", "max_output_length", "code",
			"fingerprint", "result", "video_id", "compression", "modalities", "start_seconds", "end_seconds").
		with("output", openAIPart).
		with("environment", openAIEnvironment).
		with("caller", object("caller_id").typed("direct", "program")).
		with("pending_safety_checks", safetyCheck).
		with("acknowledged_safety_checks", safetyCheck).
		with("frames", object("fps").
			with("crop", object("height", "width", "x", "y")).
			with("size", object("height", "width"))).
		// These say what the model asked the client to do.
		with("arguments", opaque).
		with("parsed_arguments", opaque).
		with("action", opaque).
		with("actions", opaque).
		with("operation", opaque)
}
