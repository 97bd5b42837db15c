package links

import (
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// serveBacklog has home as its one source, and a backlog with stories there and elsewhere.
// It returns a policy's start, and the entry for that source.
func serveBacklog(t *testing.T) (s *web, start, source string) {
	redirects := map[string]string{
		"/to-pushed": home + "/pushed", "/out": elsewhere + "/tracked", "/moved": "/new",
	}
	s = newWeb(t)
	s.startOrigin(func(w http.ResponseWriter, r *http.Request) {
		if target := redirects[r.URL.Path]; target != "" {
			http.Redirect(w, r, withPortOf(r, target), http.StatusFound)
		} else {
			pages{r.RequestURI: anchors(r.URL.Path + "/link")}.serve(w, r)
		}
	})
	backlog := "backlog:\n"
	for _, url := range []string{
		home + "/own", home + "/out", home + "/moved", elsewhere + "/stranger", elsewhere + "/to-pushed",
	} {
		backlog += "  - source_url: " + url + "\n"
	}
	start = "version: 1\nstart:\n  - {backlog: " + rig.WriteFile(t, "backlog.yml", s.expand(backlog)) + "}\n"
	rows := rig.WriteFile(t, "sources.yml", s.expand("sources:\n  - url: "+home+"/news\n"))
	return s, start, "  - {sources: " + rows + ", HERE, links: 1}\n"
}

const oneLink = "allow:\n  - {host: \"*\", HERE, links: 1}\n"

func TestBacklogURLOnNoSourceTeachesNothing(t *testing.T) {
	t.Parallel()
	s, start, source := serveBacklog(t)
	s.startProxy(start + oneLink + source)
	a := s.agent(rig.HTTP1, "")
	a.wantAdmitted(elsewhere+"/stranger", elsewhere+"/to-pushed", home+"/pushed")
	a.wantAdmitted(home+"/out", elsewhere+"/tracked")
	a.wantNotLinked(elsewhere+"/stranger/link", home+"/pushed/link", elsewhere+"/tracked/link")
	a.wantAdmitted(home+"/own", home+"/own/link", home+"/moved", home+"/new", home+"/new/link")

	// Once its source is gone, what a backlog's page taught goes too.
	s.reload(start + oneLink)
	a.wantNotLinked(home + "/own/link")
	a.wantAdmitted(home + "/own")
	a.wantNotLinked(home + "/own/link")
	assert.Equal(t, "the stranger's distance", *s.stopAndList("request")[0].Distance, 1)
}

func TestBacklogURLThatTheOperatorListsToo(t *testing.T) {
	t.Parallel()
	s, start, source := serveBacklog(t)
	s.startProxy(start + "  - " + elsewhere + "/stranger\n" + oneLink + source)
	s.agent(rig.HTTP1, "").wantAdmitted(elsewhere+"/stranger", elsewhere+"/stranger/link")
}

func TestBacklogUnderLinksZero(t *testing.T) {
	t.Parallel()
	const noLink = "allow:\n  - {host: \"*\", HERE, links: 0}\n"
	s, start, source := serveBacklog(t)
	s.startProxy(start + noLink)
	a := s.agent(rig.HTTP1, "")
	a.wantAdmitted(elsewhere + "/stranger")
	a.wantNotLinked(elsewhere + "/stranger/link")

	s.reload(start + noLink + source)
	a.wantNotLinked(elsewhere + "/stranger")
	assert.Contains(t, "detail", s.stopAndList("request")[2].Detail, "on no source needs links: 1")
}
