package inspect

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	badOperation = "operation_not_allowed"
	jsonType     = "Content-Type: application/json"
	gzipEncoding = "Content-Encoding: gzip"
	expectHeader = "Expect: 100-continue"
	maxCallBytes = 32 << 20
	// privateText is in every body, and must be in no record.
	privateText = "private-words"
)

// modelCall returns a harmless call with a body of exactly size bytes.
func modelCall(size int) request {
	const start = `{"model":"m","system":"` + privateText
	body := start + strings.Repeat("a", size-len(start)-len(`"}`)) + `"}`
	return request{method: "POST", path: "/v1/messages", header: []string{jsonType}, body: body}
}

// searchCall returns a call whose server tool comes after size harmless bytes.
func searchCall(size int) request {
	r := modelCall(size)
	r.body = strings.TrimSuffix(r.body, "}") + `,"tools":[{"type":"web_search_20250305"}]}`
	return r
}

func mutationCall(name string) request {
	body := `{"query":"mutation { ` + name + `(body: \"` + privateText + `\") { id } }"}`
	return request{method: "POST", path: "/graphql", header: []string{jsonType}, body: body}
}

// pushCall returns a push whose pack is larger than the limit on commands.
func pushCall(ref string) request {
	command := strings.Repeat("0", 40) + " " + strings.Repeat("1", 40) + " " + ref + "\x00agent=a"
	pack := strings.Repeat(privateText, 100_000)
	return request{
		method: "POST",
		path:   "/site.git/git-receive-pack",
		header: []string{"Content-Type: application/x-git-receive-pack-request"},
		body:   fmt.Sprintf("%04x%s0000PACK%s", len(command)+4, command, pack),
	}
}

func (r request) withHeader(line string) request {
	r.header = append([]string{line}, r.header...)
	return r
}

func (r request) inChunks() request {
	r.unsized = true
	return r
}

func (r request) gzipped() request {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	_, _ = io.WriteString(w, r.body)                     // A buffer takes every write.
	w.Close()
	r.body = packed.String()
	return r.withHeader(gzipEncoding)
}

// eachFraming returns the ways in which a client may send r, by name.
func eachFraming(r request) map[string]request {
	return map[string]request{
		"sized":        r,
		"chunked":      r.inChunks(),
		"Expect":       r.withHeader(expectHeader),
		"gzip":         r.gzipped(),
		"chunked gzip": r.gzipped().inChunks(),
	}
}

func bodyHash(body io.Reader) string {
	hash := sha256.New()
	n, err := io.Copy(hash, body)
	return fmt.Sprintf("%d bytes, %x, %v", n, hash.Sum(nil), err)
}

// answerWithHash tells the client what the origin got, and in which encoding.
func answerWithHash(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, bodyHash(r.Body)+r.Header.Get("Content-Encoding"))
}

// An apiReply is an answer, or the error that came in its place.
type apiReply struct {
	rig.Reply
	err error
}

// upload sends r with its body from source. It may run in any goroutine.
func (a agent) upload(ctx context.Context, r request, source io.Reader) apiReply {
	ctx, cancel := context.WithTimeout(ctx, rig.Patience)
	defer cancel()
	target := a.Site.URL(r.path)
	out, err := http.NewRequestWithContext(ctx, r.method, target, source)
	if err != nil {
		return apiReply{err: err}
	}
	out.ContentLength = int64(len(r.body))
	if r.unsized {
		out.ContentLength = -1
	}
	a.address(out, target, r.header)
	resp, err := a.transport.RoundTrip(out)
	if err != nil {
		return apiReply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return apiReply{rig.Reply{Code: resp.StatusCode, Header: resp.Header, Body: string(body)}, err}
}

func (a agent) call(t *testing.T, r request) apiReply {
	return a.upload(t.Context(), r, strings.NewReader(r.body))
}

// wantDelivered requires that the origin got exactly body, with no encoding.
func (r apiReply) wantDelivered(t *testing.T, what, body string) {
	t.Helper()
	assert.Must(t, r.err)
	assert.Equal(t, "at the origin, "+what, r.Body, bodyHash(strings.NewReader(body)))
}

// wantRefused requires a 403 in an API's format, and returns what its clients show.
func (r apiReply) wantRefused(t *testing.T, api, reason string) string {
	t.Helper()
	assert.Must(t, r.err)
	assert.Equal(t, "status", r.Code, http.StatusForbidden)
	assert.Contains(t, "Proxy-Status", r.Header.Get("Proxy-Status"), `details="`+reason+`"`)
	assert.Equal(t, "X-Proxy-Error", r.Header.Get("X-Proxy-Error"), "")
	if api == "git" {
		assert.Contains(t, "Content-Type", r.Header.Get("Content-Type"), "text/plain")
		return r.Body
	}
	assert.Equal(t, "Content-Type", r.Header.Get("Content-Type"), "application/json")
	var body struct {
		Type, Message string
		Error         struct{ Message string }
	}
	assert.Must(t, json.Unmarshal([]byte(r.Body), &body))
	message := body.Message
	if api == "anthropic" {
		assert.Equal(t, "type", body.Type, "error")
		message = body.Error.Message
	}
	assert.Contains(t, "message", message, reason)
	return message
}

// stopAndListDecisions returns each distinct decision on a request, like "allow [createIssue]".
func stopAndListDecisions(t *testing.T, p *rig.Proxy) string {
	t.Helper()
	p.Stop(t)
	assert.Lacks(t, "the proxy's output", p.Stdout()+p.Stderr(), privateText)
	var all string
	for _, r := range p.Records(t) {
		decision := fmt.Sprintln(r.Decision, cmp.Or(r.Reason, r.WouldDeny, "-"), r.Operations)
		if r.Event == "request" && !strings.Contains(all, decision) {
			all += decision
		}
	}
	return strings.TrimSpace(all)
}
