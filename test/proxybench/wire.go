package main

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
)

// Inside a tunnel the client sends a real ClientHello and gets serverFlight.
// It then sends fixed-size requests, each starting with a big-endian count of
// MiB to download; zero asks for smallResponse. Nothing is encrypted: the
// proxy cannot tell, and the CPU that TLS would take stays free for it.
const (
	zone        = "bench.test."
	allowedHost = "a.bench.test"
	deniedHost  = "denied.example.test"
	dnsAddr     = "127.0.0.1:53"
	originIP    = "127.0.0.2"
	originAddr  = originIP + ":443"

	// The request workloads speak real TLS, to an origin of their own.
	httpsZone     = "https.bench.test."
	httpsIP       = "127.0.0.3"
	tunnelledHost = "tunnelled.https.bench.test"
	inspectedHost = "inspected.https.bench.test"

	// unopenedHost is allowed, but resolves to an address that is not.
	unopenedHost = "unopened.bench.test"
	unopenedIP   = "127.0.0.9"

	requestSize = 256
	chunkSize   = 256 << 10
	chunksInMiB = (1 << 20) / chunkSize
)

var (
	serverFlight  = newServerFlight(4096)
	smallResponse = randomBytes(1024)
	bulkChunk     = randomBytes(chunkSize)
)

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// newServerFlight starts like a ServerHello, so that a proxy that looks for a
// HelloRetryRequest does that work.
func newServerFlight(n int) []byte {
	b := randomBytes(n)
	copy(b, []byte{22, 3, 3, 0, 122, 2, 0, 0, 118, 3, 3})
	return b
}

func newRequest(mib int) []byte {
	b := make([]byte, requestSize)
	binary.BigEndian.PutUint32(b, uint32(mib))
	return b
}

func requestedMiB(request []byte) int {
	return int(binary.BigEndian.Uint32(request))
}

// newClientHello captures the first record that crypto/tls sends to host.
func newClientHello(host string) ([]byte, error) {
	near, far := net.Pipe()
	defer far.Close()
	go func() {
		defer near.Close()
		// Fails once far is closed; only the first flight matters.
		_ = tls.Client(near, &tls.Config{ServerName: host, NextProtos: []string{"h2", "http/1.1"}}).Handshake()
	}()

	header := make([]byte, 5)
	if _, err := io.ReadFull(far, header); err != nil {
		return nil, fmt.Errorf("capture ClientHello: %w", err)
	}
	body := make([]byte, binary.BigEndian.Uint16(header[3:]))
	if _, err := io.ReadFull(far, body); err != nil {
		return nil, fmt.Errorf("capture ClientHello: %w", err)
	}
	return append(header, body...), nil
}
