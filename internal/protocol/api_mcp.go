package protocol

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

// mcp is the Model Context Protocol, towards a remote server: Streamable HTTP, and the older
// HTTP+SSE, whose messages are the same. An operation is a tool's name, or starts with one of
// the prefixes below. api_mcp_answer.go has the errors that its clients show.
var mcp = &Protocol{
	Name: "mcp",
	Routes: []Route{
		{Method: http.MethodPost, Path: "/mcp", MaxBytes: maxBodyBytes, Read: readMCPPost},
		// These open the server's stream, and end a session.
		{Method: http.MethodGet, Path: "/mcp", MaxBytes: 1, Read: readMCPHead},
		{Method: http.MethodDelete, Path: "/mcp", MaxBytes: 1, Read: readMCPDelete},
	},
	AnyPrefix:   true,
	AnyPath:     true,
	Prefixes:    []string{methodPrefix, keyPrefix},
	CheckPermit: checkMCPPermit,
	ErrorBody:   func(_ int, message string) []byte { return mcpError("null", message) },
	Answerer:    mcpAnswerer,
	// On a 403, Claude Code hides the message and asks for a login. On a 400 or a 404, clients
	// start a new session, or try the older transport.
	ForbiddenStatus: http.StatusUnprocessableEntity,
}

const (
	// No tool's name starts with one of these, since its colons are escaped.
	methodPrefix = "method:"
	keyPrefix    = "key:"

	toolCall = "tools/call"
	// maxToolBytes is for a name with its escapes. The protocol advises at most 128 characters.
	maxToolBytes = 200
)

// harmlessMCPMethods need no permit. A test holds them against the official SDK's types, which
// lack those that the protocol's version 2026-07-28 added.
var harmlessMCPMethods = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	"tools/list", "resources/list", "resources/templates/list", "prompts/list",
	"resources/read", "prompts/get", "completion/complete",
	"resources/subscribe", "resources/unsubscribe", "subscriptions/listen",
	// A task comes only of a tool's call.
	"tasks/list", "tasks/get", "tasks/result", "tasks/update", "tasks/cancel",
	"notifications/initialized", "notifications/cancelled", "notifications/progress",
	"notifications/roots/list_changed", "notifications/tasks/status",
}

var (
	mcpMessageKeys = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	mcpCallKeys    = []string{"name", "arguments", "_meta", "task", "inputResponses", "requestState"}
)

var errOtherSpelling = errors.New("the body has a key or method in another spelling, which servers read in different ways")

// An mcpMessage is what a body holds: a request, a notification, or an answer to the server.
type mcpMessage struct {
	keys      []string
	method    string
	paramKeys []string
	name      string // from params
}

func readMCPPost(r Input) ([]string, error) {
	if err := checkMCPQuery(r.Query); err != nil {
		return nil, err
	}
	var m mcpMessage
	if err := readJSON(r, m.read); errors.Is(err, errNoObject) {
		return nil, fmt.Errorf("%w; send each message of a batch on its own", err)
	} else if err != nil {
		return nil, err
	}
	if err := m.checkHeader(r.Header); err != nil {
		return nil, err
	}
	return m.operations()
}

func readMCPHead(r Input) ([]string, error) {
	start, err := r.Body.Peek(1)
	switch {
	case err != nil:
		return nil, err
	case len(start) > 0:
		return nil, errors.New("only a POST may have a body")
	}
	var none mcpMessage
	if err := none.checkHeader(r.Header); err != nil {
		return nil, err
	}
	return nil, checkMCPQuery(r.Query)
}

func readMCPDelete(r Input) ([]string, error) {
	if r.Header.Get("Mcp-Session-Id") == "" {
		return nil, errors.New("a DELETE without Mcp-Session-Id ends no session")
	}
	return readMCPHead(r)
}

// checkMCPQuery passes a server's settings and the older transport's session. Some frameworks
// lay a query over the body, so it may not have the keys that say what is called.
func checkMCPQuery(query string) error {
	for key := range weburl.QueryKeys("?" + query) {
		if key == "jsonrpc" || key == "method" || key == "params" || key == "params_name" {
			return errors.New("the URL's query has a key of the message itself")
		}
	}
	return nil
}

func (m *mcpMessage) read(j jsonReader) error {
	return j.members(func(key string) (err error) {
		m.keys = append(m.keys, key)
		switch key {
		case "method":
			m.method, err = j.readString(maxKeyBytes)
			return err
		case "params":
			return j.members(func(key string) error { return m.readParam(j, key) })
		}
		return j.skip()
	})
}

