package inspect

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

// permittable has a request of each API that needs a permit, and the operation in it.
var permittable = []struct {
	api, operation string
	call           request
}{
	{"anthropic", "web_search_20250305", searchCall(200_000)},
	{"graphql", "mergePullRequest", mutationCall("mergePullRequest")},
	{"git", "refs/heads/main", pushCall("refs/heads/main")},
}

func TestOriginGetsExactlyAPermittedBody(t *testing.T) {
	t.Parallel()
	for _, tt := range permittable {
		for _, origin := range []rig.Protocol{rig.HTTP1, rig.HTTP2} {
			s := siteSpeaking(t, origin, answerWithHash)
			p := serve(t, s, allow(s, "api: "+tt.api+", permit: ["+tt.operation+"]"))
			eachAgent(t, p, func(t *testing.T, a agent) {
				for framing, r := range eachFraming(tt.call) {
					a.call(t, r).wantDelivered(t, tt.api+" "+framing, tt.call.body)
				}
			})

			assert.Equal(t, "log", stopAndListDecisions(t, p), "allow - ["+tt.operation+"]")
		}
	}
}

func TestOriginGetsNothingOfARefusedBody(t *testing.T) {
	t.Parallel()
	for _, tt := range permittable {
		s := rig.NewSite(t, answerWithHash)
		p := serve(t, s, allow(s, "api: "+tt.api))
		eachAgent(t, p, func(t *testing.T, a agent) {
			for framing, r := range eachFraming(tt.call) {
				message := a.call(t, r).wantRefused(t, tt.api, badOperation)
				assert.Contains(t, framing, message, `permit: ["`+tt.operation+`"]`)
			}
		})

		want := "deny " + badOperation + " [" + tt.operation + "]"
		assert.Equal(t, "log", stopAndListDecisions(t, p), want)
		assert.Equal(t, "at the origin", seen(s), "")
	}
}

func TestBodiesAtEachBufferSizeArriveWhole(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	a := newAgent(t, serve(t, s, allow(s, "api: anthropic")), rig.HTTP1)
	for _, size := range []int{64<<10 - 1, 64 << 10, 64<<10 + 1, 256 << 10, maxCallBytes} {
		r := modelCall(size)
		a.call(t, r).wantDelivered(t, "sized", r.body)
		a.call(t, r.inChunks()).wantDelivered(t, "chunked", r.body)
	}
	assert.Equal(t, "log", stopAndListDecisions(t, a.Proxy), "allow - []")
}

func TestClientIsToldToContinueOnce(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	c := openSession(t, serve(t, s, allow(s, "api: anthropic")), rig.HTTP1)
	body := modelCall(100).body
	c.Send(t, "POST /v1/messages HTTP/1.1\r\nHost: "+s.Authority()+"\r\n"+jsonType+"\r\n"+
		expectHeader+"\r\nContent-Length: "+strconv.Itoa(len(body))+"\r\n\r\n")
	assert.Equal(t, "first status", c.Head(t).StatusCode, http.StatusContinue)
	c.Send(t, body)
	assert.Equal(t, "second status", c.Head(t).StatusCode, http.StatusOK)
}

func TestBodyThatIsTooLargeIsRefused(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	p := serve(t, s, allow(s, "api: anthropic"))
	large := modelCall(maxCallBytes + 1)
	packed := large.gzipped()
	eachAgent(t, p, func(t *testing.T, a agent) {
		replies := []apiReply{a.call(t, large.inChunks()), a.call(t, packed)}
		for _, r := range []request{large, large.withHeader(gzipEncoding)} {
			// No byte of this body ever comes, so only its length can have it refused.
			silent, client := io.Pipe()
			replies = append(replies, a.upload(t.Context(), r, silent))
			client.Close()
		}
		for _, reply := range replies {
			message := reply.wantRefused(t, "anthropic", badOperation)
			assert.Contains(t, "message", message, "larger than 32 MiB")
		}
	})

	assert.Equal(t, "at the origin", seen(s), "")
}

