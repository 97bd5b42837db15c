package backlog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// The first three are the urls of the sample site's sources.
const (
	notes      = "https://plover.test/notes/"
	feed       = "https://news.gale.test/feed.xml"
	bulletin   = "https://www.heronworks.test/bulletin"
	offSiteURL = "https://elsewhere.test/story?id=7"
)

// linksEvent returns the log's line for a page that start led to.
func linksEvent(t *testing.T, start string, links ...string) string {
	t.Helper()
	var keys []string
	for _, text := range append([]string{start}, links...) {
		url, ok := weburl.Parse(text)
		assert.Equal(t, text+" parses", ok, true)
		keys = append(keys, url.Key().String())
	}
	list, err := json.Marshal(keys[1:])
	assert.Must(t, err)
	const form = `{"v":1,"ts":"2031-03-05T06:00:00Z","id":%q,"event":"links","start":%q,"links":%s}`
	return fmt.Sprintf(form, audit.NewID(), keys[0], list) + "\n"
}

// siteProposing returns a site with a proposal for each URL, and log in seen.jsonl.
func siteProposing(t *testing.T, log string, urls ...string) rig.WireSite {
	t.Helper()
	var lines []string
	for i, url := range urls {
		lines = append(lines, rig.Idea(rig.Story(i), url))
	}
	s := rig.NewWireSite(t, lines...)
	s.Write("seen.jsonl", log)
	return s
}

func applySeen(more ...string) []string {
	return append([]string{"--apply", "--max-add", "20", "--seen", "seen.jsonl"}, more...)
}

func TestSeenAdmitsShownLinksAndSources(t *testing.T) {
	log := linksEvent(t, notes, rig.PrimaryURL, bulletin)
	s := siteProposing(t, log, rig.PrimaryURL, rig.CommunityURL, bulletin)
	s.Write("second.jsonl", linksEvent(t, feed, rig.PrimaryURL, rig.CommunityURL))

	got := s.Run(0, applySeen("--seen", "second.jsonl", "--strict", "--summary", "body.md")...)

	want := notes + " " + feed + " " + bulletin
	assert.Equal(t, "messages", got.Stderr, "")
	assert.Equal(t, "found_on", s.Column("found_on", rig.SiteItems), want)
	assert.Equal(t, "priorities", s.Column("priority", rig.SiteItems), "P2 P3 P2")
	assert.Contains(t, "the summary", s.Read("body.md"), "Found on", feed)

	script := `print YAML.load_file(ARGV[0])["backlog"].filter_map { |i| i["found_on"] }.join(" ")`
	ruby := rig.Cmd{Path: rig.Need(t, "ruby"), Args: []string{"-ryaml", "-e", script}}
	ruby.Args = append(ruby.Args, s.Path(rig.BacklogFile))
	assert.Equal(t, "found_on in Ruby", rig.Run(t, ruby).Stdout, want)
}

func TestSeenRejectsOtherURLsWithoutAQuery(t *testing.T) {
	log := linksEvent(t, notes, rig.PrimaryURL, offSiteURL) +
		linksEvent(t, "https://plover.test/no-source", notes+"2") +
		strings.Replace(linksEvent(t, notes, notes+"3"), `"links",`,
			`"request","decision":"allow",`, 1) +
		strings.Replace(linksEvent(t, notes, notes+"4"), `"start"`,
			`"would_deny":"not_linked","start"`, 1) +
		linksEvent(t, "https://zine.parked.test/", notes+"5")
	urls := []string{
		notes + "2", notes + "3", notes + "4", notes + "5",
		rig.PrimaryURL + "?data=1", rig.PrimaryURL + "/", "http://plover.test/notes/9",
		"https://elsewhere.test/story?id=8", "https://data.elsewhere.test/story?id=7",
	}
	for _, offSite := range []string{"--off-site=false", "--off-site"} {
		s := siteProposing(t, log, append(urls, metadataURL)...)
		dns := rig.NewDNS(t)
		s.WantUntouched(func() {
			got := s.RunCmd(0, s.Cmd(applySeen(offSite, "--dns", dns.Addr)...))
			for i, url := range urls {
				assert.Contains(t, url, got.Stderr, fmt.Sprintf(":%d: rejected: not_linked", i+1))
			}
			assert.Lacks(t, "messages", got.Stderr, "warning")
			assert.Contains(t, "a forbidden URL", got.Stderr, ":10: rejected: metadata")
		})
		assert.Equal(t, "DNS queries", len(dns.Queries()), 0)
	}
}

