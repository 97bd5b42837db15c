package inspect

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// bodySize answers with the size of the request's body.
func bodySize(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	_, _ = fmt.Fprintln(w, size)
}

// postText returns the body of the answer, or else the error.
func postText(client *http.Client, url string, body io.Reader) string {
	resp, err := client.Post(url, "text/plain", body)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func TestCurlsParallelUploadsAllFinish(t *testing.T) {
	t.Parallel()
	curl := rig.Need(t, "curl")
	for _, uploads := range []int{17, 50} {
		t.Run(strconv.Itoa(uploads), func(t *testing.T) {
			t.Parallel()
			s := siteSpeaking(t, rig.HTTP1, bodySize)
			p := serve(t, s, allow(s, inspected))
			file := rig.WriteFile(t, "body", strings.Repeat("a", 2<<20))
			urls := s.URL(fmt.Sprintf("/[1-%d]", uploads))
			args := []string{"-sS", "-Z", "--http2", "--data-binary", "@" + file, urls}

			got := rig.Run(t, rig.Cmd{Path: curl, Args: args, Env: p.ClientEnv(p.CAFile)})
			assert.Equal(t, "answers", got.Stdout, strings.Repeat("2097152\n", uploads))
			assert.Equal(t, "tunnels", count(p.Stop(t), "connect allow"), 1)
		})
	}
}

// An endlessBody counts what is read from it.
type endlessBody struct{ taken atomic.Int64 }

func (b *endlessBody) Read(p []byte) (int, error) {
	b.taken.Add(int64(len(p)))
	return len(p), nil
}

// awaitStall waits until a count of bytes has started and stopped growing.
func awaitStall(t testing.TB, bytes *atomic.Int64) {
	t.Helper()
	rig.Eventually(t, "the transfer to stall", func() bool {
		before := bytes.Load()
		time.Sleep(300 * time.Millisecond)
		return before > 0 && bytes.Load() == before
	})
}

// The stall lasts as long as the test, so a POST that waits for it never ends.
func TestStalledUploadDoesNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	s := siteSpeaking(t, rig.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stall" {
			<-t.Context().Done()
			return
		}
		bodySize(w, r)
	})
	p := serve(t, s, allow(s, inspected))
	client := p.InspectedClient(t, rig.HTTP2)
	var stalled endlessBody
	var ended atomic.Bool
	go func() {
		postText(client, s.URL("/stall"), &stalled)
		ended.Store(true)
	}()
	awaitStall(t, &stalled.taken)

	assert.Equal(t, "answer", postText(client, s.URL("/"), strings.NewReader("small")), "5\n")
	assert.Equal(t, "the stalled upload has ended", ended.Load(), false)
	assert.Equal(t, "tunnels", count(p.Records(t), "connect allow"), 1)
}

func TestOriginThatRetiresConnectionsLosesNoRequest(t *testing.T) {
	t.Parallel()
	const clients = 10
	const each = 300
	var handled atomic.Int64
	s := siteSpeaking(t, rig.HTTP2, func(w http.ResponseWriter, r *http.Request) {
		if handled.Add(1)%100 == 0 {
			w.Header().Set("Connection", "close") // Go's server sends a graceful GOAWAY for this.
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	client := serve(t, s, allow(s, inspected)).InspectedClient(t, rig.HTTP2)
	postText(client, s.URL("/"), nil) // The others then share this tunnel.

	var all sync.WaitGroup
	for i := range clients {
		all.Go(func() {
			for j := range each {
				body := fmt.Sprintf("%05d", i*each+j)
				assert.Equal(t, "answer", postText(client, s.URL("/"), strings.NewReader(body)), body)
			}
		})
	}
	all.Wait()
	assert.Equal(t, "requests at the origin", handled.Load(), 1+clients*each)
	connections := map[string]bool{}
	for _, r := range s.Origin.Requests() {
		connections[r.RemoteAddr] = true
	}
	assert.Equal(t, "connections were retired", len(connections) > 10, true)
}
