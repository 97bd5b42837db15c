package mock

import (
	"compress/gzip"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A Site serves mocks under their real names, on port 443.
type Site struct{ *rig.Site }

// NewSite starts the server on 127.0.0.1. It is for use inside [rig.InNamespace].
func NewSite(t testing.TB, byName map[string]http.Handler) Site {
	t.Helper()
	mux := http.NewServeMux()
	for name, handler := range byName {
		mux.Handle(name+"/", handler)
	}
	serve := func(w http.ResponseWriter, r *http.Request) { serveCompressed(mux, w, r) }
	site := rig.NewSite(t, serve, slices.Sorted(maps.Keys(byName))...)
	site.Port = site.Origin.Listen(t, "127.0.0.1:443")
	return Site{site}
}

// Logins returns the different credential headers so far, sorted, one a line.
// Each is like "api.github.com Authorization: token 123".
func (h Site) Logins() string {
	var logins []string
	for _, r := range h.Origin.Requests() {
		for _, name := range []string{"Authorization", "X-Api-Key"} {
			for _, value := range r.Header.Values(name) {
				logins = append(logins, r.Host+" "+name+": "+value)
			}
		}
	}
	slices.Sort(logins)
	return strings.Join(slices.Compact(logins), "\n")
}

// serveCompressed uses gzip whenever it is asked for, as the real services do.
func serveCompressed(next http.Handler, w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		next.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	zipped := gzip.NewWriter(w)
	defer zipped.Close()
	next.ServeHTTP(gzipWriter{w, zipped}, r)
}

type gzipWriter struct {
	http.ResponseWriter
	zipped *gzip.Writer
}

func (w gzipWriter) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.Header().Set("Content-Encoding", "gzip")
	w.ResponseWriter.WriteHeader(status)
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.zipped.Write(p) }

// FlushError is what [http.ResponseController] calls.
func (w gzipWriter) FlushError() error {
	if err := w.zipped.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}
