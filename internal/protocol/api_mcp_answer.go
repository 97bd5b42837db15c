package protocol

import (
	"net/http"
	"strings"
)

const (
	// mcpRefused is outside the codes that JSON-RPC and MCP keep for themselves, on some of which
	// a client would start a new session.
	mcpRefused = "403"
	maxIDBytes = 256
)

// mcpError returns a JSON-RPC error. The id is JSON.
func mcpError(id, message string) []byte {
	return []byte(`{"jsonrpc":"2.0","id":` + id +
		`,"error":{"code":` + mcpRefused + `,"message":` + quoteJSON(message) + "}}\n")
}

// mcpAnswerer answers a request as its server would have. The older transport's clients, which
// accept no stream here, ignore the body of a success, and would wait for an answer.
func mcpAnswerer(header http.Header, body []byte) Answer {
	if !strings.Contains(strings.Join(header["Accept"], ","), "text/event-stream") {
		return nil
	}
	id := ""
	hasMethod := false
	j := newJSONReader(body)
	// A fault has been reported already, and the id may come before it.
	_ = j.members(func(key string) error {
		hasMethod = hasMethod || key == "method"
		if kind := j.next(); key != "id" || kind != '"' && kind != '0' {
			return j.skip()
		}
		value, err := j.decoder.ReadValue()
		if len(value) <= maxIDBytes {
			id = strings.ToValidUTF8(string(value), "")
		}
		return err
	})
	if id == "" || !hasMethod {
		return nil
	}
	return func(message string) []byte { return mcpError(id, message) }
}
