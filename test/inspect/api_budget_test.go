package inspect

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A pausedCall sends all of its body but the last byte.
type pausedCall struct {
	ctx    context.Context
	cancel context.CancelFunc
	body   *strings.Reader
	paused atomic.Bool
	resume chan struct{}
	reply  chan apiReply
}

func (a agent) startPaused(t *testing.T, r request) *pausedCall {
	c := &pausedCall{
		body:   strings.NewReader(r.body),
		resume: make(chan struct{}),
		reply:  make(chan apiReply, 1),
	}
	c.ctx, c.cancel = context.WithCancel(t.Context())
	go func() { c.reply <- a.upload(t.Context(), r, c) }()
	return c
}

func (c *pausedCall) Read(p []byte) (int, error) {
	if c.body.Len() > 1 {
		return c.body.Read(p[:min(len(p), c.body.Len()-1)])
	}
	c.paused.Store(true)
	select {
	case <-c.resume:
		return c.body.Read(p)
	case <-c.ctx.Done():
		return 0, io.ErrClosedPipe
	}
}

// Close is how net/http ends a pause once it has the answer.
func (c *pausedCall) Close() error {
	c.cancel()
	return nil
}

func (c *pausedCall) awaitRead(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the proxy to read the body", c.paused.Load)
}

func (c *pausedCall) finish() apiReply {
	close(c.resume)
	return <-c.reply
}

const (
	stallHeader     = "X-Stall: yes"
	stallOnceHeader = "X-Stall: once"
)

// A stallingSite does not read the bodies of requests with stallHeader, nor that of the first
// with stallOnceHeader.
type stallingSite struct {
	*rig.Site
	stalled chan struct{}
}

func newStallingSite(t *testing.T) stallingSite {
	stalled := make(chan struct{}, 100)
	var stalledOnce atomic.Bool
	s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if stall := r.Header.Get("X-Stall"); stall == "" || stall == "once" && stalledOnce.Swap(true) {
			answerWithHash(w, r)
			return
		}
		stalled <- struct{}{}
		// Over HTTP/2, the unread body takes up the connection's window until this returns.
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	})
	return stallingSite{s, stalled}
}

// stall returns once the origin has the head of a call whose body it will not read.
func (s stallingSite) stall(t *testing.T, a agent, r request) <-chan apiReply {
	t.Helper()
	reply := make(chan apiReply, 1)
	go func() { reply <- a.call(t, r.withHeader(stallHeader)) }()
	select {
	case <-s.stalled:
	case early := <-reply:
		t.Fatalf("the call did not reach the origin: %v", early)
	}
	return reply
}

func (r apiReply) wantEvicted(t *testing.T) {
	t.Helper()
	assert.Must(t, r.err)
	assert.Equal(t, "status", r.Code, http.StatusServiceUnavailable)
	assert.Equal(t, "Retry-After", r.Header.Get("Retry-After"), "1")
	assert.Contains(t, "body", r.Body, "the memory for API calls", "a later retry may help")
}

// The stalls last as long as the test, so a call that waits for them never ends.
func TestStalledCallsDelayNoOther(t *testing.T) {
	t.Parallel()
	s := newStallingSite(t)
	p := serve(t, s.Site, allow(s.Site, "api: anthropic")+roles("", ""))
	chunked := modelCall(70_000).inChunks()
	var paused []*pausedCall
	for _, way := range []rig.Protocol{rig.HTTP1, rig.HTTP2, rig.HTTP1, rig.HTTP2} {
		c := newAgent(t, p.As("scout"), way).startPaused(t, chunked)
		c.awaitRead(t)
		paused = append(paused, c)
		s.stall(t, newAgent(t, p.As("scout"), way), modelCall(9_000_000).inChunks())
	}
	healthy := modelCall(100_000)
	for role := range tokens {
		newAgent(t, p.As(role), rig.HTTP2).call(t, healthy).wantDelivered(t, role+"'s call", healthy.body)
	}
	for _, c := range paused {
		c.finish().wantDelivered(t, "a call that paused", chunked.body)
	}
	assert.Lacks(t, "the log", p.Stdout(), "limit_exceeded")
}

