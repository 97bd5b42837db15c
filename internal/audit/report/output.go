package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// A Format is a way to print a view.
type Format string

// The formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
)

// A cell is text for a printer. Only the functions below make one, so that text
// from a log cannot be printed as it is.
type cell struct {
	text    string
	outside bool // It came from a log.
	right   bool // It is aligned to the right.
}

func plain(s string) cell { return cell{text: s} }
func number(n int64) cell { return cell{text: strconv.FormatInt(n, 10), right: true} }
func logged[S ~string](s S) cell {
	if s == "" {
		return plain("-")
	}
	return cell{text: string(s), outside: true}
}

func size(n int64) cell {
	value, unit := float64(n), -1
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	if unit < 0 {
		return cell{text: fmt.Sprintf("%d B", n), right: true}
	}
	return cell{text: fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unit]), right: true}
}

// A table has a title, and a name for each column. A row's missing cells are blank, and its
// further ones are left out.
type table struct {
	title   string
	head    []string
	rows    [][]cell
	isAlarm bool
}

func newTable(title string, head ...string) *table { return &table{title: title, head: head} }

func (t *table) add(cells ...cell) { t.rows = append(t.rows, cells) }

// A printer prints headings, paragraphs and tables, as a Table or as Markdown.
type printer struct {
	w      io.Writer // It must keep a write error for its owner, as a bufio.Writer does.
	format Format
	colour bool
	gap    bool // A blank line is due.
}

func (p *printer) show(c cell) string {
	switch {
	case !c.outside:
		return c.text
	case p.format == Markdown:
		return safetext.Cell(c.text)
	}
	return safetext.Line(c.text)
}

const bold, red = "1", "31"

func (p *printer) paint(code, text string) string {
	if !p.colour || p.format != Table {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// say prints a paragraph. Text from a log must have been through show.
func (p *printer) say(format string, args ...any) {
	if p.gap {
		fmt.Fprintln(p.w)
	}
	fmt.Fprintf(p.w, format+"\n", args...)
	p.gap = true
}

// sayCount prints a paragraph about a count, unless that is 0.
func (p *printer) sayCount(format string, n int64) {
	if n > 0 {
		p.say(format, n)
	}
}

func (p *printer) heading(text string) {
	if p.format == Markdown {
		p.say("### %s", text)
		return
	}
	p.say("%s", p.paint(bold, text))
	p.gap = false
}

// table prints nothing if there is no row.
func (p *printer) table(t *table) {
	if len(t.rows) == 0 {
		return
	}
	p.heading(t.title)
	for i, cells := range t.rows {
		t.rows[i] = make([]cell, len(t.head))
		copy(t.rows[i], cells)
	}
	if p.format == Markdown {
		p.markdownHead(t.head, t.rows[0])
		for _, row := range t.rows {
			p.markdownRow(row)
		}
		return
	}
	var top []cell
	for i, name := range t.head {
		top = append(top, cell{text: strings.ToUpper(name), right: t.rows[0][i].right})
	}
	lines := p.align(append([][]cell{top}, t.rows...))
	for i := 1; t.isAlarm && i < len(lines); i++ {
		lines[i] = p.paint(red, lines[i])
	}
	p.say("%s", strings.Join(lines, "\n"))
}

// align returns a line for each row, with its cells in columns.
func (p *printer) align(rows [][]cell) (lines []string) {
	const widest = 48 // One long host should not push every row off the screen.
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, c := range row {
			if n := utf8.RuneCountInString(p.show(c)); n <= widest {
				widths[i] = max(widths[i], n)
			}
		}
	}
	for _, row := range rows {
		line := ""
		for i, c := range row {
			width := -widths[i]
			if c.right {
				width = widths[i]
			}
			line += fmt.Sprintf("  %*s", width, p.show(c))
		}
		lines = append(lines, strings.TrimRight(line, " "))
	}
	return lines
}

func (p *printer) markdownHead(head []string, like []cell) {
	rule := "|"
	for _, c := range like {
		rule += "---"
		if c.right {
			rule += ":"
		}
		rule += "|"
	}
	p.say("| %s |\n%s", strings.Join(head, " | "), rule)
}

func (p *printer) markdownRow(row []cell) { fmt.Fprintf(p.w, "| %s |\n", p.join(row, " | ")) }

func (p *printer) join(row []cell, between string) string {
	var texts []string
	for _, c := range row {
		texts = append(texts, p.show(c))
	}
	return strings.Join(texts, between)
}

func (p *printer) unreadable(r *audit.Reader) {
	if r.Unreadable > 0 {
		p.say("Unreadable lines: %d, the first at %s", r.Unreadable, p.show(logged(r.FirstUnreadable)))
	}
}

// A jsonList prints one more member of an object.
type jsonList func(io.Writer) error

// listOf encodes an item at a time, since the whole could be many times the size of its data.
func listOf[T any](key string, items []T) jsonList {
	return func(w io.Writer) error {
		fmt.Fprintf(w, ",\n  %q: [", key)
		before, end := "", "]"
		for _, item := range items {
			text, err := json.Marshal(item)
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "%s\n    %s", before, safeJSON(text))
			before, end = ",", "\n  ]"
		}
		_, err := io.WriteString(w, end)
		return err
	}
}

// printJSON prints one object: the fields of head, which has no text from a log, and then lists.
func printJSON[T any](w io.Writer, head T, lists ...jsonList) error {
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s", bytes.TrimSuffix(text, []byte("\n}")))
	for _, list := range lists {
		if err := list(w); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "\n}\n")
	return err
}

// safeJSON respells what a terminal or GitHub's runner would obey.
func safeJSON(text []byte) []byte {
	return bytes.ReplaceAll(audit.EscapeJSON(text), []byte("##["), []byte(`##\u005b`))
}
