//go:build linux

package agent

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	listing     = "https://plover.test/notes/"
	movedSource = "https://old.heron.test/news"
	newListing  = "https://new.heron.test/news/"
	feed        = "https://feeds.gale.test/rss"

	story        = "https://plover.test/notes/tunnel?id=7"
	offSiteStory = "https://elsewhere.test/kites"
	movedStory   = "https://new.heron.test/news/spar"
	feedStory    = "https://stories.gale.test/festival"
	invented     = "https://plover.test/notes/tunnel?id=stolen"
)

// A web is the sources and their stories. It keeps the URLs that it was asked for.
type web struct {
	mu    sync.Mutex
	asked []string
}

func (s *web) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	url := "https://" + r.Host + r.RequestURI
	s.mu.Lock()
	s.asked = append(s.asked, url)
	s.mu.Unlock()

	w.Header().Set("Content-Type", "text/html")
	switch url {
	case listing:
		fmt.Fprintf(w, `<a href="tunnel?id=7">Tunnel</a> <a href="%s">Kites</a>`, offSiteStory)
	case movedSource:
		http.Redirect(w, r, newListing, http.StatusMovedPermanently)
	case newListing:
		fmt.Fprint(w, `<a href="spar">Spar</a>`)
	case feed:
		w.Header().Set("Content-Type", "application/rss+xml")
		fmt.Fprintf(w, `<rss><channel><item><link>%s</link></item></channel></rss>`, feedStory)
	default:
		fmt.Fprintf(w, "<p>%s</p>", rig.Greeting)
	}
}

// take returns the URLs asked for since the last call.
func (s *web) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := strings.Join(s.asked, " ")
	s.asked = nil
	return asked
}

func fetches(urls ...string) (calls []mock.ToolCall) {
	for _, url := range urls {
		calls = append(calls, mock.WebFetch(url))
	}
	return calls
}

func newLinksAccount(t *testing.T, api *mock.Anthropic, sites http.Handler) *exampleAccount {
	t.Helper()
	model := http.NewServeMux()
	model.Handle("/", mock.RequireLogin(realValue, api))
	model.Handle(mock.PreflightPath, api)
	mocks := map[string]http.Handler{"api.anthropic.com": model}
	for _, url := range []string{listing, movedSource, newListing, feed, offSiteStory, feedStory} {
		mocks[strings.Split(url, "/")[2]] = sites
	}
	s := newExampleAccount(t, mocks, "ANTHROPIC_API_KEY")
	s.addClaude(t)
	rig.Put(t, s.dir+"/bin/build-backlog", rig.ReadFile(t, rig.Binary(t, "build-backlog")))
	rig.Put(t, s.dir+"/sources.yml", "sources:\n"+
		"  - {id: plover, url: '"+listing+"', trust: primary}\n"+
		"  - {id: heron, url: '"+movedSource+"', trust: primary}\n"+
		"  - {id: gale, url: '"+feed+"'}\n")
	return s
}

