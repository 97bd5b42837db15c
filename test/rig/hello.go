package rig

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// The types of TLS record.
const (
	ChangeCipherSpec = 20
	Handshake        = 22
	ApplicationData  = 23
)

const recordHeaderLen = 5

// ClientHello returns the record with which crypto/tls opens, post-quantum key
// share and all. An empty name sends no SNI.
func ClientHello(t testing.TB, name string) string {
	t.Helper()
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() }()
	return ReadTLSRecord(t, server)
}

// ReadTLSRecord reads one record, with its header.
func ReadTLSRecord(t testing.TB, r io.Reader) string {
	t.Helper()
	header := make([]byte, recordHeaderLen)
	_, err := io.ReadFull(r, header)
	assert.Must(t, err)
	body := make([]byte, binary.BigEndian.Uint16(header[3:]))
	_, err = io.ReadFull(r, body)
	assert.Must(t, err)
	return string(header) + string(body)
}

// TLSRecord frames a payload.
func TLSRecord(kind byte, payload string) string {
	return string(binary.BigEndian.AppendUint16([]byte{kind, 3, 3}, uint16(len(payload)))) + payload
}

// Fragment spreads a hello over records of at most size bytes.
func Fragment(hello string, size int) string {
	var records []byte
	for part := range slices.Chunk([]byte(hello[recordHeaderLen:]), size) {
		records = append(records, TLSRecord(Handshake, string(part))...)
	}
	return string(records)
}

// WithExtension returns a hello with one more extension at its end.
func WithExtension(hello string, kind uint16, data string) string {
	be := binary.BigEndian
	msg := []byte(hello[recordHeaderLen:])
	at := 4 + 2 + 32                   // message header, version, random
	at += 1 + int(msg[at])             // session id
	at += 2 + int(be.Uint16(msg[at:])) // cipher suites
	at += 1 + int(msg[at])             // compression methods
	msg = append(be.AppendUint16(be.AppendUint16(msg, kind), uint16(len(data))), data...)
	be.PutUint16(msg[at:], uint16(len(msg)-at-2))
	be.PutUint16(msg[2:], uint16(len(msg)-4))
	return TLSRecord(Handshake, string(msg))
}