func TestGzippedPushUnpacksOnlyUpToTheLimit(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	a := newAgent(t, serve(t, s, allow(s, "api: git, permit: [refs/heads/a]")), rig.HTTP2)
	r := pushCall("refs/heads/a")
	r.body += strings.Repeat("a", maxCallBytes)

	message := a.call(t, r.gzipped()).wantRefused(t, "git", badOperation)

	assert.Contains(t, "message", message, "larger than 32 MiB")
	assert.Equal(t, "at the origin", seen(s), "")
}

func TestPushInAnotherEncodingIsRefused(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	a := newAgent(t, serve(t, s, allow(s, "api: git, permit: [refs/heads/a]")), rig.HTTP2)

	reply := a.call(t, pushCall("refs/heads/a").withHeader("Content-Encoding: x-gzip"))

	assert.Equal(t, "status", reply.Code, http.StatusUnsupportedMediaType)
	assert.Equal(t, "at the origin", seen(s), "")
}

func TestOriginReadsJSONUnderADefaultTypeAsJSON(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %q", r.Header["Content-Type"], r.FormValue("query"))
	})
	// As JSON this is a query. As a form, it is a mutation.
	const twoFaced = `{"query":"{a}","variables":{"b":"&query=mutation{merge}&"}}`
	const formType = "Content-Type: application/x-www-form-urlencoded"
	eachAgent(t, serve(t, s, allow(s, "api: graphql")), func(t *testing.T, a agent) {
		for _, header := range [][]string{nil, {formType}, {"Content-Type: text/plain;charset=UTF-8"}} {
			r := request{method: "POST", path: "/graphql", header: header}
			r.body = twoFaced
			assert.Equal(t, "at the origin", a.call(t, r).Body, `[application/json] ""`)
			r.body = mutationCall("merge").body
			assert.Contains(t, "a mutation", a.call(t, r).wantRefused(t, "graphql", badOperation), "merge")
			r.body = "query=mutation{merge}"
			assert.Contains(t, "a form", a.call(t, r).wantRefused(t, "graphql", badOperation), "JSON")
		}
	})
}

func TestDamagedGzipIsRefused(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	p := serve(t, s, allow(s, "api: anthropic"))
	r := modelCall(200_000).gzipped()
	whole := r.body
	trailer := len(whole) - 8
	eachAgent(t, p, func(t *testing.T, a agent) {
		for name, body := range map[string]string{
			"not gzip":       modelCall(100).body,
			"half a header":  whole[:5],
			"half the data":  whole[:len(whole)/2],
			"no trailer":     whole[:trailer],
			"wrong checksum": whole[:trailer] + "12345678",
			"corrupt data":   whole[:10] + "\xff\xff\xff\xff",
			"a byte more":    whole + "a",
		} {
			r.body = body
			for _, framed := range []request{r, r.inChunks()} {
				message := a.call(t, framed).wantRefused(t, "anthropic", badOperation)
				assert.Contains(t, name, message, "not valid gzip")
			}
		}
	})

	assert.Equal(t, "log", stopAndListDecisions(t, p), "deny "+badOperation+" []")
	assert.Equal(t, "at the origin", seen(s), "")
}

func TestClientThatLeavesInsideGzipIsNotDenied(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	p := serve(t, s, allow(s, "api: anthropic"))
	c := openSession(t, p, rig.HTTP1)
	c.Send(t, "POST /v1/messages HTTP/1.1\r\nHost: "+s.Authority()+"\r\n"+jsonType+"\r\n"+
		gzipEncoding+"\r\nContent-Length: 1000\r\n\r\n"+modelCall(100).gzipped().body[:20])
	c.Close()
	p.Await(t, "request error client_closed")
}

func TestOtherEncodingGetsTheStatusOnWhichClientsResend(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	eachAgent(t, serve(t, s, allow(s, "api: anthropic")), func(t *testing.T, a agent) {
		for _, r := range []request{
			modelCall(100).withHeader("Content-Encoding: zstd"),
			modelCall(100).gzipped().withHeader(gzipEncoding),
		} {
			reply := a.call(t, r)
			assert.Equal(t, "status", reply.Code, http.StatusUnsupportedMediaType)
			assert.Contains(t, "body", reply.Body, `{"type":"error"`, badOperation)
		}
	})

	assert.Equal(t, "at the origin", seen(s), "")
}

