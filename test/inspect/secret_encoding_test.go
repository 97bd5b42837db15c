package inspect

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// servePacked sends text in the encoding that the query names, whatever was asked for. The
// query's other keys are headers too.
func servePacked(t *testing.T, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.URL.Query() {
			w.Header()[name] = values
		}
		_, _ = io.WriteString(w, rig.Pack(t, w.Header().Get("Content-Encoding"), text))
	}
}

func packedAs(coding, contentType string) string {
	return "?" + url.Values{"Content-Encoding": {coding}, "Content-Type": {contentType}}.Encode()
}

func TestSecretIsMaskedInEveryEncoding(t *testing.T) {
	t.Parallel()
	eachOrigin(t, servePacked(t, "key: "+keyValue), func(t *testing.T, a agent) {
		for _, coding := range []string{"gzip", "br", "zstd", "deflate", "gzip, br"} {
			for _, r := range []request{
				{path: "/" + packedAs(coding, "application/pdf"), header: []string{"Accept-Encoding: " + coding}},
				{path: "/" + packedAs(coding, "application/json")},
			} {
				got := a.fetch(t, r)
				assert.Equal(t, r.path, got.body, "key: "+starsFor(keyValue))
				assert.Equal(t, "encoding of "+r.path, got.Header.Get("Content-Encoding"), "")
				assert.Equal(t, r.path+" broke off", got.broken, false)
			}
		}
	})
}

func TestStoredFileIsNotUnpackedUnasked(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, servePacked(t, "key: "+keyValue))
	a := newAgent(t, serveKey(t, s, allow(s, writable)+keyOnSite), rig.HTTP2)
	for _, path := range []string{
		"/a.tar.gz" + packedAs("gzip", "text/plain"),
		"/a" + packedAs("gzip", "application/x-tar"),
		"/a" + packedAs("zstd", "application/octet-stream"),
		"/a.json" + packedAs("gzip", "application/json") + "&Last-Modified=yesterday",
	} {
		for _, offer := range []string{"X-None: 1", "Accept-Encoding: identity", "Accept-Encoding: gzip;q=0, *"} {
			got := a.fetch(t, request{path: path, header: []string{offer}})
			assert.Equal(t, path+" with "+offer, got.StatusCode, http.StatusBadGateway)
			assert.Contains(t, path, got.body, "The host answered", "curl --compressed", "unpacked")
			assert.Lacks(t, path, got.body, "not reached")
		}
		head := a.fetch(t, request{method: "HEAD", path: path})
		assert.Equal(t, "a HEAD describes the stored file", head.Header.Get("Content-Encoding") != "", true)
	}
}

func TestRealClientsGetAStoredFileAsWithoutAProxyOrAnError(t *testing.T) {
	t.Parallel()
	const content = "a tar file"
	const refusal = "it sent a compressed body that was not asked for"
	for name, client := range map[string]struct {
		argv []string
		want string
	}{
		"curl":              {[]string{"curl", "-sS"}, refusal},
		"python":            {[]string{"python3", "-c", pythonGet}, refusal},
		"curl --compressed": {[]string{"curl", "-sS", "--compressed"}, content},
		"node":              {[]string{"node", "-e", nodeGet}, content},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := need(t, client.argv[0])
			s := rig.NewSite(t, servePacked(t, content))
			p := serveKey(t, s, allow(s, writable)+keyOnSite)
			args := append(client.argv[1:], s.URL("/a.tar.gz"+packedAs("gzip", "application/x-tar")))
			got := rig.Run(t, rig.Cmd{Path: program, Args: args, Env: p.ClientEnv(p.CAFile)})
			assert.Contains(t, "the output", got.Stdout, client.want)
		})
	}
}
