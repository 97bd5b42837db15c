package report

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const sample = `{"v":1,"ts":"2026-01-02T03:04:05.000Z","id":"a","event":"connect","decision":"deny","reason":"metadata"}`

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	w.Close()
	return b.String()
}

// Whatever comes before a record cannot hide it, or control a terminal.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		sample + sample[:30] + sample, "\x1b[36mproxy-1  | \x1b[0m2026-01-02T03:04:05Z " + sample, gzipped(sample),
		strings.Replace(sample, `"id"`, `"host":"\u001b[2J\u202e","role":"\n","resolved":["::1"],"port":1,"id"`, 1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log string) {
		var r audit.Reader
		var last string
		summary := newBrief(t, policy.Config{})
		err := r.Read("log", strings.NewReader(log+"\n"+sample), func(e audit.Entry) {
			last = string(e.Raw)
			summary.Add(e.Record)
		})
		if err == nil && last != sample {
			t.Fatalf("the last record is %q", last)
		}
		for _, line := range summary.Lines(10) {
			if strings.ContainsFunc(line, safetext.Hidden) {
				t.Fatalf("the summary has %q", line)
			}
		}
	})
}
