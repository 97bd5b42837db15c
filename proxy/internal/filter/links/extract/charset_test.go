package extract

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	byteOrderMark = "\uFEFF"

	cafe         = `<a href="/é?é">`
	cafeInLatin1 = "/%C3%A9?%E9"
	cafeInUTF8   = "/%C3%A9?%C3%A9"
	xhtmlRoot    = `<html xmlns="http://www.w3.org/1999/xhtml">`
)

// Each page is sent in its set, whatever it declares.
var encodedPages = []struct{ name, set, contentType, page, want string }{
	{"header", "latin1", `text/html; Charset="ISO-8859-1"`, cafe, cafeInLatin1},
	{"malformed header", "koi8-r", "text/html;; charset=koi8-r; a", `<a href="/я?я">`, "/%D1%8F?%D1"},
	{"meta", "shift_jis", asHTML, `<meta charset=Shift_JIS><a href="/表?表#表">`, `/%E8%A1%A8?%95\`},
	{"http-equiv", "gbk", asHTML,
		`<meta http-equiv=Content-Type content="text/html; charset=gb2312"><a href="/中?中文">`,
		"/%E4%B8%AD?%D6%D0%CE%C4"},
	{"late meta", "euc-kr", asHTML,
		"<head><!--" + strings.Repeat(" ", 2000) + `<meta charset=gbk>--><meta charset=euc-kr><a href="/한">`,
		"/%ED%95%9C"},
	{"header before meta", "big5", "text/html; charset=big5", `<meta charset=gbk><a href="/?中">`,
		"/?%A4%A4"},
	{"seven bits", "iso-2022-jp", "text/html; charset=iso-2022-jp", `<a href="/あ?あＡa">`,
		"/%E3%81%82?%1B$B$%22%23A%1B(Ba"},
	{"character that the set lacks", "latin1", "text/html; charset=latin1", `<a href="/中?€中">`,
		"/%E4%B8%AD?%80%26%2320013%3B"},
	{"base with a query", "latin1", "text/html; charset=latin1", `<base href="/é/?é"><a href="1">`,
		"/%C3%A9/1"},
	{"UTF-8's mark", "utf-8", "text/html; charset=latin1", byteOrderMark + cafe, cafeInUTF8},
	{"UTF-16LE's mark", "utf-16le", "text/html; charset=utf-8", byteOrderMark + cafe, cafeInUTF8},
	{"UTF-16BE's mark", "utf-16be", asHTML, byteOrderMark + cafe, cafeInUTF8},
	{"UTF-16 in the header", "utf-16le", "text/html; charset=utf-16", " " + cafe, cafeInUTF8},
	{"UTF-16 in a meta", "utf-8", asHTML, "<meta charset=utf-16>" + cafe, cafeInUTF8},
	{"XHTML", "latin1", asXHTML,
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + xhtmlRoot + cafe + "</a></html>", cafeInLatin1},
	{"UTF-8 called Latin-1", "utf-8", "text/html; charset=latin1", cafe,
		"/%C3%83%C2%A9?%C3%A9 " + cafeInUTF8},
	{"Latin-1 called UTF-8", "latin1", "text/html; charset=utf-8", cafe,
		cafeInLatin1 + " /%EF%BF%BD?%EF%BF%BD"},
}

// A browser guesses at these, or makes no links of them.
var otherEncodedPages = []struct{ name, set, contentType, page, want string }{
	{"undeclared Latin-1", "latin1", asHTML, cafe, cafeInLatin1},
	{"undeclared UTF-8", "utf-8", asHTML, strings.Repeat(" ", 2000) + cafe, cafeInUTF8},
	{"bare URL", "latin1", asHTML, "http://a.test/é?é", cafeInUTF8},
	{"feed", "windows-1251", "text/xml",
		`<?xml version='1.0' encoding='windows-1251'?><rss><![CDATA[><meta charset=gbk>]]><link>/я?я</link>`,
		"/%D1%8F?%D1%8F"},
	{"feed with a wrong header", "koi8-r", "text/xml; charset=utf-8",
		`<?xml version="1.0" encoding="koi8-r"?><rss><link>/я</link>`, "/%D1%8F /%EF%BF%BD"},
	{"feed that claims UTF-16", "utf-8", asFeed,
		`<?xml version="1.0" encoding="utf-16"?><rss><link>/é</link>`, "/%C3%A9"},
	{"unmarked UTF-16 feed", "utf-16be", asHTML, rss, "/1 /2"},
	{"UTF-16 JSON", "utf-16le", asJSON, byteOrderMark + `["/é"]`, "/%C3%A9"},
	{"UTF-16 without a type", "utf-16le", "", byteOrderMark + cafe, cafeInUTF8},
}

func TestCharacterSets(t *testing.T) {
	t.Parallel()
	for _, p := range slices.Concat(encodedPages, otherEncodedPages) {
		assert.Equal(t, p.name, list(linksOf(p.contentType, []byte(rig.InCharacterSet(t, p.set, p.page)))), p.want)
	}
}

// listFramesLinks replaces a page with the first link of each of its frames.
const listFramesLinks = `<script>onload = () => document.body.textContent = JSON.stringify(
	Array.from(document.querySelectorAll("iframe"), (f) => {
		const a = f.contentDocument.querySelector("a");
		return a.pathname + a.search;
	}))</script>`

func TestLinkThatChromiumFollowsIsLearnt(t *testing.T) {
	rig.Slow(t)
	var bodies []string
	for _, p := range encodedPages {
		bodies = append(bodies, rig.InCharacterSet(t, p.set, p.page))
	}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i, err := strconv.Atoi(r.URL.RawQuery); err == nil {
			w.Header().Set("Content-Type", encodedPages[i].contentType)
			_, _ = io.WriteString(w, bodies[i])
			return
		}
		_, _ = io.WriteString(w, listFramesLinks)
		for i := range bodies {
			fmt.Fprintf(w, `<iframe src="/?%d"></iframe>`, i)
		}
	}))
	defer origin.Close()
	out, err := exec.Command(rig.Need(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu",
		"--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+t.TempDir(), "--dump-dom", origin.URL).Output()
	assert.Must(t, err)
	listed := regexp.MustCompile(`\[".*"\]`).Find(out)
	var targets []string
	assert.Must(t, json.Unmarshal([]byte(html.UnescapeString(string(listed))), &targets))
	assert.Equal(t, "links", len(targets), len(bodies))

	for i, p := range encodedPages {
		followed, _ := weburl.Parse("https://a.test" + targets[i])
		links := linksOf(p.contentType, []byte(bodies[i]))
		if !slices.ContainsFunc(links, func(l Link) bool { return l.Key == followed.Key() }) {
			t.Errorf("%s: Chromium follows %s, but %s was learnt", p.name, targets[i], list(links))
		}
	}
}

func TestLegacyQueryIsEscapedByteByByte(t *testing.T) {
	latin1 := &scope{base: "https://a.example/", queries: defaultSet}
	for reference, want := range map[string]string{
		"//bücher.example/é?é": "https://xn--bcher-kva.example/%C3%A9?%E9",
		// In this set, these queries happen to be valid UTF-8.
		"/?Ã©":  "https://a.example/?%C3%A9",
		"/?ï¿½": "https://a.example/?%EF%BF%BD",
	} {
		got, _ := latin1.resolve(reference)
		assert.Equal(t, reference, string(got), want)
	}
}
