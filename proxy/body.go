package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// An upload is a request's body on its way to the origin. It goes through a
// pipe so that it can be abandoned: http.Transport waits for a Read to return,
// and a client may pause for as long as it likes.
type upload struct {
	flow   *flow
	source io.Reader
	r      *io.PipeReader
	w      *io.PipeWriter

	start   sync.Once
	pumping sync.WaitGroup
	whole   atomic.Bool // the client has sent all of it
	broken  atomic.Bool // reading it from the client failed
}

func newUpload(f *flow, source io.Reader) *upload {
	u := &upload{flow: f, source: source}
	u.r, u.w = io.Pipe()
	return u
}

// Read starts late, since the first read of the source sends "100 Continue".
func (u *upload) Read(p []byte) (int, error) {
	u.start.Do(func() { u.pumping.Go(u.pump) })
	n, err := u.r.Read(p)
	if !u.flow.spend(n) {
		return 0, errUploadLimit
	}
	u.flow.up.Add(int64(n))
	return n, err
}

func (u *upload) pump() {
	buf := getBuffer()
	defer putBuffer(buf)
	for {
		n, err := u.source.Read(buf[:])
		u.whole.Store(errors.Is(err, io.EOF))
		u.broken.Store(err != nil && !errors.Is(err, io.EOF))
		if n > 0 {
			if _, err := u.w.Write(buf[:n]); err != nil {
				return
			}
		}
		if err != nil {
			u.w.CloseWithError(err)
			return
		}
	}
}

// Close abandons the upload without blocking.
func (u *upload) Close() error { return u.r.Close() }

// finish takes the source back, which net/http needs when the handler returns.
func (u *upload) finish(w http.ResponseWriter) {
	u.Close()
	u.start.Do(func() {})
	if !u.whole.Load() {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // fails only once closed
	}
	u.pumping.Wait()
}

// A download is a response's body, or the origin's side of a WebSocket.
type download struct {
	io.ReadCloser
	flow *flow
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	d.flow.down.Add(int64(n))
	return n, err
}

type duplex struct {
	download
	w io.Writer
}

func (d duplex) Write(p []byte) (int, error) {
	if !d.flow.spend(len(p)) {
		return 0, errUploadLimit
	}
	n, err := d.w.Write(p)
	d.flow.up.Add(int64(n))
	return n, err
}

func (d duplex) CloseWrite() error { return closeWrite(d.w) }

type bufferPool struct{}

func (bufferPool) Get() []byte  { return getBuffer()[:] }
func (bufferPool) Put(b []byte) { putBuffer((*buffer)(b)) }