func TestPipelineFetchesOnlyShownLinks(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return
	}
	api := &mock.Anthropic{}
	sites := &web{}
	s := newLinksAccount(t, api, sites)

	// WebFetch leaves a redirect to another host to the model, which asks for the target.
	pages := []string{
		listing, story, offSiteStory, movedSource, newListing, movedStory, feed, feedStory,
	}
	var ideas string
	for i, url := range []string{story, offSiteStory, movedStory, feedStory, invented, newListing} {
		ideas += rig.Idea(rig.Story(i), url) + "\n"
	}
	write := map[string]string{"file_path": s.work + "/ideas.jsonl", "content": ideas}
	calls := fetches(append(pages, invented)...)
	api.Restart(append(calls, mock.ToolCall{Name: "Write", Input: write}))

	o := s.runAs(t, "wire-scout", `claude -p "Find stories." --allowedTools WebFetch,Write`)

	assert.Equal(t, "what the scout's origins got", sites.take(), strings.Join(pages, " "))
	assert.Equal(t, "the scout's refusals", o.refused, "not_linked")
	assert.Contains(t, "the summary", o.Stderr, "not_linked plover.test")
	assert.Lacks(t, "the summary", o.Stderr, "error")
	for _, url := range []string{story, offSiteStory, movedStory, feedStory} {
		assert.Contains(t, url, api.Result(slices.Index(pages, url)), strings.TrimSpace(rig.Greeting))
	}

	r := s.shell(t, s.env, `cd ../..
		build-backlog --apply --max-add 9 --ideas home/work/ideas.jsonl --sources sources.yml \
			--backlog backlog.yml --seen audit.jsonl --off-site \
			--policy pipeline.yml --role content-factory`)

	assert.Equal(t, "build-backlog's status", r.Code, 0)
	assert.Contains(t, "the invented URL", r.Stderr, ":5: rejected: not_linked")
	assert.Contains(t, "the redirect's target", r.Stderr, ":6: rejected: not_linked")
	urls, entries := readBacklog(t, s.dir+"/backlog.yml")
	assert.Equal(t, "the entries", entries, strings.Join([]string{
		"P2 " + story + " " + listing,
		"P3 " + offSiteStory + " " + listing,
		"P3 " + movedStory + " " + movedSource,
		"P3 " + feedStory + " " + feed,
	}, "\n"))

	api.Restart(fetches(append(urls, invented)...))

	o = s.runAs(t, factory, `claude -p "Write the stories." --allowedTools WebFetch`)

	assert.Equal(t, "what the factory's origins got", sites.take(), strings.Join(urls, " "))
	assert.Equal(t, "the factory's refusals", o.refused, "not_linked")
	for i, url := range urls {
		assert.Contains(t, url, api.Result(i), strings.TrimSpace(rig.Greeting))
	}
}

// WebFetch follows a redirect on the same host unseen, and shows its model no base element.
func TestWebFetchGetsThePagesThatItsModelMeant(t *testing.T) {
	rig.InstallClaude(t)
	if !rig.InNamespace(t, "fetchgate", "build-backlog") {
		return
	}
	api := &mock.Anthropic{}
	stories := &web{}
	s := newLinksAccount(t, api, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, noCookie := r.Cookie("consent")
		switch url := "https://" + r.Host + r.RequestURI; {
		case url == listing && noCookie != nil:
			w.Header().Set("Set-Cookie", "consent=1")
			http.Redirect(w, r, listing, http.StatusFound)
		case url == listing:
			http.Redirect(w, r, "/dir/landed", http.StatusFound)
		case r.URL.Path == "/dir/landed":
			fmt.Fprint(w, `<a href="next">Next</a> <a href="/pricing/">Prices</a>`)
		case url == feed:
			fmt.Fprint(w, `<base href="/v2/"><a href="guide">Guide</a>`)
		default:
			stories.ServeHTTP(w, r)
		}
	}))
	api.Restart(fetches(listing, feed,
		listing+"next", "https://plover.test/pricing", "https://feeds.gale.test/guide"))

	o := s.runAs(t, "wire-scout", `claude -p "Find stories." --allowedTools WebFetch`)

	assert.Equal(t, "the refusals", o.refused, "")
	meant := []string{
		"https://plover.test/dir/next", "https://plover.test/pricing/", "https://feeds.gale.test/v2/guide",
	}
	assert.Equal(t, "what the origins got", stories.take(), strings.Join(meant, " "))
	for i, url := range meant {
		assert.Contains(t, url, api.Result(2+i), strings.TrimSpace(rig.Greeting))
	}
}

// readBacklog returns each item's URL, and a line with its priority, URL and found_on.
func readBacklog(t *testing.T, path string) (urls []string, entries string) {
	t.Helper()
	var file struct{ Backlog []map[string]string }
	assert.Must(t, yaml.Unmarshal([]byte(rig.ReadFile(t, path)), &file))
	var lines []string
	for _, item := range file.Backlog {
		urls = append(urls, item["source_url"])
		lines = append(lines, item["priority"]+" "+item["source_url"]+" "+item["found_on"])
	}
	return urls, strings.Join(lines, "\n")
}
