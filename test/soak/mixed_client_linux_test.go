package soak

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

// newScriptedClient returns a client of the proxy, whose connections end with ctx.
func (s *testbed) newScriptedClient(ctx context.Context, http2 bool) *http.Transport {
	config := s.trust.Clone()
	config.CurvePreferences = []tls.CurveID{tls.X25519} // It is the quickest.
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	return &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: s.Addr}),
		DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
		TLSClientConfig:     config,
		Protocols:           protocols(http2),
		HTTP2:               &windows,
		MaxIdleConnsPerHost: 100,
		DisableCompression:  true,
		// A lost "100 Continue" must show as a hang.
		ExpectContinueTimeout: 2 * rig.Patience,
	}
}

// run plays the client's side of a trial, and keeps what came of it.
func (tr *trial) run(client *http.Transport, port int) {
	ctx, cancel := context.WithCancel(tr.patience)
	defer cancel()
	go tr.cancelOnCue(ctx, cancel)
	tr.seen, tr.err = tr.fetch(ctx, client, port)
	switch {
	case tr.patience.Err() != nil:
		tr.seen = observation{Result: hung}
	case tr.err != nil && ctx.Err() != nil:
		tr.seen = observation{Result: cancelled}
	case tr.err != nil:
		tr.seen = observation{Result: failed}
	}
}

func (tr *trial) cancelOnCue(ctx context.Context, cancel func()) {
	switch tr.Script {
	case cancelSoon:
		time.Sleep(tr.Pause + time.Duration(tr.Number%10)*100*time.Microsecond)
	case cancelHints:
		tr.hinted.await(ctx, 1)
	case cancelUpload:
		tr.uploaded.await(ctx, 1)
	case cancelWaiting:
		tr.uploaded.await(ctx, pieces)
	case cancelDownload:
		tr.downloaded.await(ctx, 1)
	default:
		return
	}
	cancel()
}

func (tr *trial) fetch(ctx context.Context, client *http.Transport, port int) (observation, error) {
	var mu sync.Mutex
	var hints []string
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { tr.sent.Add(1) },
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			tr.hinted.reach(1)
			mu.Lock()
			defer mu.Unlock()
			if status != http.StatusContinue {
				hints = append(hints, fmt.Sprint(status, header))
			}
			return nil
		},
	})
	response, err := client.RoundTrip(tr.newRequest(ctx, port))
	if err != nil {
		return observation{}, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusBadGateway {
		text, _ := io.ReadAll(response.Body) // It only explains the failure.
		return observation{}, fmt.Errorf("%s: %s", response.Status, text)
	}
	reply, err := tr.readReply(ctx, response.Body)
	if err != nil {
		return observation{}, err
	}

	mu.Lock()
	defer mu.Unlock()
	seen := observation{
		Result:  whole,
		Hints:   strings.Join(hints, ", "),
		Status:  response.StatusCode,
		Header:  endToEnd(response.Header),
		Reply:   reply,
		Trailer: response.Trailer.Get(trailerName),
	}
	seen.Asked, seen.Upload = tr.originSaw()
	return seen, nil
}

func (tr *trial) newRequest(ctx context.Context, port int) *http.Request {
	r := &http.Request{
		Method: tr.Method,
		URL: &url.URL{
			Scheme:   "https",
			Host:     fmt.Sprint(tr.host, ":", port),
			Path:     tr.path(),
			RawQuery: "a=%2f;b",
		},
		Header: http.Header{"User-Agent": {"soak"}, "X-List": {"1", "2"}},
		Close:  tr.ClientCloses,
	}
	if tr.IdempotencyKey {
		// In lower case, the key does not make Go's client repeat the request by itself.
		r.Header["idempotency-key"] = []string{tr.path()}
	}
	if tr.Expect {
		r.Header.Set("Expect", "100-continue")
	}
	if tr.UploadBytes > 0 {
		r.Body = tr.newUpload(ctx)
		r.GetBody = func() (io.ReadCloser, error) { return tr.newUpload(ctx), nil }
		r.ContentLength = -1
		if tr.UploadFraming == byLength {
			r.ContentLength = int64(tr.UploadBytes)
		}
	}
	return r.WithContext(ctx)
}

// readReply returns the digest of a body that ends without an error.
func (tr *trial) readReply(ctx context.Context, body io.Reader) (string, error) {
	if tr.Script == clientHolds {
		awaitClose(ctx, tr.othersDone)
	}
	var received digest
	for i := range pieces {
		limited := io.LimitReader(body, int64(len(piece(tr.replyBody(), i))))
		if _, err := io.Copy(&received, limited); err != nil {
			return "", err
		}
		tr.downloaded.reach(i + 1)
		if i == 0 {
			time.Sleep(tr.Pause)
		}
	}
	_, err := io.Copy(&received, body)
	return received.String(), err
}

// A pacedUpload gives out a request's body, each piece when the script says.
type pacedUpload struct {
	trial  *trial
	ctx    context.Context
	cancel context.CancelFunc
	next   int
	rest   []byte // of the current piece
}

func (tr *trial) newUpload(ctx context.Context) *pacedUpload {
	u := &pacedUpload{trial: tr}
	u.ctx, u.cancel = context.WithCancel(ctx)
	return u
}

func (u *pacedUpload) Read(p []byte) (int, error) {
	if len(u.rest) == 0 {
		if u.next == pieces {
			return 0, io.EOF
		}
		u.awaitTurn()
		if u.ctx.Err() != nil {
			return 0, errors.New("the upload was abandoned")
		}
		u.rest = piece(u.trial.uploadBody(), u.next)
		u.next++
	}
	n := copy(p, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}

func (u *pacedUpload) awaitTurn() {
	tr := u.trial
	switch {
	case tr.Script == streamUp:
		tr.uploaded.await(u.ctx, u.next)
	case tr.Script == duplex:
		tr.downloaded.await(u.ctx, u.next)
	case u.next != 1:
	case tr.Script == earlyToStalled, tr.Script == cancelUpload:
		<-u.ctx.Done()
	default:
		time.Sleep(tr.Pause)
	}
}

func (u *pacedUpload) Close() error {
	u.cancel()
	return nil
}
