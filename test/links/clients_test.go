package links

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const pythonGet = `import sys, urllib.request
for url in sys.argv[1:]:
    print(urllib.request.urlopen(url).read().decode())`

// serveAwkwardSite has a cookie wall at /r, which leads to a page in another folder.
func serveAwkwardSite(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	_, noCookie := r.Cookie("consent")
	switch {
	case r.URL.Path == "/r" && noCookie != nil:
		w.Header().Set("Set-Cookie", "consent=1")
		http.Redirect(w, r, "/r", http.StatusFound)
	case r.URL.Path == "/r":
		http.Redirect(w, r, "/dir/landed", http.StatusMovedPermanently)
	case r.URL.Path == "/dir/landed":
		fmt.Fprint(w, anchors("next", "/pricing/"))
	default:
		fmt.Fprintf(w, "[%s]", r.URL.Path)
	}
}

func TestRealClientsReachThePagesThatTheyMeant(t *testing.T) {
	t.Parallel()
	for program, args := range map[string][]string{
		"curl":    {"-q", "-sSfL"},
		"wget":    {"--no-config", "--no-hsts", "--tries=1", "-qO-"},
		"python3": {"-c", pythonGet},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			path := rig.Need(t, program)
			s := serve(t, startingAt("/r"), serveAwkwardSite)
			ca := s.CAFile
			if program == "wget" {
				args = append(args, "--ca-certificate="+ca)
			}
			got := rig.Run(t, rig.Cmd{
				Path: path,
				Args: append(args, s.expand(home+"/r"), s.expand(home+"/next"), s.expand(home+"/pricing")),
				Env:  []string{"https_proxy=" + s.URL(), "SSL_CERT_FILE=" + ca},
			})
			assert.Equal(t, "exit status", got.Code, 0)
			assert.Contains(t, "the pages", got.Stdout, "a story", "[/dir/next]", "[/pricing/]")
			assert.Equal(t, "requests", s.cookiesAtOrigin(),
				"a/r\na/r consent=1\na/dir/landed consent=1\na/dir/next\na/pricing/")
		})
	}
}
