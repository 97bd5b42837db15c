package extract

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

var (
	linkStarts = []string{
		"", "", "/", "/", "../", "./", "?", " /", "\n", "//b.test/", `\\b.test\`, "https:",
		"http://B.test:80/", "https://b.test:8443/", "HTTPS://b.test./", "ht\ttps://b.\ntest/",
		"https://bücher.test/", "//faß.test/", "//ｂ。test/", "//xn--bcher-kva.test/", "//%62.test/",
		"//0x7f.1/", "//[::1]/", "https:///b.test/", "//user@b.test/", "mailto:", "//b c/",
	}
	linkPieces = []string{
		"a", "story", "/", "/", "..", ".", "%2e", "%2F", "%", "%41", `\`, "?", "#", "=", " ", "\t",
		"\r\n", "é", "😀", "'", `"`, "`", "<", ">", "|", "^", "{", "[", ";", "&", "&amp;", "&amp",
		"&copy=", "&copy", "&eacute;", "&#47;", "&#x2f", "&#150;", "&notit;", "&lt;", "\x00",
	}
	// In these, "@" stands for a link.
	pagePieces = []string{
		`<a href="@">a</a>`, `<a href="@">`, `<A HREF='@'>`, `<a href=@>`, "<a\nhref = \"@\"/>",
		`<a title=">"href="@" href="/second">`, `<a/href="@">`, `<a = href="@">`,
		`<a data-href="@">`, `<area href="@">`, `<link href="@">`, `</a href="@">`, `< a href="http://t.test/1">`,
		`<base href="/base/">`, `<base href="//c.test/e/f?g">`, `<base target=a>`, `<base href>`,
		`<base href="http://">`, `<base href="ftp://c.test/">`,
		`<!-- > <a href="@"> -->`, `<!-->`, `<!--->`, `<!--!> --!>`,
		`<!doctype html>`, `<?x <a href=/x>`,
		`<![CDATA[ > <a href="@"> ]]>`, `<script>"<a href='@'>"</script>`,
		`<script><a href=/x>http://t.test/3</SCRIPT >`,
		`<iframe src="@"></iframe>`, `<embed src="@">`,
		`<script><!--<script></script><a href=/x>--></script>`, `<script><!--><script></script>`,
		`<style></styles><a href="@"></style>`, `<textarea><a href="http://t.test/2"></textarea>`,
		`<title><a href="/x"></title>`, `<iframe><a href="/x"></iframe>`, `<xmp><a href="/x"></xmp>`,
		`<noscript><a href="@"></a></noscript>`, `<template><base href=/t/><a href="@"></template>`,
		`<svg><title/><style/><a href="/svg"></a><base href="/s/"/></svg>`, `<svg/>`,
		`<svg><![CDATA[ > <a href=/x> ]]></svg>`, `<math><mi>x</mi></math>`,
		`<svg><foreignObject><style><a href=/x></style></foreignObject></svg>`,
		`<p>1 < 2 <3</p>`, `<table><tr><td><a href="@"></td></tr></table>`,
	}
)

// fetchable leaves out hosts with punctuation, on which the parsers differ, and which
// the proxy refuses.
var fetchable = regexp.MustCompile(`^https://(\w[\w-]*(\.\w[\w-]*)*|\[::1\])(:\d+)?/`)

func generatePage(random *rand.Rand) string {
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	var page strings.Builder
	for range 1 + random.IntN(8) {
		link := pick(linkStarts)
		for range random.IntN(5) {
			link += pick(linkPieces)
		}
		page.WriteString(strings.ReplaceAll(pick(pagePieces), "@", link) + " ")
	}
	return page.String()
}

// A parsedPage has the links in a page's tags, and the text that it shows.
type parsedPage struct {
	URLs  []weburl.URL
	Texts []string
}

// browserLinks returns what parse5 and Node's URL find on each page.
func browserLinks(t *testing.T, pages []string) (parsed []parsedPage) {
	dir := t.TempDir()
	install := exec.Command(rig.Need(t, "npm"), "install", "--prefix", dir, "--cache", t.TempDir(),
		"--ignore-scripts", "--no-audit", "--no-fund", "parse5@8.1.1")
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	input, err := json.Marshal(struct {
		Address weburl.URL `json:"address"`
		Pages   []string   `json:"pages"`
	}{address, pages})
	assert.Must(t, err)
	node := exec.Command(rig.Need(t, "node"), "testdata/links.cjs")
	node.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(dir, "node_modules"))
	node.Stdin = bytes.NewReader(input)
	node.Stderr = t.Output()
	out, err := node.Output()
	assert.Must(t, err)
	assert.Must(t, json.Unmarshal(out, &parsed))
	return parsed
}

func TestLinksAreThoseThatABrowserFinds(t *testing.T) {
	rig.Slow(t)
	random := rand.New(rand.NewPCG(1, 2))
	pages := make([]string, 20_000)
	for i := range pages {
		pages[i] = generatePage(random)
	}
	compared := 0
	differing := 0
	for i, parsed := range browserLinks(t, pages) {
		urls := parsed.URLs
		// A browser makes no links of text, so only what counts as text is compared.
		bare := &collector{scope: &scope{}}
		for _, text := range parsed.Texts {
			bare.scanBareURLs([]byte(text))
		}
		for _, link := range bare.resolve().Links {
			urls = append(urls, link.URL)
		}
		want := map[weburl.Key]bool{}
		for _, url := range urls {
			if fetchable.MatchString(string(url)) {
				want[url.Key()] = true
			}
		}
		got := map[weburl.Key]bool{}
		var found []weburl.URL
		for _, link := range linksOf(asHTML, []byte(pages[i])) {
			if fetchable.MatchString(string(link.URL)) {
				got[link.Key] = true
			}
			found = append(found, link.URL)
		}
		compared += len(want)
		if !maps.Equal(got, want) {
			differing++
			if differing <= 10 {
				t.Errorf("%q\n got %q\nwant %q", pages[i], found, urls)
			}
		}
	}
	if differing > 0 || compared < len(pages)/2 {
		t.Errorf("%d pages differ, and %d links were compared", differing, compared)
	}
}
