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

// printRecord prints one line of --records.
func printRecord(p *printer, e audit.Entry) {
	if p.format == JSON {
		fmt.Fprintf(p.w, "%s\n", safeJSON(compact(e.Raw)))
		return
	}
	row := []cell{plain(stamp{e.Time}.String()), logged(e.ID), logged(e.Event),
		logged(outcome(e.Record)), logged(e.Role), logged(target(e.Record))}
	if p.format == Markdown {
		if !p.gap { // Nothing has been printed yet.
			p.markdownHead([]string{"Time (UTC)", "Id", "Event", "Outcome", "Role", "Target"}, row)
		}
		p.markdownRow(row)
		return
	}
	line := p.join(row, "  ")
	if refused(e.Record) {
		line = p.paint(red, line)
	}
	fmt.Fprintln(p.w, line)
}

// compact copies a record as it was written, with fields that this release does not know.
func compact(raw []byte) []byte {
	var b bytes.Buffer
	_ = json.Compact(&b, raw) // It has been decoded, so it is valid.
	return b.Bytes()
}

func outcome(rec *audit.Record) string {
	if rec.Event == audit.Links {
		return fmt.Sprintf("%d learnt", len(rec.Links))
	}
	text := fmt.Sprintf("%s %s", rec.Decision, rec.Reason)
	if isCount(rec) {
		return fmt.Sprintf("%d x %s", weight(rec), text)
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
