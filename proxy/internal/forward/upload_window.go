package forward

import (
	"context"
	"io"

	"github.com/fetchgate/fetchgate/proxy/internal/budget"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

// Uploads up to maxSmallUpload are outside the budget, so that they are never evicted.
const maxSmallUpload = 128 << 10

// uploadWindows bounds what net/http holds of all the HTTP/2 uploads that nobody is reading.
var uploadWindows = budget.New(256 << 20)

var errNoUploadWindow = OutOfMemory("the memory for HTTP/2 uploads, which was full while this one waited")

// A windowedUpload is an upload over HTTP/2. Between two reads the client may fill its
// window, so for that time it holds as much of the budget.
type windowedUpload struct {
	ctx    context.Context // Its end releases the hold.
	source io.Reader
	left   int64 // negative if it is not known
	hold   *budget.Hold
	evict  func()
}

// countUploadWindow counts the body of out, which comes over HTTP/2, against the budget.
func countUploadWindow(out *Outgoing) {
	if out.Length >= 0 && out.Length <= maxSmallUpload {
		return
	}
	u := &windowedUpload{ctx: out.Context, source: out.Body, left: out.Length}
	u.evict = func() { out.Evict(errNoUploadWindow) }
	u.hold = uploadWindows.Open(out.Flow.Role(), u.evict)
	context.AfterFunc(out.Context, u.hold.Release)
	u.holdWindow()
	out.Body = u
}

// holdWindow cannot wait for room, since the client does not wait to send.
func (u *windowedUpload) holdWindow() {
	window := int64(httpconn.StreamWindow)
	if u.left >= 0 {
		window = min(window, u.left)
	}
	// A hold that was released cannot grow either, and a client that left is over no limit.
	if !u.hold.TryGrow(int(window)) && u.ctx.Err() == nil {
		u.evict()
	}
}

func (u *windowedUpload) Read(p []byte) (int, error) {
	// A read waits only while the window is empty.
	u.hold.Shrink(httpconn.StreamWindow)
	n, err := u.source.Read(p)
	u.left -= int64(n)
	u.hold.Moved(n)
	if err == nil {
		u.holdWindow()
	}
	return n, err
}
