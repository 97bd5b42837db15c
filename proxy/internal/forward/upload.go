package forward

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
	"github.com/fetchgate/fetchgate/proxy/internal/quota"
)

// An upload is a request's body on its way to the origin. It is counted against the
// role's limit, and may be read from another goroutine than the handler's.
type upload struct {
	flow    *flow.Flow
	source  io.Reader
	length  int64                 // -1 if it is not known
	whole   atomic.Bool           // The client has sent all of it.
	readErr atomic.Pointer[error] // why reading it from the client failed

	reading  sync.Mutex
	finished bool
}

var errUploadFinished = errors.New("the request has ended")

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.finished {
		return 0, errUploadFinished
	}
	if u.whole.Load() {
		// An HTTP/2 client could hold back the end of its stream, and finish would wait for it.
		return 0, io.EOF
	}
	// A filter reads before the request is allowed, and the client could stall for ever.
	u.flow.WatchForIdle()
	n, err := u.source.Read(p)
	if !u.flow.CountUpload(n) {
		return 0, quota.ErrUploadLimit
	}
	total := u.flow.Up.Add(int64(n))
	if errors.Is(err, io.EOF) || err == nil && total == u.length {
		u.whole.Store(true)
	} else if err != nil {
		failure := err
		u.readErr.Store(&failure)
	}
	return n, err
}

// failure returns the refusal for a body that could not be read from the client, or nil.
func (u *upload) failure() error {
	err := u.readErr.Load()
	if err == nil {
		return nil
	}
	if errors.Is(*err, httpconn.ErrMalformedBody) {
		return &policy.Refusal{Reason: policy.InvalidTarget, Detail: "the request's body is malformed"}
	}
	return flow.ClientClosed("the request's body", *err)
}

// finish takes the source back, as it must before the handler returns.
func (u *upload) finish(w http.ResponseWriter) {
	if !u.whole.Load() {
		// This interrupts a read, and fails only once the connection is closed.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	}
	u.reading.Lock()
	defer u.reading.Unlock()
	u.finished = true
}
