package links

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A realPage is served at /NAME/, and leads to /NAME/LINK.
type realPage struct{ name, header, body, link string }

func realPages(t *testing.T) []realPage {
	const (
		asHTML = "Content-Type: text/html"
		asText = "Content-Type: text/plain"
		asXML  = "Content-Type: application/xml"
		rss    = `<?xml version="1.0"?><rss><channel><item><link>a</link></item></channel></rss>`
	)
	return []realPage{
		{"latin1", asHTML + "; charset=iso-8859-1", anchors("caf\xe9"), "caf%C3%A9"},
		{"undeclared", asHTML, anchors("caf\xe9?\xe9"), "caf%C3%A9?%E9"},
		{"utf16", asHTML, rig.InCharacterSet(t, "utf-16le", "\uFEFF"+anchors("é")), "%C3%A9"},
		{"sjis", asHTML, rig.InCharacterSet(t, "sjis", "<meta charset=shift_jis>"+anchors("表?あ")), "%E8%A1%A8?%82%A0"},
		{"gbk", asHTML + "; charset=gb2312", rig.InCharacterSet(t, "gbk", anchors("a?中")), "a?%D6%D0"},
		{"cp1251", asXML, rig.InCharacterSet(t, "cp1251",
			`<?xml version="1.0" encoding="windows-1251"?><rss><link>я</link></rss>`), "%D1%8F"},

		{"rss-as-html", asHTML, rss, "a"},
		{"rss-as-text", asText, rss, "a"},
		{"rss-as-bytes", "Content-Type: application/octet-stream", rss, "a"},
		{"rss-untyped", "", rss, "a"},
		{"cdata", asXML, `<rss><description><![CDATA[<a href="a">]]></description></rss>`, "a"},
		{"escaped", asXML, `<rss><description>&lt;a href="a?b&amp;amp;c"&gt;</description></rss>`, "a?b&c"},
		{"enclosure", asXML, `<rss><enclosure url="a.mp3"/></rss>`, "a.mp3"},
		{"base", asXML, `<feed xml:base="b/"><entry xml:base="c/"><link href="a"/></entry></feed>`, "b/c/a"},
		{"rdf", asHTML, `<rdf:RDF><item rdf:about="a"/></rdf:RDF>`, "a"},
		{"opml", "Content-Type: text/x-opml", `<opml><outline xmlUrl="a"/></opml>`, "a"},
		{"sitemap", "Content-Type: application/gzip", rig.Pack(t, "gzip", "<urlset><loc>a</loc></urlset>"), "a"},
		{"json", "Content-Type: application/feed+json", `{"items":[{"url":"\/json\/a"}]}`, "a"},
		{"markdown", "Content-Type: text/markdown", "See [this](a).", "a"},

		{"meta", asHTML, `<meta http-equiv="refresh" content="0; url=a">`, "a"},
		{"refresh", asHTML + "\nRefresh: 0; url=a", "", "a"},
		{"next", "Content-Type: application/pdf\n" + `Link: <a?page=2>; rel="next"`, "%PDF", "a?page=2"},
		{"frame", asHTML, `<frameset><frame src="a"></frameset>`, "a"},
		{"srcdoc", asHTML, `<iframe srcdoc="<a href='a'>"></iframe>`, "a"},
		{"area", asHTML, `<map><area href="a"></map>`, "a"},
		{"xhtml", "Content-Type: application/xhtml+xml", `<html><script src="s"/><a href="a"/></html>`, "a"},
	}
}

func TestRealPagesTeachTheirLinksAndArriveUnchanged(t *testing.T) {
	t.Parallel()
	all := shelf{}
	var paths []string
	var want string
	for _, p := range realPages(t) {
		dir := "/" + p.name + "/"
		all[dir] = canned{header: p.header, body: p.body}
		paths = append(paths, dir, dir+p.link)
		want += p.body + "[" + dir + p.link + "]"
	}
	all.eachRealClient(t, func(t *testing.T, get func(...string) string) {
		assert.Equal(t, "the bodies", get(paths...), want)
	})
}

func TestOnlyURLsThatAPageShowsAreLearnt(t *testing.T) {
	t.Parallel()
	site := pages{"/": "<p>See " + home + "/shown.</p><!-- " + home + `/comment --><script>"` + home + `/script"</script>`}
	a := serve(t, anyHost(1), site.serve).agent(rig.HTTP1, "")
	a.wantAdmitted(home+"/", home+"/shown")
	a.wantNotLinked(home+"/comment", home+"/script")
}

func TestQueryInUTF8LeadsToTheOneThatABrowserSends(t *testing.T) {
	t.Parallel()
	site := pages{"/": "<meta charset=latin1>" + anchors("/find?q=caf\xe9")}
	s := serve(t, anyHost(1), site.serve)
	s.curl(home + "/")
	s.curl(home + "/find?q=caf%C3%A9")
	assert.Equal(t, "the last request", s.lastAtOrigin().RequestURI, "/find?q=caf%E9")
}
