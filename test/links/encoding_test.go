package links

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A canned is an origin's reply. Its header is written as lines.
type canned struct {
	status       int
	header, body string
}

// A shelf maps each start URL's path to its reply. Any other path is answered with itself.
type shelf map[string]canned

func (all shelf) serve(w http.ResponseWriter, r *http.Request) {
	reply, isKnown := all[r.RequestURI]
	if !isKnown {
		fmt.Fprintf(w, "[%s]", r.RequestURI)
		return
	}
	w.Header()["Content-Type"] = nil
	for line := range strings.Lines(reply.header) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		w.Header().Add(name, value)
	}
	if w.Header().Get("Transfer-Encoding") == "" {
		w.Header().Set("Content-Length", strconv.Itoa(len(reply.body)))
	}
	w.WriteHeader(max(reply.status, http.StatusOK))
	_, _ = io.WriteString(w, reply.body)
}

func (all shelf) policy() string {
	policy := "version: 1\nlimits: {fetches: 1000/m}\nallow: [{host: a.test, HERE, links: 1}]\nstart:\n"
	for path := range all {
		policy += "  - " + home + path + "\n"
	}
	return policy
}

const (
	keyOnHome   = "secrets: {KEY: a.test}\n"
	htmlEncoded = "Content-Type: text/html\nContent-Encoding: "
)

func TestEncodedPageIsReadAndUnpacked(t *testing.T) {
	t.Parallel()
	all := shelf{}
	add := func(named, applied string) {
		path := "/" + strconv.Itoa(len(all))
		body := anchors(path + "/next")
		if applied != "" {
			body = rig.Pack(t, applied, body)
		}
		all[path] = canned{header: "Content-Digest: sha-256=:AA==:\n" + htmlEncoded + named, body: body}
	}
	for _, codings := range []string{"gzip", "br", "zstd", "deflate", "gzip, gzip", "deflate, gzip, br"} {
		add(codings, codings)
	}
	add("deflate", rig.RawDeflate)
	add("X-GZIP", "gzip")
	add("zstd\nContent-Encoding: gzip", "zstd, gzip")
	add("UTF-8, gzip", "gzip")
	packedPages := len(all)
	for _, named := range []string{"UTF-8", "iso-8859-1", "none", "identity", "aws-chunked"} {
		add(named, "")
	}
	for name, secrets := range map[string]string{"alone": "", "beside a secret": keyOnHome} {
		for _, w := range rig.Protocols {
			t.Run(name+"/"+w.Name(), func(t *testing.T) {
				t.Parallel()
				a := serve(t, all.policy()+secrets, all.serve).agent(w, "")
				for i := range len(all) {
					path := "/" + strconv.Itoa(i)
					what := all[path].header
					got := a.send(request{url: home + path})
					assert.Equal(t, what, got.Body, anchors(path+"/next"))
					assert.Equal(t, what, got.Header.Get("Content-Encoding"), "")
					assert.Equal(t, what+": the digest is gone", got.Header.Get("Content-Digest") == "", i < packedPages)
					a.wantAdmitted(home + path + "/next")
				}
			})
		}
	}
}

const nodeGet = `for (const url of process.argv.slice(1)) {
  process.stdout.write(Buffer.from(await (await fetch(url)).arrayBuffer()));
}`

const pythonGetBytes = `import sys, urllib.request
for url in sys.argv[1:]:
    sys.stdout.buffer.write(urllib.request.urlopen(url).read())`

// eachRealClient gives test a function that returns the bodies at some paths, joined.
func (all shelf) eachRealClient(t *testing.T, test func(t *testing.T, get func(paths ...string) string)) {
	for name, argv := range map[string][]string{
		"curl":              {"curl", "-q", "-sSfL", "--http1.1"},
		"curl --compressed": {"curl", "-q", "-sSfL", "--compressed"},
		"python":            {"python3", "-c", pythonGetBytes},
		"node":              {"node", "--input-type=module", "-e", nodeGet},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := rig.Need(t, argv[0])
			if name == "node" && rig.Run(t, rig.Cmd{Path: program, Args: []string{"--use-env-proxy", "-e", ""}}).Code != 0 {
				rig.Unavailable(t, "this node's fetch would go round the proxy")
			}
			s := serve(t, all.policy(), all.serve)
			ca := s.CAFile
			test(t, func(paths ...string) string {
				args := argv[1:]
				for _, path := range paths {
					args = append(args, s.expand(home+path))
				}
				got := rig.Run(t, rig.Cmd{Path: program, Args: args, Env: []string{
					"https_proxy=" + s.URL(), "SSL_CERT_FILE=" + ca, "NODE_EXTRA_CA_CERTS=" + ca, "NODE_USE_ENV_PROXY=1",
				}})
				assert.Equal(t, "exit status", got.Code, 0)
				return got.Stdout
			})
		})
	}
}