func TestReportModeForwardsTheWholeBody(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, answerWithHash)
	p := serve(t, s, allow(s, "api: anthropic", "api: git", "api: graphql")+"mode: report\n")
	noRoute := modelCall(100)
	noRoute.path = "/v1/files"
	calls := []request{modelCall(maxCallBytes + 100_000), noRoute}
	want := "allow " + badOperation + " []"
	for _, tt := range permittable {
		calls = append(calls, tt.call)
		want += "\nallow " + badOperation + " [" + tt.operation + "]"
	}
	eachAgent(t, p, func(t *testing.T, a agent) {
		for _, r := range calls {
			a.call(t, r).wantDelivered(t, r.path, r.body)
			a.call(t, r.inChunks()).wantDelivered(t, "chunked "+r.path, r.body)
		}
	})

	newAgent(t, p, rig.HTTP2).call(t, calls[0].gzipped()).wantDelivered(t, "gzip", calls[0].body)
	assert.Equal(t, "log", stopAndListDecisions(t, p), want)
}

func TestEveryRefusalOfARequestIsInItsAPIsFormat(t *testing.T) {
	t.Parallel()
	for _, tt := range permittable {
		s := rig.NewSite(t, answerWithHash)
		options := "api: " + tt.api + ", methods: [POST], paths: [" + tt.call.path + "]"
		// Report mode relaxes nothing on a secret's host.
		p := serveKey(t, s, allow(s, options)+keyOnSite+"mode: report\n")
		eachAgent(t, p, func(t *testing.T, a agent) {
			for reason, r := range map[string]request{
				badOperation:         tt.call,
				"foreign_credential": tt.call.withHeader("Authorization: Bearer another"),
				"secret_leak":        tt.call.withHeader("X-Note: " + keyPlaceholder),
				badMethod:            {method: "PUT", path: tt.call.path, body: "a"},
				badPath:              {method: "POST", path: "/user", body: "a"},
			} {
				a.call(t, r).wantRefused(t, tt.api, reason)
			}
		})

		assert.Equal(t, "at the origin", seen(s), "")
	}
}

func TestClientWithoutALoginLearnsNothingOfAnAPI(t *testing.T) {
	t.Parallel()
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, "api: graphql")+roles("", ""))
	wantRefusal(t, p.Ask(t, plainGet(p, "/graphql")), 407, "auth_required")
}

func TestReloadCutsAnOpenRequestThatItsAPIRefuses(t *testing.T) {
	t.Parallel()
	const permitted = "api: graphql, permit: [merge]"
	for name, tt := range map[string]struct {
		before, after string
		isCut         bool
	}{
		"an api is added":     {inspected, permitted, true},
		"a permit is dropped": {permitted, "api: graphql", true},
		"a permit is widened": {permitted, `api: graphql, permit: ["*"]`, false},
	} {
		for _, way := range rig.Protocols {
			t.Run(name+" "+way.Name(), func(t *testing.T) {
				release := make(chan struct{})
				s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					r.URL.Path = "/feed"
					feed(release)(w, r)
				})
				p := serve(t, s, allow(s, tt.before))
				resp := newAgent(t, p, way).start(t, mutationCall("merge"), io.Discard)
				p.Reload(t, allow(s, tt.after), rig.Reloaded)
				close(release)
				_, err := io.ReadAll(resp.Body)
				assert.Equal(t, "the answer broke off", err != nil, tt.isCut)
				assert.Equal(t, "revoked", count(p.Stop(t), "close revoked") > 0, tt.isCut)
			})
		}
	}
}

func TestReloadDropsAPermitWhileABodyIsRead(t *testing.T) {
	t.Parallel()
	for _, way := range rig.Protocols {
		s := rig.NewSite(t, answerWithHash)
		p := serve(t, s, allow(s, `api: anthropic, permit: ["web_search_*"]`))
		paused := newAgent(t, p, way).startPaused(t, searchCall(maxCallBytes-100))
		paused.awaitRead(t)
		p.Reload(t, allow(s, "api: anthropic"), rig.Reloaded)
		message := paused.finish().wantRefused(t, "anthropic", badOperation)
		assert.Equal(t, "names the permit", strings.Contains(message, "web_search_"), true)
		assert.Equal(t, "at the origin", seen(s), "")
	}
}