func (m *mcpMessage) readParam(j jsonReader, key string) (err error) {
	m.paramKeys = append(m.paramKeys, key)
	if key == "name" && j.next() == '"' {
		m.name, err = j.readString(maxKeyBytes)
		return err
	}
	return j.skip()
}

func (m *mcpMessage) operations() ([]string, error) {
	has := func(key string) bool { return slices.Contains(m.keys, key) }
	isAnswer := has("result") || has("error")
	if !has("jsonrpc") || isAnswer == has("method") || isAnswer && has("params") {
		return nil, errors.New("the body is not one request, notification or answer of JSON-RPC")
	}
	found, err := unknownMCPKeys(m.keys, mcpMessageKeys)
	if err != nil || isAnswer || slices.Contains(harmlessMCPMethods, m.method) {
		return found, err
	}
	if m.method != toolCall {
		if looseName(strings.TrimSpace(m.method)) == toolCall {
			return nil, errOtherSpelling
		}
		method, err := escapeMCPName(m.method)
		return slices.Insert(found, 0, methodPrefix+method), err
	}
	inParams, err := unknownMCPKeys(m.paramKeys, mcpCallKeys)
	if err != nil {
		return nil, err
	}
	if len(found)+len(inParams) >= maxOperations {
		return nil, errManyOperations
	}
	tool, err := escapeMCPName(m.name)
	return slices.Concat([]string{tool}, found, inParams), err
}

// unknownMCPKeys returns an operation for each key that is not known. It refuses one that a
// lenient parser would take for a known key.
func unknownMCPKeys(keys, known []string) (operations []string, err error) {
	for _, key := range keys {
		isAlike := func(other string) bool { return looseName(other) == looseName(key) }
		switch {
		case slices.Contains(known, key):
		case !isPlainName(key):
			return nil, errOddName
		case slices.ContainsFunc(known, isAlike):
			return nil, errOtherSpelling
		default:
			operations = append(operations, keyPrefix+key)
		}
	}
	return operations, nil
}

var separators = strings.NewReplacer("_", "", "-", "", ".", "")

// looseName gives one spelling for the keys, or the headers, that some servers take to be the same.
func looseName(name string) string { return separators.Replace(foldCase(name)) }

var unusualInName = regexp.MustCompile(`[^A-Za-z0-9_./-]+`)

// escapeMCPName percent-encodes a name, so that it can be logged and written as a permit.
func escapeMCPName(name string) (string, error) {
	escaped := unusualInName.ReplaceAllStringFunc(name, func(text string) string {
		return strings.NewReplacer("+", "%20", "~", "%7E").Replace(url.QueryEscape(text))
	})
	// A server might cut a name at a control character, and so call another tool than a pattern matched.
	if name == "" || len(escaped) > maxToolBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return "", errors.New("the name of the tool or method is missing, is long, or has control characters")
	}
	return escaped, nil
}

// checkHeader requires the headers that repeat a message's method and tool to agree with it,
// since a gateway may act on those alone.
func (m *mcpMessage) checkHeader(header http.Header) error {
	for name, values := range header {
		isOnly := func(want string) bool {
			return len(values) == 1 && want != "" && decodeMCPHeader(values[0]) == want
		}
		switch looseName(name) {
		case "mcpmethod":
			if !isOnly(m.method) {
				return errors.New("the header Mcp-Method is not the body's method")
			}
		case "mcpname":
			// With another method it is a URI, a prompt or a task, none of which is judged.
			namesNoTool := m.method != toolCall && header["Mcp-Method"] != nil
			if !namesNoTool && !isOnly(m.name) {
				return errors.New("the header Mcp-Name is not the body's name")
			}
		}
	}
	return nil
}

// decodeMCPHeader undoes the form in which a client sends a value that a header cannot hold.
func decodeMCPHeader(value string) string {
	encoded, hasStart := strings.CutPrefix(value, "=?base64?")
	encoded, hasEnd := strings.CutSuffix(encoded, "?=")
	if !hasStart || !hasEnd {
		return value
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return ""
	}
	return string(decoded)
}

var mcpPermit = regexp.MustCompile(`^(` + methodPrefix + `|` + keyPrefix + `)?([A-Za-z0-9_./*-]|%[0-9A-F]{2})+$`)

func checkMCPPermit(pattern string) error {
	if pattern == methodPrefix+toolCall {
		return hint.New("the permit "+pattern+" admits no tool", `name each tool, or write "*" for all`)
	}
	if mcpPermit.MatchString(pattern) {
		return nil
	}
	return hint.Add(fmt.Errorf("the permit %.40q could match no tool", pattern),
		"write a tool's name, method:NAME or key:NAME; in a name, write a space as %20, a colon as %3A, and so on")
}
