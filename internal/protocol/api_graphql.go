package protocol

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const (
	maxQueryBytes  = 256 << 10
	maxQueryTokens = 20_000
)

// graphQL is GraphQL over HTTP, with one operation's document in a JSON object.
var graphQL = &Protocol{
	Name:      "graphql",
	Routes:    []Route{{Method: http.MethodPost, Path: "/graphql", MaxBytes: maxBodyBytes, Read: readGraphQL}},
	AnyPrefix: true,
	// gh shows the first message, and GraphQL clients the second.
	ErrorBody: func(_ int, message string) []byte {
		text := `"message":` + quoteJSON(message)
		return []byte("{" + text + `,"errors":[{` + text + "}]}\n")
	},
}

// readGraphQL returns the mutations of every operation in the document, so that it
// does not matter which one the server picks, and the extensions that it does not know.
func readGraphQL(r Input) ([]string, error) {
	if r.Query != "" {
		return nil, errQuery
	}
	var call graphQLCall
	if err := readJSON(r, call.read); err != nil {
		return nil, err
	}
	// A server may run the query that it has stored under the hash, in place of this one.
	if call.isPersisted && call.hash != fmt.Sprintf("%x", sha256.Sum256([]byte(call.query))) {
		return nil, errStoredQuery
	}
	if isAmbiguous(call.query) {
		return nil, errors.New("the query has characters or quotes that servers read in " +
			"different ways; send such text in variables, and leave out comments")
	}
	// The parser bounds its own depth. Its errors would quote the query.
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: call.query}, maxQueryTokens)
	if err != nil || len(document.Operations) == 0 {
		return nil, fmt.Errorf("the query is not valid GraphQL, is too deep, "+
			"or has more than %d tokens", maxQueryTokens)
	}
	if err := addMutations(&call.operations, document); err != nil {
		return nil, err
	}
	return call.operations, nil
}

var errStoredQuery = errors.New("the body names a query that the server has stored, " +
	"which cannot be read; turn off persisted queries in the client")

// A graphQLCall is what a body holds.
type graphQLCall struct {
	query       string
	isPersisted bool
	hash        string // of the persisted query
	operations  operationList
}

func (c *graphQLCall) read(j jsonReader) error {
	return j.members(func(key string) (err error) {
		switch key {
		case "query":
			c.query, err = j.readString(maxQueryBytes)
			return err
		case "variables", "operationName":
			return j.skip()
		case "extensions":
			return j.members(func(name string) error { return c.readExtension(j, name) })
		}
		return errors.New("the body has a key other than query, variables, operationName and extensions")
	})
}

// storedQueryKeys are the extensions by which servers pick a stored query, in lower case.
var storedQueryKeys = []string{"persistedquery", "operationid", "documentid"}

// readExtension lists an unknown extension, since a server can give it any meaning.
func (c *graphQLCall) readExtension(j jsonReader, name string) error {
	switch {
	case name == "clientLibrary": // Apollo's clients send their name and version.
		return j.skip()
	case name == "persistedQuery":
		return c.readPersistedQuery(j)
	case slices.Contains(storedQueryKeys, foldCase(name)):
		return errStoredQuery
	}
	if err := c.operations.add("extensions." + name); err != nil {
		return err
	}
	return j.skip()
}

func (c *graphQLCall) readPersistedQuery(j jsonReader) error {
	c.isPersisted = true
	return j.members(func(key string) (err error) {
		switch key {
		case "version":
			return j.skip()
		case "sha256Hash":
			c.hash, err = j.readString(maxKeyBytes)
			return err
		}
		return errStoredQuery
	})
}

// isAmbiguous finds text in which lexers could disagree on where a comment or a
// string ends. One of them would then see a mutation that the other does not.
func isAmbiguous(query string) bool {
	endsALineForSome := func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\n' || r == '\u2028' || r == '\u2029'
	}
	hasBlockString := strings.Contains(query, `"""`)
	return !utf8.ValidString(query) ||
		strings.ContainsFunc(strings.ReplaceAll(query, "\r\n", "\n"), endsALineForSome) ||
		hasBlockString && (strings.Contains(query, `""""`) || strings.Contains(query, `\"`)) ||
		strings.Contains(query, "#") && hasLineWithOpenQuote(query)
}

var notSingleQuotes = strings.NewReplacer(`\"`, "", `"""`, "")

// hasLineWithOpenQuote counts quotes as graphql-ruby does when it is set to take line
// breaks in strings. It joins such a line to the next, even if it ends in a comment.
func hasLineWithOpenQuote(query string) bool {
	for line := range strings.Lines(notSingleQuotes.Replace(query)) {
		if strings.HasSuffix(line, "\n") && strings.Count(line, `"`)%2 == 1 {
			return true
		}
	}
	return false
}

func addMutations(mutations *operationList, document *ast.QueryDocument) error {
	for _, operation := range document.Operations {
		if operation.Operation == ast.Query {
			continue
		}
		if operation.Operation != ast.Mutation {
			return errors.New("the query has a subscription")
		}
		for _, selection := range operation.SelectionSet {
			field, isField := selection.(*ast.Field)
			if !isField {
				return errors.New("a mutation has a fragment at its root; name its fields there")
			}
			if field.Name == "__typename" {
				continue
			}
			if err := mutations.add(field.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
