package extract

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// numbered repeats a pattern up to a size, with a new number for each "@@".
func numbered(pattern string, size int) string {
	if !strings.Contains(pattern, "@@") {
		return strings.Repeat(pattern, size/len(pattern))
	}
	var page strings.Builder
	for i := 0; page.Len() < size; i++ {
		page.WriteString(strings.ReplaceAll(pattern, "@@", fmt.Sprint(i)))
	}
	return page.String()
}

func manyLetters(count int) string {
	var text strings.Builder
	for i := range rune(count) {
		text.WriteRune('一' + i)
	}
	return text.String()
}

const hostileBytes = 10 << 20

var hostilePages = []struct {
	name           string
	contentType    string
	start, pattern string
	want           int
}{
	{"million links", asHTML, "", "<a href=@@>", MaxLinks},
	{"million JSON links", asJSON, "[", `"/@@",`, MaxLinks},
	{"million Markdown links", asText, "", "](@@)", MaxLinks},
	{"invalid JSON links", asJSON, "[", `"//[@@",`, 0},
	{"one link with entities", asHTML, "", "<a href=&lt>", 1},
	{"fragments with entities", asHTML, "", "<a href=#&lt>", 0},
	{"long invalid links", asHTML, "", "<a href=x:@@" + strings.Repeat("a", 4000) + ">", 0},
	{"long IDN hosts", asHTML, "", "<a href=//@@" + manyLetters(1300) + ">", 0},
	{"huge base", asHTML, "<base href=/" + strings.Repeat("b", 4000) + "/>", "<a href=@@>", 1044},
	{"endless tag", asHTML, "<a ", "b ", 0},
	{"endless href", asHTML, "<a href='", "&lt", 0},
	{"endless comment", asHTML, "<!--", "a>", 0},
	{"endless script", asHTML, "<script>", "<!--<script>", 0},
	{"endless string", asJSON, `"`, `\\\"`, 0},
	{"endless nesting", asJSON, "", "[", 0},
	{"endless destination", asText, "](", `\&&lt;`, 0},
	{"open destinations", asText, "", "](", 0},
	{"empty destinations", asText, "", "]()", 0},
	{"schemes", asText, "", "http://", 0},
	{"closed schemes", asText, `"`, "http://)", 0},
	{"entities", asFeed, ":", "&#38;", 0},
	{"different attributes", asHTML, "<a ", "b@@ ", 0},
	{"tags after many attributes", asHTML, "<a " + numbered("b@@ ", maxTokenBytes-20) + ">", "<b c>", 0},
	{"refreshes", asHTML, "", "<meta http-equiv=refresh content=0>", 0},
	{"bare URLs", asHTML, "", "http://a.test/@@。a ", MaxLinks},
	{"legacy text", asHTML, "", "\x80", 0},
	{"legacy queries", asHTML, "<meta charset=gbk>", "<a href=?@@" + strings.Repeat("\x80a", 500) + ">", 1047},
	{"queries that the set lacks", asHTML, "<meta charset=latin1>",
		"<a href=?@@" + strings.Repeat("&#20013;", 200) + ">", 1487},
	{"small documents", asHTML, "", "<iframe srcdoc=a></iframe>", 0},
	{"bases in documents", asHTML, "<base href=/" + strings.Repeat("b", 4000) + "/>",
		"<iframe srcdoc='<base href=é>'></iframe>", 0},
	{"short tags, read twice", asHTML, "<meta charset=latin1>é<a " + numbered("b@@ ", longTagBytes-20) + ">",
		"<b c>", 0},
	{"two readings", asHTML, "<meta charset=latin1>", "€", 0},
	{"nested bases", asFeed, "", `<a xml:base="b/">`, 0},
	{"unclosed items", asFeed, "<link>http://a.test/</link>", `<a href="b"/></item>`, 3},
	{"gzip bomb", asBytes, gzipped("<urlset>"), gzipped(strings.Repeat("a", 1<<20)), 0},
}

func TestHostilePagesCostBoundedMemory(t *testing.T) {
	rig.Slow(t)
	for _, hostile := range hostilePages {
		page := []byte(hostile.start + numbered(hostile.pattern, hostileBytes))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		links := linksOf(hostile.contentType, page)
		runtime.ReadMemStats(&after)
		if len(links) != hostile.want {
			t.Errorf("%s: %d links, want %d", hostile.name, len(links), hostile.want)
		}
		// This counts garbage too, so it also stands for the work. The race detector makes
		// pools drop their buffers at random, and then the count means nothing.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 128<<20 && !rig.UnderRace() {
			t.Errorf("%s: allocated %d MiB", hostile.name, allocated>>20)
		}
	}
}

func TestCollectorStopsAtItsLimits(t *testing.T) {
	for pattern, want := range map[string]int{
		`"/@@"`:                                  maxCandidates,
		`"/@@` + strings.Repeat("a", 4000) + `"`: maxCandidateBytes/4000 + 1,
		`"/@@` + strings.Repeat("a", 5000) + `"`: 0,
	} {
		c := &collector{scope: &scope{base: address}}
		c.scanJSON([]byte(numbered(pattern, 2*maxCandidateBytes)))
		if len(c.candidates) > want {
			t.Errorf("%.20s: %d candidates, want at most %d", pattern, len(c.candidates), want)
		}
	}
}
