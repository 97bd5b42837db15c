package links

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const manyFetches = "limits: {fetches: 100000/h}\n"

// startingAt returns anyHost(1) with more start URLs at home.
func startingAt(paths ...string) string {
	return strings.Replace(anyHost(1), "start: [", "start: ["+home+strings.Join(paths, ", "+home)+", ", 1)
}

// A stallingOrigin has a healthy front page of 2 MiB. /silent stops after as much, until
// goOn is closed, and /large is a download.
type stallingOrigin struct {
	wrote chan error
	goOn  chan struct{}
}

func newStallingOrigin() stallingOrigin {
	return stallingOrigin{make(chan error, 1), make(chan struct{})}
}

// fallSilent returns when goOn is closed, or the proxy hangs up.
func fallSilent(r *http.Request, goOn <-chan struct{}) {
	select {
	case <-goOn:
	case <-r.Context().Done():
	}
}

// wantWhole shows that stalled replies were neither evicted nor waited out.
func wantWhole(t *testing.T, replies []*http.Response, size int64) {
	t.Helper()
	for _, resp := range replies {
		got, err := io.Copy(io.Discard, resp.Body)
		assert.Must(t, err)
		assert.Equal(t, "bytes of a stalled reply", got, size)
	}
}

func (o stallingOrigin) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	switch r.URL.Path {
	case "/":
		_ = writeMiB(w, 2*mib)
		_, _ = io.WriteString(w, anchors("/story"))
	case "/silent":
		o.wrote <- writeMiB(w, 2*mib)
		fallSilent(r, o.goOn)
	case "/large":
		w.Header().Set("Content-Type", "application/pdf")
		o.wrote <- writeMiB(w, 60*mib)
	}
}

func TestSilentPagesDelayNoOther(t *testing.T) {
	t.Parallel()
	origin := newStallingOrigin()
	s := serve(t, startingAt("/silent")+twoRoles, origin.serve)
	scout := s.agent(rig.HTTP1, "scout")
	var silent []*http.Response
	for range 13 {
		resp := scout.open(request{url: home + "/silent"})
		defer resp.Body.Close()
		silent = append(silent, resp)
		assert.Must(t, await(t, "the start of a silent page", origin.wrote))
	}
	for _, role := range []string{"scout", "factory"} {
		s.agent(rig.HTTP1, role).wantAdmitted(home+"/", home+"/story")
	}
	close(origin.goOn)
	wantWhole(t, silent, 2*mib)
}

func TestStalledClientLosesItsReplyAndTheOriginCannotTell(t *testing.T) {
	t.Parallel()
	origin := newStallingOrigin()
	s := serve(t, startingAt("/large")+twoRoles, origin.serve)
	scout := s.agent(rig.HTTP2, "scout")
	// These three are more than the memory for replies, and more than a role's share.
	var stalled []*http.Response
	for range 3 {
		resp := scout.open(request{url: home + "/large"})
		defer resp.Body.Close()
		stalled = append(stalled, resp)
		assert.Must(t, await(t, "the origin's last write", origin.wrote))
	}
	s.agent(rig.HTTP1, "factory").wantAdmitted(home+"/", home+"/story")

	closed := s.awaitClose("/large")
	assert.Equal(t, "the record", closed.Summary(), "close limit_exceeded")
	assert.Contains(t, "its detail", closed.Detail, "memory")
	_, err := io.Copy(io.Discard, stalled[0].Body)
	assert.Equal(t, "the oldest reply fails", err != nil, true)
	wantWhole(t, stalled[2:], 60*mib)
}

// A brotli decoder is large, so there are few.
func TestStalledBrotliRepliesKeepNoDecoder(t *testing.T) {
	t.Parallel()
	const size = 12 * mib
	download := inBrotli(bytes.Repeat(filler, size/mib))
	goOn := make(chan struct{})
	policy := startingAt("/silent", "/large")
	a := serve(t, policy, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/pdf")
		w.Header().Set("Content-Encoding", "br")
		switch r.URL.Path {
		case "/":
			_, _ = w.Write(inBrotli([]byte("healthy")))
		case "/large":
			_, _ = w.Write(download)
		case "/silent":
			_, _ = w.Write(download[:len(download)/2])
			_ = http.NewResponseController(w).Flush()
			fallSilent(r, goOn)
			_, _ = w.Write(download[len(download)/2:])
		}
	}).agent(rig.HTTP1, "")
	var stalled []*http.Response
	for _, path := range slices.Repeat([]string{"/silent", "/large"}, 3) {
		resp := a.open(request{url: home + path})
		defer resp.Body.Close()
		stalled = append(stalled, resp)
	}
	assert.Equal(t, "the healthy reply", a.send(request{url: home + "/"}).Body, "healthy")
	close(goOn)
	wantWhole(t, stalled, size)
}

