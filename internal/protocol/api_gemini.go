package protocol

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// gemini is the Gemini API, which fetches for whoever asks. So a call passes only if all of it
// is known to reach nothing. api_gemini_shapes.go says what that is for a body.
var gemini = &Protocol{
	Name: "gemini",
	Routes: []Route{
		geminiCall(":generateContent", generateShape),
		geminiCall(":streamGenerateContent", generateShape),
		geminiCall(":countTokens", countShape),
		geminiCall(":embedContent", embedShape),
		geminiCall(":batchEmbedContents", object().with("requests", embedShape)),
		{Method: http.MethodGet, Path: "/models", Read: readGeminiHead},
		{Method: http.MethodGet, Path: "/models/*", Read: readGeminiHead},
	},
	Versions:     []string{"/v1", "/v1beta", "/v1alpha"},
	HasVerbs:     true,
	Hosts:        []string{"generativelanguage.googleapis.com"},
	KeyVariables: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
	KeyQuery:     "key",
	Alternatives: map[string]string{
		"fileData": "the provider fetches a fileUri or has it stored, so send the file's content as inlineData",
	},
	ErrorBody: func(status int, message string) []byte {
		const form = `{"error":{"code":%d,"message":%s,"status":%q}}` + "\n"
		return fmt.Appendf(nil, form, status, quoteJSON(message), googleErrors.of(status))
	},
}

var googleErrors = errorKinds{
	invalid: "INVALID_ARGUMENT", forbidden: "PERMISSION_DENIED", limited: "RESOURCE_EXHAUSTED", failed: "UNAVAILABLE",
}

func geminiCall(verb string, body *shape) Route {
	read := func(r Input) ([]string, error) {
		headers, err := readGeminiHead(r)
		if err != nil {
			return nil, err
		}
		operations, err := readShaped(r, body, inUnknownGeminiParts)
		if err != nil {
			return nil, err
		}
		all := operationList(append(operations, headers...))
		_, model := path.Split(strings.TrimSuffix(r.Path, verb))
		if model = judgeGeminiModel(model); model != "" && all.add(model) != nil {
			return nil, errors.New("the model's name is long, or has unusual characters")
		}
		return all, nil
	}
	return Route{Method: http.MethodPost, Path: "/models/*", Verb: verb, MaxBytes: maxBodyBytes, Read: read}
}

// geminiParameter matches the harmless keys of a query, with their values. Google's front end takes
// any field of a request from the query, and under keys like $ct and $httpHeaders its headers too.
// A secret might not be found in a binary format of reply. The proxy has taken out a secret's key.
var geminiParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^(\$?alt=(json|sse)(;enum-encoding=int)?|prettyPrint=(true|false)|pageSize=\d+|pageToken=[\w+/=-]*)$`)
})

var errGeminiQuery = errors.New("the URL has a query other than alt=sse, alt=json, prettyPrint, pageSize and pageToken")

// harmlessGoogleHeaders name the client, log it in, help routing or shorten the reply.
var harmlessGoogleHeaders = []string{
	"x-goog-api-client", "x-goog-api-key", "x-goog-request-params", "x-goog-fieldmask",
}

// readGeminiHead judges a query, and returns the names of the other headers that Google's front
// end acts on. One is x-goog-user-project, which has a call counted and billed in another project.
func readGeminiHead(r Input) ([]string, error) {
	query, err := url.ParseQuery(r.Query)
	if err != nil {
		return nil, errGeminiQuery
	}
	for key, values := range query {
		if len(values) > 1 || strings.Contains(key, "=") || !geminiParameter().MatchString(key+"="+values[0]) {
			return nil, errGeminiQuery
		}
	}
	var headers operationList
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		name = foldHeader(name)
		isJudged := strings.HasPrefix(name, "x-goog") && !slices.Contains(harmlessGoogleHeaders, name)
		if isJudged && headers.add(name) != nil {
			return nil, errors.New("the request has too many X-Goog headers, or one with an unusual name")
		}
	}
	return headers, nil
}

// geminiFamilies start the names of models that fetch only when a call gives them a tool. The
// agents, such as deep-research-* and antigravity-*, browse by themselves.
var geminiFamilies = []string{"gemini-", "gemma-", "nano-banana-", "lyria-", "text-embedding-", "embedding-"}

// judgeGeminiModel returns the name of a model that might fetch by itself, or else "".
func judgeGeminiModel(name string) string {
	name = strings.TrimPrefix(name, "models/")
	isOfFamily := func(start string) bool { return strings.HasPrefix(name, start) }
	if isPlainName(name) && slices.ContainsFunc(geminiFamilies, isOfFamily) && !strings.Contains(foldCase(name), "search") {
		return ""
	}
	return name
}

// geminiUpload matches the name or address that the Files API gives to an upload.
var geminiUpload = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(https://generativelanguage\.googleapis\.com/v1(beta|alpha)?/)?files/[a-z0-9-]+$`)
})

// judgeFileURI keeps fileData, the permit for stored files, from admitting the whole web.
func judgeFileURI(uri string) string {
	if geminiUpload().MatchString(uri) {
		return "fileData"
	}
	return "fileUri"
}

// judgeDelivery finds a reply that would be stored. An enum may also be given as a number.
func judgeDelivery(format summary) string {
	if value, isSet := format["delivery"]; isSet && value != "INLINE" && value != "DELIVERY_UNSPECIFIED" {
		return "delivery"
	}
	return ""
}

// judgeVoice finds a voice that is stored.
func judgeVoice(name string) string {
	if strings.HasPrefix(name, "voice_") {
		return "voice"
	}
	return ""
}

// camelCase returns a field's JSON name, for which Google also takes its name in snake_case.
func camelCase(key []byte) []byte {
	if !slices.Contains(key, '_') {
		return key
	}
	spelt := make([]byte, 0, len(key))
	for i, c := range key {
		if i > 0 && key[i-1] == '_' && 'a' <= c && c <= 'z' {
			spelt[len(spelt)-1] = c - 'a' + 'A'
		} else {
			spelt = append(spelt, c)
		}
	}
	return spelt
}