func TestSeenDropsTheAgentsSpelling(t *testing.T) {
	const shown = "https://plover.test/notes/caf%C3%A9?a=b%2Fc"
	s := siteProposing(t, linksEvent(t, notes, shown),
		"http://PLOVER.test/n%6ftes/café?%61=b%2fc#data",
		"https://plover.test:443/data/../notes/caf%c3%A9?a=b%2Fc")

	s.Run(0, applySeen("--strict")...)

	assert.Equal(t, "source_url", s.Column("source_url", rig.SiteItems), shown+" "+shown)
}

func TestOffSite(t *testing.T) {
	urls := []string{
		offSiteURL, "https://inside.test/", "https://elsewhere.test:8443/",
		"https://169.254.169.254/", "https://denied.test/",
	}
	s := siteProposing(t, linksEvent(t, notes, urls...), urls...)
	s.WantUntouched(func() {
		got := s.Run(0, applySeen()...)
		assert.Contains(t, "messages", got.Stderr, ":1: rejected: not_allowlisted", "--off-site")
	})

	resolve := []string{
		"--off-site", "--dns", rig.NewDNS(t).Addr, "--resolve", "inside.test=10.0.0.1",
		"--resolve", "elsewhere.test=" + rig.PublicAddr, "--resolve", "denied.test=" + rig.PublicAddr,
	}
	refusals := []string{":2: rejected: private", ":3: rejected: port_not", ":4: rejected: metadata"}
	got := s.RunCmd(0, s.Cmd(append(resolve, "--seen", "seen.jsonl", "--audit-log", "out")...))
	assert.Contains(t, "the records", s.Read("out"), `"rule":"--off-site"`)
	assert.Lacks(t, "the records", s.Read("out"), "--allow")
	assert.Contains(t, "without a policy", got.Stderr, refusals...)

	s.Write("policy.yml", "version: 1\nallow: [{host: '*', links: 0}]\ndeny: [denied.test]\n")
	got = s.RunCmd(0, s.Cmd(applySeen(append(resolve, "--policy", "policy.yml")...)...))
	assert.Contains(t, "with a policy", got.Stderr, append(refusals, ":5: rejected: denylisted")...)
	assert.Equal(t, "source_url", s.Column("source_url", rig.SiteItems), offSiteURL)
	assert.Equal(t, "found_on", s.Column("found_on", rig.SiteItems), notes)
	assert.Equal(t, "priority", s.Column("priority", rig.SiteItems), "P3")
}

func TestSeenSaysWhatIsWrongWithALog(t *testing.T) {
	good := linksEvent(t, notes, rig.PrimaryURL)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write([]byte(good))
	assert.Must(t, err)
	assert.Must(t, writer.Close())

	for _, c := range []struct {
		name, log, message string
		code, added        int
	}{
		{"gzip", zipped.String(), "", 0, 1},
		{"BOM and CRLF", "\ufeff" + strings.TrimSpace(good) + "\r\n\r\n", "", 0, 1},
		{"a torn line", good + good[:40], "seen.jsonl:2: this line is no readable", 0, 1},
		{"a huge line", strings.Repeat("x", 3<<20) + "\n" + good, "seen.jsonl:1: this line", 0, 1},
		{"empty", "", "seen.jsonl: the log is empty", 0, 0},
		{"no links", strings.Replace(good, `"links",`, `"close",`, 1), "no links event", 0, 0},
		{"other sources", linksEvent(t, offSiteURL, rig.PrimaryURL), "no page in the log", 0, 0},
		{"no log", "version: 1\n", "seen.jsonl: no line is an audit record", 1, 0},
		{"torn gzip", zipped.String()[:zipped.Len()-4], "seen.jsonl: the gzip data is cut", 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := siteProposing(t, c.log, rig.PrimaryURL)
			got := s.Run(c.code, applySeen()...)
			assert.Contains(t, "messages", got.Stderr, c.message)
			assert.Equal(t, "no message", got.Stderr == "", c.message == "")
			assert.Equal(t, "entries", len(s.Items())-rig.SiteItems, c.added)
		})
	}
}

func TestSeenBadUsage(t *testing.T) {
	log := linksEvent(t, notes, rig.PrimaryURL)
	s := siteProposing(t, log, rig.PrimaryURL)
	s.WantUntouched(func() {
		missing := s.Run(1, applySeen("--seen", "none.jsonl")...)
		assert.Contains(t, "a missing log", missing.Stderr, "none.jsonl", "no such file")
		assert.Contains(t, "no log", s.Run(2, "--apply", "--off-site").Stderr, "needs --seen")
		assert.Contains(t, "an empty name", s.Run(2, "--apply", "--seen=").Stderr, "is empty")
		clash := s.Run(2, applySeen("--summary", "./seen.jsonl")...)
		assert.Contains(t, "a log as the summary", clash.Stderr, "overwrite")
	})
	assert.Equal(t, "the log", s.Read("seen.jsonl"), log)
}
