package direct

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestShutdownTakesWhatIsQueued(t *testing.T) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.Must(t, err)
	const sent = 20
	for range sent {
		_, err := conn.WriteTo([]byte("x"), conn.LocalAddr())
		assert.Must(t, err)
	}
	s := &Server{}
	s.closing, s.close = context.WithCancel(t.Context())
	s.cut, s.cutAll = context.WithCancel(t.Context())
	// The reader is woken before it has taken anything, as on a busy machine.
	assert.Must(t, conn.SetDeadline(time.Now()))
	taken := 0
	s.serve(conn, func() error {
		_, err := conn.Read(make([]byte, 1))
		if err == nil {
			taken++
		}
		return err
	})
	s.Shutdown(t.Context())
	assert.Equal(t, "taken", taken, sent)
}
