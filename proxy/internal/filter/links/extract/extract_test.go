package extract

import (
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const address weburl.URL = "https://a.test/d/p"

const (
	asHTML  = "text/html"
	asXHTML = "application/xhtml+xml"
	asFeed  = "application/rss+xml"
	asJSON  = "application/json"
	asText  = "text/plain"
	asBytes = "application/octet-stream"
)

var formats = []string{asHTML, asXHTML, asFeed, asJSON, asText, asBytes}

func pageOf(contentType string, body []byte) Page {
	return Page{URL: address, Header: http.Header{"Content-Type": {contentType}}, Body: body}
}

func linksOf(contentType string, body []byte) []Link { return Read(pageOf(contentType, body)).Links }

// list sorts links, and leaves only the path of those on the page's own host.
func list(links []Link) string {
	var found []string
	for _, link := range links {
		found = append(found, strings.TrimPrefix(string(link.URL), "https://a.test"))
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // A builder takes every write.
	w.Close()
	return packed.String()
}

const (
	rss = `<?xml version="1.0"?><!-- a --><rss><channel><item><title/><link>/1</link>` +
		`<description><![CDATA[<a href="/2">]]></description></item></channel></rss>`
	sitemap = `<urlset xmlns="http://b.test/ns"><url><loc> http://a.test/1?a&amp;b </loc>` +
		`<xhtml:link href="/2"/><image:loc>/3</image:loc></url></urlset>`
)

var examples = []struct {
	name        string
	contentType string
	page, want  string
}{
	{"HTML elements", asHTML, `<a href=1><AREA HREF='2'><link href = "3"><img src=4><p href=5>`,
		"/d/1 /d/2 /d/3"},
	{"HTML repeats", asHTML, `<a href=/a href=/b><a href="#x"><a href=/%61#y>`, "/a"},
	{"HTML entities", asHTML, `<a href="/?a&amp;b&copy=1"><a href=&#47;&eacute;>`,
		"/%C3%A9 /?a&b&copy=1"},
	{"HTML first base", asHTML, `<a href=1><base href=/b/><base href=/c/>`, "/b/1"},
	{"HTML invalid base", asHTML, `<base href="http://"><a href=1>`, "/d/1"},
	{"HTML ftp base", asHTML, `<base href=ftp://b.test/><a href=1><a href=http://a.test/2>`, "/2"},
	{"HTML base with a user", asHTML, `<base href=//u@b.test/><a href=1>`, ""},
	{"HTML long base", asHTML, "<base href=/" + strings.Repeat("b", 5000) + "><a href=/1>", ""},
	{"HTML long href", asHTML, "<a href=/" + strings.Repeat("&amp;", 5000) + ">", ""},
	{"HTML text", asHTML, `<!-- > <a href=/1> --><script><a href=/2></script><noscript><a href=/3>`,
		"/3"},
	{"HTML svg", asHTML, `<svg><title/><a href=/1></a></svg><title><a href=/2></title>`, "/1"},
	{"HTML cut short", asHTML, `<a href=/1><a href="/2`, "/1"},
	{"RSS", asFeed, "<link>\n /1?a&amp;b\n</link><link><![CDATA[/2]]></link>" +
		"<guid>http://b.test/3.</guid>", "/1?a&b /2 https://b.test/3."},
	{"RSS description", asFeed, `&lt;a href=&quot;/1?a&amp;amp;b&quot;&gt;<![CDATA[<a HREF='/2'>]]>`,
		"/1?a&b /2"},
	{"Atom", asFeed, `<link rel="alternate" href="1?a&#38;copy=2"/><link href="/a b"/>`,
		"/a%20b /d/1?a&copy=2"},
	{"JSON", asJSON, "\uFEFF" + `{"a\\":["\/1","http:\u002f/b.test/2."],"b":"httpd/2","c":"a/b"}`,
		"/1 https://b.test/2."},
	{"JSON text", asJSON, `["<a href=\"/1\">", "See http://a.test/2.", "/cut`, "/1 /2"},
	{"Markdown", asText, `[a](/1 "t") [b](</2 3>) [c](/4_(x)) [d](/5\)) [![e](/6)](7)`,
		"/1 /2%203 /4_(x) /5) /6 /d/7"},
	{"Markdown definitions", asText, "[a]: /1\r\n[b]: <2.html>\n[^c]: Ibid.", "/1 /d/2.html"},
	{"Markdown code", asText, "`http://a.test/1!` <http://a.test/2.> **http://a.test/3**",
		"/1! /2. /3"},
	{"plain text", asText, "HTTP://a.test/1, (http://a.test/2_(x)). ftp://a.test/3 /4", "/1 /2_(x)"},
	{"other types", "image/png", `<a href="http://a.test/">`, ""},
	{"event stream", "text/event-stream", "data: http://a.test/\n", ""},

	{"frames", asHTML, `<frameset><frame src=/1><noframes><a href=/2></noframes></frameset>` +
		`<iframe src=/3></iframe><embed src=/4><object data=/5>`, "/1 /2 /3 /4 /5"},
	{"srcdoc", asHTML, `<base href=/b/><iframe srcdoc="<a href=&quot;1?a&amp;amp;b&quot;>"></iframe>` +
		`<iframe srcdoc="<base href=/c/><a href=2>" src=3></iframe><a href=4>`, "/b/1?a&b /b/3 /b/4 /c/2"},
	{"srcdoc in a srcdoc", asHTML, `<iframe srcdoc="<a href=/1><iframe srcdoc='<a href=/2>'>">`, "/1"},
	{"SVG link", asHTML, `<svg><a xlink:href=/1></a></svg>`, "/1"},
	{"meta refresh", asHTML, `<base href=/b/><META CONTENT="0; URL='1?a&amp;b'" HTTP-EQUIV=Refresh>` +
		`<meta name=refresh content="0;/2"><noscript><meta http-equiv=refresh content=1,/3>`,
		"/3 /b/1?a&b"},
	{"bare URLs in HTML", asHTML, `<p>See http://a.test/1?a&amp;b&copy=1.</p><pre>https:&#x2F;&#x2F;a.test/2` +
		`</pre>[a](http://a.test/3) &lt;http://a.test/4&gt; http://a.test/5&nbsp;and`,
		"/1?a&b&copy=1 /2 /3 /4 /5"},
	{"URLs that HTML does not show", asHTML, `<script>"http://a.test/1"</script><!-- http://a.test/2 -->` +
		`<style>url(http://a.test/3)</style><img src="http://a.test/4">`, ""},
	{"wide punctuation", asText, "“http://a.test/1”, http://a.test/2。次 http://a.test/3–4.",
		"/1 /2 /2%E3%80%82%E6%AC%A1 /3 /3%E2%80%934"},
	{"XHTML", asXHTML, `<script src="s"/><title/><a href="/1"/><![CDATA[ > <a href="/2"> ]]>`, "/1"},
	{"XHTML as HTML", asHTML, `<script src="s" /><textarea/><a href="/1"/>`, "/1"},
	{"XHTML as XML", "text/xml", `<?xml version="1.0"?><html><base href="/b/"/><a href="1"/>`, "/b/1"},
	{"after a long tag", asHTML, "<script a='" + strings.Repeat("b", longTagBytes) +
		"'><a href=/1></script><a href=/2>", "/2"},
	{"after an inline image", asHTML, `<img src="data:` + strings.Repeat("b", 2*maxTokenBytes) +
		`"><a href=/1>`, "/1"},
	{"after a long script", asHTML, "<script>" + strings.Repeat("b", 2*maxTokenBytes) +
		"<a href=/1></script><a href=/2>", "/2"},
	{"end tag at a token's limit", asHTML, "<script>" + strings.Repeat("b", maxTokenBytes-4) +
		"</script><a href=/1>", "/1"},
	{"URL at a token's limit", asHTML, "<pre>" + strings.Repeat(" ", maxTokenBytes-15) +
		"http://a.test/123", "/123"},

	{"RSS as HTML", asHTML, rss, "/1 /2"},
	{"RSS as text", asText, "\uFEFF\n" + rss, "/1 /2"},
	{"RSS as bytes", asBytes, rss, "/1 /2"},
	{"RSS without a type", "", rss, "/1 /2"},
	{"RSS with a wrong type", "rss", rss, "/1 /2"},
	{"RSS with a made-up type", "application/x-rss", rss, "/1 /2"},
	{"CSV", "text/csv", `1,"http://a.test/1",2`, "/1"},
	{"JSON as a script", "text/javascript", `{"url":"\/1"}`, "/1"},
	{"JSON lines", "application/x-ndjson", `{"url":"/1"}` + "\n" + `{"url":"/2"}`, "/1 /2"},
	{"gzipped page", asHTML, gzipped("<a href=/1>"), "/1"},
	{"long CDATA", asFeed, "<rss><a><![CDATA[" + strings.Repeat("b ", maxTokenBytes) +
		`<a href="/1">]]></a><link>/2</link>`, "/1 /2"},
	{"binary file", asBytes, "\x00\x01 http://a.test/1 ", ""},
	{"HTML without a type", "", `<html><base href=/b/><a href=1>`, "/b/1"},
	{"malformed RSS", asFeed, "<rss><title>a & b < c\x0b</b><br><link>/1?a&copy=2&eacute;&notit;</link>" +
		"<link>/2<item>", "/1?a&copy=2%C3%A9&notit; /2"},
	{"RSS link in pieces", asFeed, `<link>/1<![CDATA[?a&amp;]]>b</link>`, "/1?a&amp;b"},
	{"RSS media", asFeed, `<rss xmlns:a="http://b.test/ns"><enclosure url="/1.mp3"/>` +
		`<a:b c="http://a.test/2"/><comments>http://a.test/3</comments><guid>4</guid>`, "/1.mp3 /2 /3"},
	{"RSS comments", asFeed, `<comments>/1</comments><slash:comments>2</slash:comments><url>/3</url>`, "/1 /3"},
	{"RSS with prose", asFeed, `<description>&lt;p&gt;See http://a.test/1?a&amp;amp;b.&lt;/p&gt;`,
		"/1?a&b"},
	{"RSS item's own page", asFeed, `<item><description><![CDATA[<a href="2">]]></description>` +
		`<link>http://b.test/x/1</link></item><item><description><![CDATA[<a href="3">]]></item>`,
		"/d/2 /d/3 https://b.test/x/1 https://b.test/x/2"},
	{"xml:base", asFeed, `<feed xml:base="//b.test/f/"><entry xml:base="e/"><link href="1" xml:base="l/"/>` +
		`<content>&lt;a href="2"></content></entry><entry><link href="3"/></entry></feed>`,
		"https://b.test/f/3 https://b.test/f/e/2 https://b.test/f/e/l/1"},
	{"xml:base in XHTML content", asFeed, `<feed><div xml:base="/b/"><div/><div><br></div><a href="1"/></div>` +
		`<link href="2"/></feed>`, "/b/1 /d/2"},
	{"RDF", asHTML, `<rdf:RDF><rdf:li rdf:resource="/1"/><item rdf:about="/2"><rss:link>/3</rss:link>`,
		"/1 /2 /3"},
	{"OPML", asText, `<opml><outline xmlUrl="/1" htmlUrl="/2"/></opml>`, "/1 /2"},
	{"sitemap", "text/xml", sitemap, "/1?a&b /2 /3"},
	{"gzipped sitemap", "application/gzip", gzipped(sitemap), "/1?a&b /2 /3"},
	{"other gzip files", "application/gzip", gzipped("http://a.test/1"), ""},
	{"JSON Feed", "application/feed+json", `{"items":[{"url":"/1","content_html":"<a href=\"2\"></a>"}]}`,
		"/1 /d/2"},
	{"JSON as HTML", asHTML, `{"url":"http:\/\/a.test\/1"}`, "/1"},
	{"Markdown that starts like JSON", asText, `["a"](1)`, "/d/1"},
}

func TestLinks(t *testing.T) {
	t.Parallel()
	for _, example := range examples {
		assert.Equal(t, example.name, list(linksOf(example.contentType, []byte(example.page))), example.want)
	}
}

func TestLinksInTheHeader(t *testing.T) {
	t.Parallel()
	page := pageOf("application/pdf", nil)
	page.Header["Link"] = []string{`</1?a,b>; rel="next"; title="a\" </2>", <3>;rel=last`, "<//b.test>"}
	page.Header.Set("Refresh", "5;url=/4")
	assert.Equal(t, "links", list(Read(page).Links), "/1?a,b /4 /d/3 https://b.test/")

	page = pageOf(asHTML, []byte("<base href=/b/>"))
	page.Header.Set("Link", "<1>")
	assert.Equal(t, "links beside a base", list(Read(page).Links), "/d/1")
}

func TestOnlyTheFirstRefreshIsFollowed(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]weburl.URL{
		"0; url=/1": "/1", " 1.5 , URL = '/1' x": "/1", "0 /1": "/1", `0;"/1`: "/1",
		"0;urls": "/d/urls", "300": "/2", "0;": "/2", "url=/1": "/2", "": "/2",
	} {
		page := pageOf(asHTML, []byte("<meta http-equiv=refresh content=0;/2>"))
		page.Header.Set("Refresh", value)
		assert.Equal(t, value, Read(page).Refresh, "https://a.test"+want)
	}
}

func TestBaseAndReferences(t *testing.T) {
	t.Parallel()
	found := Read(pageOf(asHTML, []byte(`<a href=/b/1><base href=/b/><a href=1><a href=&#49;>`)))
	assert.Equal(t, "base", found.Base, "https://a.test/b/")
	assert.Equal(t, "references", strings.Join(found.Links[0].References, " "), "/b/1 1")
}

func TestHalfOfAURLIsNotLearnt(t *testing.T) {
	t.Parallel()
	const text = "<p>http://a.test/1 http://a.test/2"
	for _, body := range []string{text, rig.InCharacterSet(t, "utf-16le", text), rig.InCharacterSet(t, "utf-16be", text)} {
		page := pageOf(asHTML, []byte(body))
		page.IsCut = true
		assert.Equal(t, "links", list(Read(page).Links), "/1")
	}
}

func TestBodyMayHaveLinks(t *testing.T) {
	t.Parallel()
	for contentType, want := range map[string]bool{
		"Text/HTML ; charset=utf-8": true,
		"text/html, text/html":      true,
		"application/atom+xml":      true,
		"text/markdown":             true,
		"":                          true,
		"text/event-stream":         false,
		"application/pdf":           false,
	} {
		assert.Equal(t, contentType, BodyMayHaveLinks(pageOf(contentType, nil).Header), want)
	}
}

func FuzzLinks(f *testing.F) {
	for _, example := range examples {
		f.Add(example.page[:min(len(example.page), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		page := []byte(text)
		for _, contentType := range formats {
			seen := map[weburl.Key]bool{}
			for _, link := range linksOf(contentType, page) {
				again, ok := weburl.Parse(string(link.URL))
				if !ok || again.Key() != link.Key || seen[link.Key] {
					t.Fatalf("%q is repeated, or is read as %q", link.URL, again)
				}
				seen[link.Key] = true
			}
		}
		if string(page) != text {
			t.Fatal("the page, which the client is yet to get, was changed")
		}
	})
}