func TestRealClientsReadEncodedReplies(t *testing.T) {
	t.Parallel()
	const pdf = "%PDF-1.7\n\xff\x00"
	all := shelf{}
	var paths []string
	var want string
	for _, coding := range []string{"br", "zstd", "deflate", "UTF-8"} {
		pack := func(text string) string {
			if coding == "UTF-8" {
				return text
			}
			return rig.Pack(t, coding, text)
		}
		dir := "/" + coding
		encoding := "\nContent-Encoding: " + coding
		all[dir+"/page"] = canned{header: htmlEncoded + coding, body: pack(anchors("next"))}
		all[dir+"/pdf"] = canned{header: "Content-Type: application/pdf" + encoding, body: pack(pdf)}
		paths = append(paths, dir+"/page", dir+"/next", dir+"/pdf")
		want += anchors("next") + "[" + dir + "/next]" + pdf
		for name, body := range map[string]string{"/packed": pack("moved"), "/empty": "", "/plain": "moved"} {
			all[dir+name] = canned{http.StatusMovedPermanently, "Location: " + dir + name + "/to" + encoding, body}
			paths = append(paths, dir+name)
			want += "[" + dir + name + "/to]"
		}
	}
	all.eachRealClient(t, func(t *testing.T, get func(...string) string) {
		assert.Equal(t, "the bodies", get(paths...), want)
	})
}

func TestStoredFileKeepsItsBytes(t *testing.T) {
	t.Parallel()
	stored := rig.Pack(t, "gzip", "a tar file")
	const typed = "Content-Encoding: gzip\nContent-Type: "
	all := shelf{
		"/a.tar.gz?v=1": {header: typed + "application/x-tar\nVary: Accept-Encoding", body: stored},
		"/A.TGZ":        {header: typed + "text/plain", body: stored},
		"/gzip":         {header: typed + "application/gzip\nTransfer-Encoding: chunked", body: stored},
		"/bytes":        {header: typed + "application/octet-stream", body: stored},
	}
	a := serve(t, all.policy(), all.serve).agent(rig.HTTP2, "")
	masked := serve(t, all.policy()+keyOnHome, all.serve).agent(rig.HTTP1, "")
	for path := range all {
		got := a.send(request{url: home + path})
		assert.Equal(t, path, got.Body, stored)
		assert.Equal(t, "encoding of "+path, got.Header.Get("Content-Encoding"), "gzip")

		got = masked.send(request{url: home + path})
		assert.Equal(t, "status beside a secret of "+path, got.Code, http.StatusBadGateway)
		assert.Contains(t, path, got.Body, "curl --compressed")
	}
	assert.Equal(t, "what curl saves", a.curl(home+"/a.tar.gz?v=1").Stdout, stored)
	assert.Equal(t, "what the origin was asked for", a.lastAtOrigin().Header.Get("Accept-Encoding"), "identity")
}

func TestFileThatWasCompressedForTheProxyIsUnpacked(t *testing.T) {
	t.Parallel()
	file := rig.Pack(t, "gzip", "a tar file")
	twice := rig.Pack(t, "gzip", file)
	const typed = "Content-Encoding: gzip\nContent-Type: "
	all := shelf{
		"/varies":   {header: typed + "application/gzip\nVary: Origin, accept-encoding", body: twice},
		"/streamed": {header: typed + "application/octet-stream\nTransfer-Encoding: chunked", body: twice},
	}
	s := serve(t, all.policy(), all.serve)
	for path := range all {
		assert.Equal(t, path, s.curl(home+path).Stdout, file)
	}
}

func TestUnknownEncodingPassesAsItIs(t *testing.T) {
	t.Parallel()
	all := shelf{
		"/unknown": {header: htmlEncoded + "compress", body: "\x1f\x9d\x90"},
		"/deep":    {header: htmlEncoded + "gzip, gzip, gzip, gzip", body: "\x00"},
		"/wide":    {header: htmlEncoded + "br, zstd", body: "\x00"},
	}
	a := serve(t, all.policy(), all.serve).agent(rig.HTTP1, "")
	for path, sent := range all {
		got := a.send(request{url: home + path})
		assert.Equal(t, path, got.Body, sent.body)
		assert.Equal(t, path, htmlEncoded+got.Header.Get("Content-Encoding"), sent.header)
	}
}

func TestDamagedOrExplodingBodyBreaksOff(t *testing.T) {
	t.Parallel()
	all := shelf{}
	for _, coding := range []string{"gzip", "br", "zstd", "deflate"} {
		packed := rig.Pack(t, coding, strings.Repeat("a story ", 100))
		all["/cut/"+coding] = canned{header: htmlEncoded + coding, body: packed[:len(packed)-5]}
	}
	const pdfEncoded = "Content-Type: application/pdf\nContent-Encoding: "
	mebibyte := rig.Pack(t, "zstd", strings.Repeat("a", 1<<20))
	all["/bomb"] = canned{header: pdfEncoded + "zstd", body: strings.Repeat(mebibyte, 100)}
	// This frame is empty, but asks for a window of 256 MiB.
	all["/window"] = canned{header: pdfEncoded + "zstd", body: "\x28\xb5\x2f\xfd\x00\x90\x01\x00\x00"}
	// The inner decoder skips each of these frames, so it works and yields nothing.
	skipped := "\x50\x2a\x4d\x18\x00\x00\x10\x00" + strings.Repeat("\x00", 1<<20)
	all["/silent"] = canned{header: pdfEncoded + "zstd, gzip", body: strings.Repeat(rig.Pack(t, "gzip", skipped), 40)}

	s := serve(t, all.policy(), all.serve)
	for path := range all {
		got := rig.Run(t, rig.Cmd{Path: rig.Need(t, "curl"), Args: []string{
			"-q", "-sSf", "-o", "/dev/null", "--proxy", s.URL(), "--cacert", s.CAFile,
			s.expand(home + path),
		}})
		assert.Equal(t, "curl fails on "+path, got.Code != 0, true)
		assert.Equal(t, "the log gives a cause for "+path, s.awaitClose(path).Detail != "", true)
	}
}
