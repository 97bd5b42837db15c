package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/fetchgate/fetchgate/internal/audit"
)

// Records is the view that prints each record at once.
type Records struct{ page page }

// NewRecords returns a view that prints to out.
func NewRecords(out Output) *Records { return &Records{page{Output: out}} }

// Take implements View.
func (v *Records) Take(e Entry) {
	p := &v.page
	if p.Format == JSON {
		fmt.Fprintf(p.W, "%s\n", safeJSON(compact(e.Raw)))
		return
	}
	r := row{cells: []cell{plain(stamp{e.Time}.String()), logged(e.ID), logged(e.Event), logged(outcome(e.Record)), logged(e.Role), logged(target(e.Record))}}
	if p.Format == Markdown {
		if !p.gap {
			p.markdownHead([]string{"Time (UTC)", "Id", "Event", "Outcome", "Role", "Target"}, r)
		}
		p.markdownRow(r)
		return
	}
	var words []string
	for _, c := range r.cells {
		words = append(words, p.show(c))
	}
	line := strings.Join(words, "  ")
	if refused(e.Record) {
		line = p.paint(red, line)
	}
	fmt.Fprintln(p.W, line)
}

// Print implements View.
func (*Records) Print(Output, *audit.Reader) error { return nil }

// compact copies a record as it was written, with fields that this release does not know.
func compact(raw []byte) []byte {
	var b bytes.Buffer
	_ = json.Compact(&b, raw) // it has been decoded
	return b.Bytes()
}

func outcome(rec *audit.Record) string {
	if rec.Event == audit.Links {
		return fmt.Sprintf("%d learnt", len(rec.Links))
	}
	text := fmt.Sprintf("%s %s", rec.Decision, rec.Reason)
	if rec.Event == audit.Counted {
		return fmt.Sprintf("%d x %s", Weight(rec), text)
	}
	if rec.WouldDeny != "" {
		text = fmt.Sprintf("%s (would deny: %s)", strings.TrimSpace(text), rec.WouldDeny)
	}
	return strings.TrimSpace(text)
}

func target(rec *audit.Record) string {
	where := cmp.Or(rec.Host, rec.Target)
	if rec.Host != "" && rec.Port != 0 {
		where = net.JoinHostPort(rec.Host, strconv.Itoa(int(rec.Port)))
	}
	return strings.TrimSpace(rec.Method + " " + where + rec.Path)
}