func inBrotli(text []byte) []byte {
	var packed bytes.Buffer
	w := brotli.NewWriterLevel(&packed, brotli.BestSpeed)
	_, _ = w.Write(text) // A buffer takes every write.
	w.Close()
	return packed.Bytes()
}

func TestSizeOfAReply(t *testing.T) {
	t.Parallel()
	hungUp := make(chan error, 1)
	policy := startingAt("/announced", "/endless", "/bomb")
	a := serve(t, policy, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/pdf")
		switch r.URL.Path {
		case "/announced":
			w.Header().Set("Content-Length", fmt.Sprint(64*mib+1))
		case "/endless":
			hungUp <- writeMiB(w, 1024*mib)
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bytes.Repeat(gzipped(string(filler)), 65))
		}
	}).agent(rig.HTTP1, "")

	refused := a.send(request{url: home + "/announced"})
	assert.Equal(t, "status", refused.Code, http.StatusForbidden)
	assert.Contains(t, "the refusal", refused.Body, "64 MiB", "a retry will not help", "an entry without links")
	assert.Equal(t, "its HEAD", a.send(request{method: "HEAD", url: home + "/announced"}).Code, 200)
	for _, path := range []string{"/endless", "/bomb"} {
		resp := a.open(request{url: home + path})
		defer resp.Body.Close()
		if path == "/endless" {
			assert.Equal(t, "the origin is stopped", await(t, "a hang-up", hungUp) != nil, true)
		}
		_, err := io.Copy(io.Discard, resp.Body)
		assert.Equal(t, path+" fails at the client", err != nil, true)
	}
	for _, path := range []string{"/announced", "/endless", "/bomb"} {
		closed := a.awaitClose(path)
		assert.Equal(t, "the record of "+path, closed.Summary(), "close limit_exceeded")
		assert.Contains(t, "its detail", closed.Detail, "64 MiB")
	}
	a.Stop(t)
	summary := rig.Fetchgate(t, "audit", rig.WriteFile(t, "audit.jsonl", a.Stdout()))
	assert.Contains(t, "the summary", summary.Stdout, "64 MiB or 30 s", "an entry without `links`")
}

func TestPageThatBreaksOffIsNoCleanAnswer(t *testing.T) {
	t.Parallel()
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, anyHost(1), frontPage("text/html", "identity", func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, anchors("/story")+"\n")
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})).agent(w, "")
		resp := a.open(request{url: home + "/"})
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		assert.Equal(t, "the page fails", err != nil, true)
		assert.Contains(t, "what came", string(body), "/story")
		assert.Equal(t, "the record", a.awaitClose("/").Summary(), "close connect_failed")
		a.wantAdmitted(home + "/story")
	})
}

func TestTimeOfAFetch(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	paths := []string{"/no-head", "/page", "/file", "/left"}
	s := serve(t, startingAt(paths...), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		if r.URL.Path == "/file" {
			w.Header().Set("Content-Type", "application/pdf")
		}
		if r.URL.Path != "/no-head" {
			_, _ = io.WriteString(w, anchors("/story")+"\n")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	a := s.agent(rig.HTTP1, "")
	a.transport.ResponseHeaderTimeout = 0
	a.open(request{url: home + "/left"}).Body.Close()
	page := a.open(request{url: home + "/page"})
	defer page.Body.Close()
	file := a.open(request{url: home + "/file"})
	defer file.Body.Close()

	late := a.send(request{url: home + "/no-head"})
	assert.Equal(t, "status", late.Code, http.StatusGatewayTimeout)
	assert.Contains(t, "the refusal", late.Body, "30s")
	for _, resp := range []*http.Response{page, file} {
		body, err := io.ReadAll(resp.Body)
		assert.Equal(t, "the reply fails", err != nil, true)
		assert.Contains(t, "what came", string(body), "/story")
	}
	for _, path := range paths {
		closed := s.awaitClose(path)
		assert.Equal(t, "the record of "+path, closed.Summary(), "close connect_failed")
		assert.Contains(t, "its detail", closed.Detail, "30s")
	}
}
