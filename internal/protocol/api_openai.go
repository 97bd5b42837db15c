package protocol

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// openAI is the Responses and Chat Completions APIs, which fetch for whoever asks. So a call
// passes only if all of it is known to reach nothing. api_openai_shapes.go says what that is.
var openAI = &Protocol{
	Name: "openai",
	Routes: []Route{
		openAICall("/v1/responses", responseShape),
		openAICall("/v1/responses/compact", responseShape),
		openAICall("/v1/responses/input_tokens", responseShape),
		openAICall("/v1/chat/completions", chatShape),
		openAICall("/v1/embeddings", embeddingShape),
		{Method: http.MethodGet, Path: "/v1/models"},
		{Method: http.MethodGet, Path: "/v1/models/*"},
	},
	Hosts: []string{
		"api.openai.com", "us.api.openai.com", "eu.api.openai.com", "ae.api.openai.com",
		"au.api.openai.com", "in.api.openai.com", "jp.api.openai.com",
	},
	KeyVariables: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
	Alternatives: map[string]string{
		"previous_response_id": "an earlier response is stored by the provider, so send its output again as input",
		"item_reference": "an item that has only its id is stored by the provider, so send the whole item, " +
			"as clients do with store: false",
	},
	// Codex sends a call five more times after a 403, and not after this.
	ForbiddenStatus: http.StatusBadRequest,
	ErrorBody: func(status int, message string) []byte {
		const form = `{"error":{"message":%s,"type":%q,"param":null,"code":"fetchgate_refused"}}` + "\n"
		return fmt.Appendf(nil, form, quoteJSON(message), openAIErrors.of(status))
	},
}

var openAIErrors = errorKinds{
	invalid: "invalid_request_error", forbidden: "invalid_request_error", limited: "rate_limit_error", failed: "server_error",
}

func openAICall(path string, body *shape) Route {
	read := func(r Input) ([]string, error) {
		if err := checkBetaQuery(r.Query); err != nil {
			return nil, err
		}
		accounts, err := chosenAccounts(r.Header)
		if err != nil {
			return nil, err
		}
		operations, err := readShaped(r, body, inUnknownOpenAIParts)
		return append(operations, accounts...), err
	}
	return Route{Method: http.MethodPost, Path: path, MaxBytes: maxBodyBytes, Read: read}
}

// chosenAccounts returns an operation for each organization or project that a header names, such
// as organization.org-abc. A key may belong to several, and the members of each can read the
// calls that are stored there.
func chosenAccounts(header http.Header) ([]string, error) {
	var accounts operationList
	for name, values := range header {
		name = foldHeader(name)
		if name != "openai-organization" && name != "openai-project" {
			continue
		}
		for _, id := range values {
			if id != "" && accounts.add(strings.TrimPrefix(name, "openai-")+"."+id) != nil {
				return nil, errors.New("the header " + name + " is not the id of an account")
			}
		}
	}
	slices.Sort(accounts)
	return accounts, nil
}

// judgeOpenAIModel returns the name of a model that searches the web without being given a tool.
func judgeOpenAIModel(name string) string {
	if tuned, isTuned := strings.CutPrefix(name, "ft:"); isTuned {
		name, _, _ = strings.Cut(tuned, ":") // The rest is its owner's choice.
	}
	// A gateway puts the provider or a version around a name.
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("/:@", r) }) {
		words := "-" + strings.ToLower(part) + "-"
		if !isPlainName(part) || strings.Contains(words, "-search-") || strings.Contains(words, "-deep-research-") {
			return part
		}
	}
	return ""
}

// judgeOpenAITool returns the type of a tool that the provider would run, though the client could.
func judgeOpenAITool(tool summary) string {
	switch kind := tool["type"]; {
	case kind == "shell" && tool["environment"] != "{local}",
		(kind == "tool_search" || kind == "video_read") && tool["execution"] != "client":
		return kind
	}
	return ""
}

// judgeOpenAIItem finds the items that the provider would look up by their id. A reference need
// not give its type, and reasoning is one unless it brings its own content.
func judgeOpenAIItem(item summary) string {
	_, hasID := item["id"]
	isMessage := item["role"] != "" && item["content"] != ""
	if hasID && (item["type"] == "" && !isMessage || item["type"] == "reasoning" && item["encrypted_content"] == "") {
		return "item_reference"
	}
	return ""
}

// judgeNetworkPolicy finds a container of the provider's that has a network.
func judgeNetworkPolicy(policy summary) string {
	if policy["type"] != "disabled" {
		return "network_policy"
	}
	return ""
}

// isDataURL requires a media type. Without its slash, a fetcher that guesses the scheme would
// take data:,@example.com for a login and a host.
func isDataURL(text string) bool {
	rest, hasScheme := strings.CutPrefix(text, "data:")
	mediaType, _, hasSlash := strings.Cut(rest, "/")
	return hasScheme && hasSlash && isPlainName(mediaType)
}

// dataURL is the shape of a URL that asks for operation, unless it holds its own content.
func dataURL(operation string) *shape {
	return object().judgingText(func(url string) string {
		if isDataURL(url) {
			return ""
		}
		return operation
	})
}

// inlineData is like dataURL, and also takes plain base64. Gateways fetch a URL that stands in its place.
func inlineData(operation string) *shape {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_=\r\n"
	return object().judgingText(func(text string) string {
		start := strings.TrimSuffix(text, ellipsis)
		isBase64 := strings.Trim(start, digits) == "" && strings.TrimLeft(start, "\r\n") == start
		if isBase64 || isDataURL(text) {
			return ""
		}
		return operation
	})
}
