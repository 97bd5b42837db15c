package backlog

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// Append returns the file's text with entries for added at the end of its list. It has
// parsed that text again, and found nothing else changed.
//
// UTF-8 keeps its bytes. UTF-16 becomes UTF-8, since Ruby's YAML.load_file cannot read it.
func (f *File) Append(added []*Proposal) ([]byte, error) {
	decoded := file.DecodeBytes(f.data)
	bom, keepsBytes := bytes.CutSuffix(f.data, decoded)
	if !keepsBytes {
		bom = nil
	}
	lines := splitLines(decoded)
	eol := cmp.Or(string(lineEnd.Find(decoded)), "\n")

	old := f
	if last := &lines[len(lines)-1]; !strings.HasSuffix(*last, "\n") && !strings.HasSuffix(*last, "\r") {
		*last += eol
		var err error // A block scalar there gains that line end, whatever follows.
		if old, err = parse(f.name, []byte(strings.Join(lines, ""))); err != nil {
			return nil, err
		}
	}
	indent, err := f.openList(lines)
	if err != nil {
		return nil, err
	}
	text := strings.Join(block(added, indent), eol) + eol

	// A "|+" scalar would take in the blank line, and a "#" line may be part of a string.
	tidy, end := f.listEnd(lines)
	for _, try := range []struct {
		at  int
		gap string
	}{{tidy, eol}, {end, eol}, {end, ""}} {
		before := string(bom) + strings.Join(lines[:try.at], "")
		data := []byte(before + try.gap + text + strings.Join(lines[try.at:], ""))
		if len(data) > maxBacklogMiB<<20 {
			err := fmt.Errorf("%s: the file would grow past the limit of %d MiB", f.name, maxBacklogMiB)
			return nil, hint.Add(err, "move finished items to another file")
		}
		if next, err := parse(f.name, data); err == nil && next.extends(old, added) {
			return data, nil
		}
	}
	return nil, f.cannotAppend()
}

func (f *File) cannotAppend() error {
	return hint.Add(fmt.Errorf("%s:%d: cannot add to this list without changing what is there", f.name, f.list.Line),
		"write it as \"backlog: []\", or with one \"- \" line for each item")
}

var (
	lineEnd      = regexp.MustCompile(`\r\n?|\n`)
	dash         = regexp.MustCompile(`^( *)-(\s|$)`)
	emptyList    = regexp.MustCompile(`^\[[ \t]*\]`)
	documentMark = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
)

// splitLines splits where yaml.v3 counts a new line, and keeps the line ends.
func splitLines(data []byte) (lines []string) {
	for rest := string(data); rest != ""; {
		end := len(rest)
		if i := strings.IndexAny(rest, "\n\r\u0085\u2028\u2029"); i >= 0 {
			_, size := utf8.DecodeRuneInString(rest[i:])
			end = i + size
			if strings.HasPrefix(rest[i:], "\r\n") {
				end++
			}
		}
		lines = append(lines, rest[:end])
		rest = rest[end:]
	}
	return lines
}

// openList returns the indentation of the list's dashes, and removes a "[]".
func (f *File) openList(lines []string) (indent string, err error) {
	if len(f.list.Content) > 0 {
		for i := min(f.list.Content[0].Line, len(lines)) - 1; i >= f.list.Line-1; i-- {
			if m := dash.FindStringSubmatch(lines[i]); m != nil {
				return m[1], nil
			}
		}
		return "", f.cannotAppend()
	}
	if f.list.Kind == yaml.SequenceNode {
		line := []rune(lines[f.list.Line-1])
		column := min(f.list.Column-1, len(line))
		lines[f.list.Line-1] = string(line[:column]) + emptyList.ReplaceAllString(string(line[column:]), "")
	}
	return strings.Repeat(" ", f.root.Content[0].Column+1), nil
}

// listEnd returns the number of lines before what follows the list: end counts
// all, and tidy leaves the next key its comments.
func (f *File) listEnd(lines []string) (tidy, end int) {
	end = len(lines)
	first := min(f.list.Line, end)
	if i := slices.Index(f.root.Content, f.list); i > 0 {
		first = f.root.Content[i-1].Line
		if i+1 < len(f.root.Content) {
			end = f.root.Content[i+1].Line - 1
		}
	}
	first = min(first, end)
	if i := slices.IndexFunc(lines[first:end], documentMark.MatchString); i >= 0 {
		end = first + i
	}
	for tidy = end; end < len(lines) && tidy > first; tidy-- {
		if line := lines[tidy-1]; line[0] != '#' && strings.TrimSpace(line) != "" {
			break
		}
	}
	return tidy, end
}

// extends reports whether f loads as old with exactly the added entries at the
// end of its list.
func (f *File) extends(old *File, added []*Proposal) bool {
	kept := len(old.list.Content)
	if len(f.list.Content) != kept+len(added) || !slices.EqualFunc(f.list.Content[kept:], added, holds) {
		return false
	}
	var same func(a, b *yaml.Node) bool
	same = func(a, b *yaml.Node) bool {
		if a == f.list && b == old.list {
			return slices.EqualFunc(a.Content[:kept], b.Content, same)
		}
		return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value &&
			slices.EqualFunc(a.Content, b.Content, same)
	}
	return same(f.root, old.root)
}

func holds(item *yaml.Node, p *Proposal) bool {
	var want []string
	for _, f := range p.fields() {
		want = append(want, f.key, f.value)
	}
	return slices.EqualFunc(item.Content, want, func(n *yaml.Node, text string) bool {
		return n.Tag == "!!str" && n.Value == text
	})
}
