package protocol

import (
	"errors"
	"net/http"
	"slices"
)

// anthropic is the Messages API, which fetches or stores for whoever asks. So a
// call passes only if all of it is known to reach nothing.
var anthropic = &Protocol{
	Name: "anthropic",
	Routes: []Route{
		modelCall("/v1/messages"),
		modelCall("/v1/messages/count_tokens"),
		{Method: http.MethodGet, Path: "/v1/models"},
		{Method: http.MethodGet, Path: "/v1/models/*"},
		// On a terminal, Claude Code does not start without this.
		{Method: http.MethodGet, Path: "/api/hello"},
		// Claude Code turns WebFetch off without these.
		{Method: http.MethodGet, Path: "/api/claude_code/settings"},
		{Method: http.MethodGet, Path: "/api/claude_code/policy_limits"},
		{Method: http.MethodGet, Path: "/api/web/domain_info"},
	},
	Alternatives: map[string]string{
		"thread": "a thread is stored by the provider, so give the SDK's toolRunner() " +
			"the parameter thread: false",
	},
	ErrorBody: func(message string) []byte {
		const start = `{"type":"error","error":{"type":"permission_error","message":`
		return []byte(start + quoteJSON(message) + "}}\n")
	},
}

func modelCall(path string) Route {
	return Route{
		Method:   http.MethodPost,
		Path:     path,
		MaxBytes: maxBodyBytes,
		Read:     readModelCall,
	}
}

func readModelCall(r Input) ([]string, error) {
	if r.Query != "" && r.Query != "beta=true" {
		return nil, errors.New("the URL has a query other than beta=true")
	}
	walker := shapeWalker{inUnknown: inUnknownParts}
	err := readJSON(r, func(j jsonReader) error {
		walker.json = j
		return walker.walk(callShape, 0)
	})
	return withoutImplied(walker.found), err
}

// impliedBy holds the operations that only come of another, with the pattern of that.
// A call that has the other needs no second permit for them.
var impliedBy = map[string]string{
	// These name the files that a container made.
	"code_execution_output":      "code_execution_20*",
	"bash_code_execution_output": "code_execution_20*",
	// A citation of a stored file names it.
	"file_id": "file",
	// This picks among the servers' tools.
	"mcp_toolset": "mcp_servers",
}

func withoutImplied(operations []string) []string {
	return slices.DeleteFunc(slices.Clone(operations), func(operation string) bool {
		cause, hasCause := impliedBy[operation]
		isCause := func(other string) bool { return matches(cause, other) }
		return hasCause && slices.ContainsFunc(operations, isCause)
	})
}
