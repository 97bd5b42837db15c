package hello

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
)

// A script is a connection that reads from a buffer and writes to another.
type script struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *script) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) { return s.out.Write(p) }

// nameSeenByGo returns the name on which a Go origin would route.
func nameSeenByGo(stream []byte) (name string, ok bool) {
	_ = tls.Server(&script{in: bytes.NewReader(stream)}, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			name, ok = h.ServerName, true
			return nil, io.EOF
		},
	}).Handshake()
	return name, ok
}

func FuzzClientHello(f *testing.F) {
	client := &script{in: new(bytes.Buffer)}
	_ = tls.Client(client, &tls.Config{ServerName: "a.example"}).Handshake() // fails after the hello
	f.Add(client.out.Bytes(), uint8(100))
	f.Add(records(recordHandshake, 7, message(sni("a.example"))), uint8(0))
	f.Add(whole(message(sni("a.example"), sni("b.example"))), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		h, done, err := new(parser).Read(stream)

		var r parser
		for n := 0; ; n = min(n+int(step)+1, len(stream)) {
			got, gotDone, gotErr := r.Read(stream[:n])
			if gotDone || gotErr != nil || n == len(stream) {
				if got != h || gotDone != done || !errors.Is(gotErr, err) {
					t.Fatalf("in pieces: %+v, %v, %v; whole: %+v, %v, %v", got, gotDone, gotErr, h, done, err)
				}
				break
			}
		}
		if !done {
			return
		}
		if name, ok := nameSeenByGo(stream[:h.Size]); ok && name != h.ServerName {
			t.Fatalf("read %q, but crypto/tls reads %q", h.ServerName, name)
		}
	})
}

// The guard forwards the client's bytes unchanged, and after a retry never a
// hello with another name.
func FuzzGuard(f *testing.F) {
	retry := whole(append([]byte{2}, vector(3, []byte{3, 3}, retryRandom[:], make([]byte, 9))...))
	for _, name := range []string{"a.example", "b.example"} {
		f.Add(retry, slices.Concat(records(recordChangeCipher, 1, []byte{1}), records(recordHandshake, 30, message(sni(name)))), uint8(6))
	}
	f.Fuzz(func(t *testing.T, server, client []byte, piece uint8) {
		got, err := play(server, client, int(piece)+1)
		if _, wholeErr := play(server, client, len(server)+len(client)+1); !bytes.HasPrefix(client, got) || !errors.Is(err, wholeErr) {
			t.Fatalf("forwarded %x with %v; in one piece, %v", got, err, wholeErr)
		}
		got, _ = play(retry, client, int(piece)+1)
		for len(got) >= recordHeaderBytes && got[0] != recordHandshake {
			got = got[min(recordSize(got), len(got)):]
		}
		if name, ok := nameSeenByGo(got); ok && name != "a.example" {
			t.Fatalf("a second hello for %q was forwarded", name)
		}
	})
}
