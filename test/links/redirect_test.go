package links

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// curl follows redirects from url through the proxy.
func (s *web) curl(url string) rig.Result {
	return rig.Run(s.t, rig.Cmd{Path: rig.Need(s.t, "curl"), Args: []string{
		"-q", "-sS", "-L", "--proxy", s.URL(), "--noproxy", "",
		"--cacert", s.CAFile, s.expand(url),
	}})
}

// cookiesAtOrigin returns the host's first label, the path and the cookies of each request.
func (s *web) cookiesAtOrigin() string {
	var lines []string
	for _, r := range s.site.Origin.Requests() {
		lines = append(lines, strings.TrimSpace(r.Host[:1]+r.URL.Path+" "+r.Header.Get("Cookie")))
	}
	return strings.Join(lines, "\n")
}

func TestRedirectThatSetsACookieAndLeadsBack(t *testing.T) {
	t.Parallel()
	s := serve(t, anyHost(1), func(w http.ResponseWriter, r *http.Request) {
		_, err := r.Cookie("consent")
		switch {
		case r.URL.Path == "/sso":
			w.Header().Add("Set-Cookie", "sso=2")
			w.Header().Add("Set-Cookie", "planted=3; Domain=a.test")
			http.Redirect(w, r, withPortOf(r, home+"/"), http.StatusFound)
		case r.URL.Path == "/" && err != nil:
			w.Header().Add("Set-Cookie", "consent=1; Secure; HttpOnly")
			w.Header().Add("Set-Cookie", "narrow=4; Path=/other")
			http.Redirect(w, r, withPortOf(r, elsewhere+"/sso"), http.StatusFound)
		default:
			w.Header().Add("Set-Cookie", "page=5")
			w.Header().Set("Content-Type", "text/html")
			_, _ = io.WriteString(w, anchors("/story"))
		}
	})
	assert.Contains(t, "the page", s.curl(home+"/").Stdout, "a story")
	s.curl(home + "/story")
	s.curl(home + "/")
	const oneChain = "a/\nb/sso\na/ consent=1"
	assert.Equal(t, "requests", s.cookiesAtOrigin(), oneChain+"\na/story\n"+oneChain)
}

func TestClientCannotChooseTheCookies(t *testing.T) {
	t.Parallel()
	for name, begin := range map[string]func(agent){
		"it reads the redirect": func(a agent) { a.wantAdmitted(home + "/") },
		"it asks with HEAD":     func(a agent) { a.send(request{method: "HEAD", url: home + "/"}) },
		"it is refused and redirected in between": func(a agent) {
			a.wantAdmitted(home + "/")
			a.wantRefused(request{method: "POST", url: home + "/next"}, 403, "method_not_allowed")
			a.wantRedirected(home+"/next/", home+"/next")
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := serve(t, anyHost(1), func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/" {
					w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
					http.Redirect(w, r, "/next", http.StatusFound)
				}
			}).agent(rig.HTTP1, "")
			begin(a)
			for range 2 {
				a.send(request{url: home + "/next", header: http.Header{"Cookie": {"b=2; data=x"}}})
			}
			assert.Equal(t, "requests", a.cookiesAtOrigin(), "a/\na/next a=1; b=2\na/next")
		})
	}
}

func TestCookiesAreBoundedAndStayWithTheirRole(t *testing.T) {
	t.Parallel()
	s := serve(t, startingAt("/next")+twoRoles, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			w.Header().Add("Set-Cookie", "huge="+strings.Repeat("a", 9000))
			for i := range 60 {
				w.Header().Add("Set-Cookie", fmt.Sprintf("c%d=1", i))
			}
			http.Redirect(w, r, "/next", http.StatusFound)
		}
	})
	s.agent(rig.HTTP1, "scout").wantAdmitted(home + "/")
	s.agent(rig.HTTP1, "factory").wantAdmitted(home + "/next")
	assert.Equal(t, "another role's cookies", len(s.lastAtOrigin().Cookies()), 0)
	s.agent(rig.HTTP1, "scout").wantAdmitted(home + "/next")
	assert.Equal(t, "cookies", len(s.lastAtOrigin().Cookies()), 50)
	assert.Lacks(t, "cookies", s.lastAtOrigin().Header.Get("Cookie"), "huge")
}

func TestLoopOfRedirectsSpendsElevenFetches(t *testing.T) {
	t.Parallel()
	s := serve(t, anyHost(1), func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/", http.StatusFound)
	})
	for round := 1; round <= 2; round++ {
		assert.Contains(t, "the end", s.curl(home+"/").Stdout, notLinked)
		assert.Equal(t, "fetches", s.countAtOrigin(), 11*round)
	}
	assert.Contains(t, "detail", s.stopAndList("request")[11].Detail, "10 redirects in a row")
}

func TestLocationThatClientsEscapeDifferently(t *testing.T) {
	t.Parallel()
	s := serve(t, anyHost(0), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			w.Header().Set("Location", "/two words?q=café au lait")
			w.WriteHeader(http.StatusFound)
		}
		w.Header().Set("Accept-Ranges", "bytes")
	})
	s.curl(home + "/")
	const landed = "/two%20words?q=caf%C3%A9%20au%20lait"
	assert.Equal(t, "the last request", s.lastAtOrigin().RequestURI, landed)
	reply := s.agent(rig.HTTP1, "").send(request{url: home + landed})
	assert.Equal(t, "an offer of ranges", reply.Header.Get("Accept-Ranges"), "")
}

func TestRefreshAddsNoDistance(t *testing.T) {
	t.Parallel()
	refresh := func(url string) string {
		return `<!doctype html><html><meta http-equiv="refresh" content="0; url=` + url + `">`
	}
	site := pages{
		"/":      refresh("/news"),
		"/news":  anchors("/moved", "/header", "/text"),
		"/moved": refresh("/story") + anchors("/beyond"),
	}
	a := serve(t, anyHost(1), func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/header":
			w.Header().Set("Refresh", "0; url=/other-story")
		case "/text":
			// No browser obeys this, and an agent may have pushed it.
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(w, refresh("/composed"))
		default:
			w.Header().Set("Set-Cookie", "page=1")
			site.serve(w, r)
		}
	}).agent(rig.HTTP1, "")
	a.wantAdmitted(home+"/", home+"/news", home+"/moved", home+"/story")
	a.wantAdmitted(home+"/header", home+"/other-story", home+"/text")
	a.wantNotLinked(home+"/beyond", home+"/composed")
	assert.Lacks(t, "requests", a.cookiesAtOrigin(), "page=1")
}
