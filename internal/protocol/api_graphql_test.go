package protocol

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func inQuery(document string) string { return `{"query":` + quoteJSON(document) + `}` }

func inQueries(documents []reading) (bodies []reading) {
	for _, c := range documents {
		bodies = append(bodies, reading{inQuery(c.body), c.want})
	}
	return bodies
}

var documents = []reading{
	{`{viewer{login}}`, ""},
	{`fragment f on PR{id} query Q($n:Int=1){a(n:$n){...f ...on B{c}} __type(name:"A"){name}}`, ""},
	{`query mutation{mutation{merge}}`, ""},
	{"{a(s:\"mutation{merge} \\\" #1\")}\n# mutation{merge}, the \"last\" step\r\n", ""},
	{"{a(s:\"\"\"\n} mutation{merge} #1\n\"\"\")}", ""},
	{`mutation M($i:I!){create(input:$i){pr{...f}} __typename}`, "create"},
	{`mutation{create:merge}`, "merge"},
	{`mutation{__typename:merge}`, "merge"},
	{`mutation{a:create b:create merge@skip(if:true)}`, "create merge"},
	{`query A{a} mutation B{create} mutation C{merge}`, "create merge"},
	{"\ufeff,mutation#\n{,merge,}", "merge"},
	{`{a(s:"\\")} mutation{merge} #")}`, "merge"},
}

const createQuery = "mutation{create}"

var createHash = fmt.Sprintf("%x", sha256.Sum256([]byte(createQuery)))

func withExtensions(extensions string) string {
	return `{"extensions":` + extensions + `,"query":"` + createQuery + `"}`
}

func TestStoredQueriesAreRefused(t *testing.T) {
	const stored = "turn off persisted queries"
	own := `"sha256Hash":"` + createHash + `"`
	other := `"sha256Hash":"` + strings.Repeat("0", 64) + `"`
	queries.wantRefusals(t, []reading{
		{`{"extensions":{"persistedQuery":{` + own + `}}}`, stored},
		{withExtensions(`{"persistedQuery":{` + other + `}}`), stored},
		{withExtensions(`{"persistedQuery":{}}`), stored},
		{withExtensions(`{"persistedQuery":{` + own + `,"id":"PRIVATE"}}`), stored},
		{withExtensions(`{"PersistedQuery":{` + other + `}}`), stored},
		{withExtensions(`{"operationId":"PRIVATE"}`), stored},
		{withExtensions(`{"documentId":"PRIVATE"}`), stored},
		{withExtensions(`{"persistedQuery":{` + other + `,` + own + `}}`), "repeats"},
		{withExtensions(`{"persistedQuery":"PRIVATE"}`), "where an object belongs"},
		{withExtensions(quoteJSON(`{"persistedQuery":{` + other + `}}`)), "where an object belongs"},
		{`{"query":"{a}","documentId":"PRIVATE"}`, "key other than"},
	})
}

func TestGraphQLOperations(t *testing.T) {
	queries.wantOperations(t, inQueries(documents))
	queries.wantOperations(t, []reading{
		{`{"operationName":"A","query":"query A{a} mutation B{merge}","variables":null}`, "merge"},
		{`{"variables":{"query":"mutation{merge}"},"query":"{a}"}`, ""},
		{withExtensions(`null`), "create"},
		{withExtensions(`{"clientLibrary":{"name":"@apollo/client","version":"4"}}`), "create"},
		{withExtensions(`{"persistedQuery":{"version":1,"sha256Hash":"` + createHash + `"}}`), "create"},
		{withExtensions(`{"tracing":{"query":"mutation{merge}"}}`), "create extensions.tracing"},
		{`{"qu\u0065ry":"\u006dutation{merge}"}`, "merge"},
	})
}

