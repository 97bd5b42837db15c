package audit

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
)

const sample = `{"v":1,"ts":"2026-01-02T03:04:05.000Z","id":"a","event":"connect","decision":"deny","reason":"metadata"}`

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	w.Close()
	return b.String()
}

func TestRead(t *testing.T) {
	const ts = "2026-01-02T03:04:05.123456789Z "
	edit := func(old, with string) string { return strings.Replace(sample, old, with, 1) }
	for name, c := range map[string]struct {
		text                       string
		records, unreadable, newer int
	}{
		"empty":                {"", 0, 0, 0},
		"one byte":             {"{", 0, 1, 0},
		"BOM, CRLF, blank":     {"\uFEFF" + sample + "\r\n\r\n" + sample, 2, 0, 0},
		"UTF-16":               {"\xff\xfe" + strings.Join(strings.Split(sample+"\r\n"+sample, ""), "\x00") + "\x00", 2, 0, 0},
		"gzip twice":           {gzipped(sample+"\n") + gzipped(sample), 2, 0, 0},
		"compose":              {"proxy-1  | " + sample, 1, 0, 0},
		"compose, colour, ts":  {"\x1b[36mproxy-1  | \x1b[0m" + ts + sample, 1, 0, 0},
		"kubectl":              {"[pod/a-5d/gate] " + ts + sample + "\n2026-01-02T03:04:05+01:00 " + sample, 2, 0, 0},
		"zeros of a crash":     {"\x00\x00" + sample, 1, 0, 0},
		"unknown fields":       {edit(`"id"`, `"x":`+sample+`,"id"`), 1, 0, 0},
		"torn":                 {sample[:40] + "\n" + sample, 1, 1, 0},
		"no newline":           {sample + sample, 2, 0, 0},
		"too long":             {edit(`"a"`, `"`+strings.Repeat("a", maxLineBytes)+`"`) + "\n" + sample, 1, 1, 0},
		"foreign JSON":         {"{}\nnull\n[1]\n{\"v\":1}\n{\"v\":2}\n" + edit(`"v":1,`, "") + "\n" + edit(`"event":"connect",`, ""), 0, 7, 0},
		"no decision":          {edit(`"deny"`, `"maybe"`), 0, 1, 0},
		"in a message":         {"fetchgate: bad " + sample + "\nfetchgate: x | " + sample + "\np-1 | fetchgate: " + sample, 0, 3, 0},
		"in a foreign line":    {`{"msg":` + sample + "}\n" + `{"msg":` + sample + "\n" + `{"v":1,"x":` + sample + "}", 0, 3, 0},
		"torn, then a message": {sample[:40] + "fetchgate: bad " + sample, 0, 1, 0},
		"newer":                {edit(`"v":1`, `"v":2`) + "\n" + `{"ts":5,"v":3,"event":7}`, 0, 2, 2},
	} {
		var r Reader
		seen := 0
		err := r.Read("log", strings.NewReader(c.text), func(Entry) { seen++ })
		if err != nil || seen != c.records || r.Records != seen || r.Unreadable != c.unreadable || r.Newer != c.newer {
			t.Errorf("%s: saw %d, %+v, %v; want %d, %d, %d", name, seen, r, err, c.records, c.unreadable, c.newer)
		}
	}
}

func TestRecordAfterEveryTear(t *testing.T) {
	for n := 1; n < len(sample); n++ {
		var r Reader
		err := r.Read("log", strings.NewReader(sample[:n]+sample), func(Entry) {})
		if err != nil || r != (Reader{1, 1, 0, "log:1"}) {
			t.Errorf("torn after %d bytes: %+v, %v", n, r, err)
		}
	}
}

func TestTruncatedGzipKeepsWhatCameFirst(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&text, strings.Replace(sample, `"a"`, fmt.Sprintf(`"%d"`, i), 1))
	}
	data := gzipped(text.String())
	var r Reader
	err := r.Read("log", strings.NewReader(data[:len(data)/2]), func(Entry) {})
	if err == nil || !strings.Contains(err.Error(), "cut short") || r.Records < 300 {
		t.Errorf("%+v, %v", r, err)
	}
}