// Four of the largest calls fill the budget, and a fifth overdraws it.
func TestStalledCallsAreEvictedVisibly(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	largest := modelCall(maxCallBytes)
	for _, way := range rig.Protocols {
		t.Run(way.Name(), func(t *testing.T) {
			s := newStallingSite(t)
			p := serve(t, s.Site, allow(s.Site, "api: anthropic"))
			atClient := newAgent(t, p, way).startPaused(t, largest)
			atClient.awaitRead(t)
			atOrigin := s.stall(t, newAgent(t, p, way), largest)
			for range 4 {
				s.stall(t, newAgent(t, p, way), largest)
			}
			newAgent(t, p, way).call(t, largest).wantDelivered(t, "a healthy call", largest.body)

			(<-atClient.reply).wantEvicted(t)
			(<-atOrigin).wantEvicted(t)
			p.Await(t, "request deny limit_exceeded")
			p.Await(t, "close limit_exceeded")
			assert.Contains(t, "the log", p.Stdout(), "the memory for API calls")
		})
	}
}

func TestClientRetriesAnEvictedCall(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	curl := rig.Need(t, "curl")
	largest := modelCall(maxCallBytes)
	for _, version := range []string{"--http1.1", "--http2"} {
		t.Run(version, func(t *testing.T) {
			s := newStallingSite(t)
			p := serve(t, s.Site, allow(s.Site, "api: anthropic"))
			client := rig.Start(t, rig.Cmd{Path: curl, Env: p.ClientEnv(p.CAFile), Args: []string{
				"-sSf", version, "--retry", "1", "-H", jsonType, "-H", stallOnceHeader,
				"--data-binary", "@" + rig.WriteFile(t, "call", largest.body), s.URL(largest.path),
			}})
			rig.Eventually(t, "the first attempt", func() bool { return len(s.stalled) == 1 })
			<-s.stalled
			for range 5 {
				s.stall(t, newAgent(t, p, rig.HTTP1), largest)
			}
			got := client.Wait(t)
			assert.Contains(t, "the first attempt", got.Stderr, "503")
			assert.Equal(t, "the second", got.Stdout, bodyHash(strings.NewReader(largest.body)))
		})
	}
}

func TestSmallCallsDoNotWaitForLargeOnes(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	s := newStallingSite(t)
	p := serve(t, s.Site, allow(s.Site, "api: anthropic"))
	// These all but fill the budget. Once they stand still, a call that shared it would evict one.
	for range 4 {
		s.stall(t, newAgent(t, p, rig.HTTP1), modelCall(33_500_000))
	}
	time.Sleep(3 * time.Second)
	small := modelCall(1_000_000)
	newAgent(t, p, rig.HTTP1).call(t, small).wantDelivered(t, "a small call", small.body)
	assert.Lacks(t, "the log", p.Stdout(), "limit_exceeded")
}

func TestCallsThatOverfillTheBudgetAllFinish(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	s := rig.NewSite(t, answerWithHash)
	largest := modelCall(maxCallBytes).inChunks()
	p := serve(t, s, allow(s, "api: anthropic"))
	replies := make([]apiReply, 10)
	var calls sync.WaitGroup
	for i := range replies {
		a := newAgent(t, p, rig.HTTP1)
		calls.Go(func() {
			// On a starved machine a call can stand still, so it is sent again, as clients do.
			for range 3 {
				replies[i] = a.call(t, largest)
				if replies[i].Code != http.StatusServiceUnavailable {
					return
				}
			}
		})
	}
	calls.Wait()
	for _, reply := range replies {
		reply.wantDelivered(t, "a call", largest.body)
	}
}
