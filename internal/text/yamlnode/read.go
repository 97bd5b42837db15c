// Package yamlnode reads the YAML files that people edit, keeping line numbers.
package yamlnode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// Parse returns the root of the first document, or nil if there is none, and
// the line of a second document with content, or 0. Errors start with file:line.
// It decodes data as [file.DecodeWhole] does.
func Parse(name string, data []byte) (root *yaml.Node, secondLine int, err error) {
	data, err = file.DecodeWhole(name, data)
	if err != nil {
		return nil, 0, err
	}
	if err := checkItems(name, data); err != nil {
		return nil, 0, err
	}
	// The mark holds yaml.v3 to UTF-8, so that it reads the very text that checkItems counted.
	dec := yaml.NewDecoder(io.MultiReader(strings.NewReader("\uFEFF"), bytes.NewReader(data)))
	for first := true; ; first = false {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, 0, nil
		case err != nil:
			return nil, 0, syntaxError(name, data, err)
		case len(doc.Content) == 0 || IsNull(doc.Content[0]):
		case first:
			root = doc.Content[0]
		default:
			return root, doc.Line, nil
		}
	}
}

var (
	errorLine    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	anchorName   = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	fence        = regexp.MustCompile("(?m)^```")
	hardSpace    = regexp.MustCompile(`(?m)^[ -]*(\w+:)?\x{a0}`)
	bareWildcard = regexp.MustCompile(`(?m)^[^#"'\n]*?(?:[-:] +|[\[,] *)(\*(?:\.[^\s,\]}]*)?)(?:[\s,\]}]|$)`)
)

// syntaxError supplies the line and the fix where yaml.v3 gives none.
func syntaxError(name string, data []byte, err error) error {
	line := 1
	cause := err.Error()
	if m := errorLine.FindStringSubmatch(cause); m != nil {
		cause = cause[len(m[0]):]
		if n, err := strconv.Atoi(m[1]); err == nil {
			line = n
		}
	}
	lineAt := func(offset int) int { return 1 + bytes.Count(data[:max(offset, 0)], []byte("\n")) }
	advice := "check the indentation and quotes on this line and the next"
	switch {
	case fence.Match(data):
		line = lineAt(fence.FindIndex(data)[0])
		advice = "remove the ``` lines, which belong to Markdown"
	case hardSpace.Match(data):
		line = lineAt(hardSpace.FindIndex(data)[0])
		advice = "this line has a non-breaking space; type it again with plain spaces"
	case strings.Contains(cause, "alphabetic or numeric"):
		if m := bareWildcard.FindSubmatchIndex(data); m != nil {
			line = lineAt(m[2])
			cause = "a bare * starts a YAML alias"
			advice = fmt.Sprintf("put it in quotes: %q", data[m[2]:m[3]])
		}
	case anchorName.MatchString(cause):
		line = lineAt(bytes.Index(data, []byte("*"+anchorName.FindStringSubmatch(cause)[1])))
		cause = "unknown anchor" // Its name could be a secret's value.
		advice = `a bare * starts a YAML alias; quote a wildcard, as in "*.example.com"`
	case strings.Contains(cause, "UTF-8"), strings.Contains(cause, "control characters"), strings.Contains(cause, "Unicode"):
		line = lineAt(bytes.IndexFunc(data, unreadable))
		advice = "save the file as UTF-8, without control characters"
	case strings.Contains(cause, "cannot start any token"), strings.Contains(cause, "tab"):
		advice = "indent with spaces, not tabs, and quote text that starts with @, ` or %"
	}
	return hint.Add(fmt.Errorf("%s:%d: not valid YAML: %s", name, line, Shorten(cause)), Shorten(advice))
}

func unreadable(r rune) bool {
	return r == utf8.RuneError || r < ' ' && r != '\t' && r != '\n' && r != '\r' || r >= 0x7f && r < 0xa0 && r != 0x85
}

// Resolve follows an alias to the node that it names.
func Resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether n is missing, empty, ~ or null.
func IsNull(n *yaml.Node) bool {
	n = Resolve(n)
	return n == nil || n.Kind == yaml.ScalarNode && n.Tag == "!!null"
}

// Text returns a scalar as it was typed, and "" for anything else.
func Text(n *yaml.Node) string {
	if n = Resolve(n); IsNull(n) || n.Kind != yaml.ScalarNode {
		return ""
	}
	return n.Value
}

// Bool reads a boolean as Ruby's Psych does: yes, on, no and off count too,
// in any letter case, but not in quotes.
func Bool(n *yaml.Node) (value, ok bool) {
	if n = Resolve(n); n == nil || n.Style != 0 && n.Tag != "!!bool" {
		return false, false
	}
	switch strings.ToLower(Text(n)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// A position is a line and a column, as a yaml.Node counts them.
type position struct{ line, column int32 }

// Bangs says where a file has a "!". yaml.v3 leaves no other trace of the bare
// tag in "- ! name", which a person may write to mean "not". It is sorted, since
// a map would take a gigabyte for a file full of them.
type Bangs []position

// FindBangs returns the Bangs of data.
func FindBangs(data []byte) Bangs {
	found := make(Bangs, 0, bytes.Count(data, []byte("!")))
	at := position{1, 1}
	for _, r := range string(file.DecodeBytes(data)) {
		if r == '!' {
			found = append(found, at)
		}
		at.column++
		if r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return found
}

// Starts reports whether n starts with a "!".
func (b Bangs) Starts(n *yaml.Node) bool {
	_, found := slices.BinarySearchFunc(b, n, func(at position, n *yaml.Node) int {
		return cmp.Or(cmp.Compare(int(at.line), n.Line), cmp.Compare(int(at.column), n.Column))
	})
	return found
}