func TestGraphQLThatNoPermitAdmits(t *testing.T) {
	const ambiguous = "different ways"
	queries.wantRefusals(t, inQueries([]reading{
		{`subscription{a}`, "subscription"},
		{`mutation{...f} fragment f on Mutation{merge}`, "fragment"},
		{`mutation{create ...{merge}}`, "fragment"},
		{``, "not valid GraphQL"},
		{`fragment f on A{a}`, "not valid GraphQL"},
		{`{a} PRIVATE`, "not valid GraphQL"},
		{`{a} Mutation{merge}`, "not valid GraphQL"},
		{nested("{a", "}", 2000), "too deep"},
		{"{" + strings.Repeat("a ", maxQueryTokens) + "} mutation{merge}", "tokens"},
		{"{a}" + strings.Repeat(" ", maxQueryBytes), "bytes"},
		{"mutation{" + numbered("N", " ", maxOperations+1) + "}", "different operations"},
		{"#\rquery{\nmutation{merge}#\r}", ambiguous},
		{"{a}#\u2028mutation{merge}", ambiguous},
		{"{a}#\u0085mutation{merge}", ambiguous},
		{`{a(s:"""\""")} mutation{merge} #""")}`, ambiguous},
		{`{a(s:["""a"""" "])}`, ambiguous},
		// Where lines with an open quote are joined, "query{" is part of a comment.
		{"#\"\nquery{#\"\nmutation{merge}#\"\n}#\"", ambiguous},
		{"{a(s:\"\\\\\")}#\nquery{#\"\nmutation{merge}#\"\n}", ambiguous},
	}))
	queries.wantRefusals(t, []reading{
		{`{"query":"mutation{merge}","query":"{a}"}`, "repeats"},
		{`{"query":"{a}","Query":"mutation{merge}"}`, "key other than"},
		{withExtensions(`{"PRIVATE *":1}`), "unusual characters"},
		{withExtensions(`{` + numbered(`"N":1`, ",", maxObjectKeys+1) + `}`), "more than 64 keys"},
		{`{"query":["mutation{merge}"]}`, "where a string belongs"},
		{`[{"query":"{a}"}]`, "not a JSON object"},
		{`{"query":"{a}"}{"query":"mutation{merge}"}`, "more after"},
		{`{"query":"{a}","variables":` + nested("[", "]", 20_000) + `}`, "nests"},
		{`{}`, "not valid GraphQL"},
	})
}

// FuzzGraphQL compares the reader with a scan that only counts brackets.
func FuzzGraphQL(f *testing.F) {
	for _, c := range documents {
		f.Add(inQuery(c.body))
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := queries.read(t, body)
		if err != nil {
			return
		}
		var request struct {
			Query string `json:"query"`
		}
		if err := json.Unmarshal([]byte(body), &request); err != nil {
			t.Fatal(err)
		}
		got = slices.DeleteFunc(got, func(name string) bool { return strings.HasPrefix(name, "extensions.") })
		if want := scanMutations(request.Query); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

var (
	textOrComment = regexp.MustCompile(`(?s)""".*?"""|"(\\.|[^"\\])*"|#[^\n]*`)
	nameOrMark    = regexp.MustCompile(`\w+|[{}():@]`)
)

func scanMutations(document string) (names []string) {
	tokens := nameOrMark.FindAllString(textOrComment.ReplaceAllString(document, " "), -1)
	keyword := ""
	braces := 0
	parentheses := 0
	for i, token := range tokens {
		if keyword == "" {
			keyword = token
		}
		switch {
		case token == "(":
			parentheses++
		case token == ")":
			parentheses--
		case parentheses > 0 || token == ":" || token == "@" || token == "__typename":
		case token == "{":
			braces++
		case token == "}":
			braces--
			if braces == 0 {
				keyword = ""
			}
		case keyword == "mutation" && braces == 1 && tokens[i-1] != "@" && tokens[i+1] != ":":
			if !slices.Contains(names, token) {
				names = append(names, token)
			}
		}
	}
	return names
}
