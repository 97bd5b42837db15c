//go:build !linux

package relay

func (s *stream) copy() error { return s.copyPortably() }

// CloseIdlePipes does nothing, since only Linux splices.
func CloseIdlePipes() {}

// A Poller does nothing here, where each direction of a tunnel keeps its goroutine.
type Poller struct{}

// NewPoller returns nil.
func NewPoller() *Poller { return nil }

// Close does nothing.
func (*Poller) Close() {}

func (*Poller) park(*stream) {}
func (*Poller) wake(*stream) {}

type sender struct{}

func (s *stream) send(p []byte) (int, error) { return s.dst.Write(p) }

// Only Linux is asked what a socket's queues hold.

func hasUnread(int) bool { return false }
func hasUnsent(int) bool { return false }
