// Package hello reads the start of a TLS handshake without taking part in it.
// [Receive] reads the first ClientHello, and a [Guard] checks a second one. Both take
// bytes as they arrive, however the stream was split.
package hello

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

const (
	// maxBytes bounds the records that carry one hello.
	maxBytes = 64 << 10

	recordHeaderBytes  = 5
	messageHeaderBytes = 4
	maxRecordBytes     = 1 << 14

	// majorVersion is the second byte of a record in every version of TLS.
	majorVersion = 3

	recordChangeCipher = 20
	recordAlert        = 21
	recordHandshake    = 22
	recordData         = 23

	messageClientHello = 1
	messageServerHello = 2

	extensionServerName = 0
	extensionECH        = 0xfe0d
)

var (
	errNotHello  = errors.New("the first bytes are not a TLS ClientHello")
	errMalformed = errors.New("the ClientHello is malformed")
	errTooLarge  = errors.New("the ClientHello is larger than 64 KiB")
)

// Hello is what a ClientHello says about its destination.
type Hello struct {
	ServerName string // "" if there is none
	ECH        bool
	Size       int // of its records
}

// A parser finds the ClientHello at the start of a stream. The zero value is ready.
type parser struct {
	message []byte // handshake bytes so far
	used    int    // stream bytes in the records that they came from
}

// Read takes the whole stream so far; each call's must extend the last one's.
// It reports done once the hello is complete.
func (p *parser) Read(stream []byte) (h Hello, done bool, err error) {
	for {
		rest := stream[p.used:]
		if len(rest) > 0 && rest[0] != recordHandshake || len(rest) > 1 && rest[1] != majorVersion {
			return h, false, errNotHello
		}
		if len(rest) < recordHeaderBytes {
			return h, false, nil
		}
		size := recordSize(rest)
		if size == recordHeaderBytes || size > recordHeaderBytes+maxRecordBytes {
			return h, false, errMalformed
		}
		if p.used+size > maxBytes {
			return h, false, errTooLarge
		}
		if len(rest) < size {
			return h, false, nil
		}
		fragment := rest[recordHeaderBytes:size:size]
		if p.message == nil {
			p.message = fragment // Most hellos are one record, and need no copy.
		} else {
			p.message = append(p.message, fragment...)
		}
		p.used += size

		if p.message[0] != messageClientHello {
			return h, false, errNotHello
		}
		if len(p.message) < messageHeaderBytes {
			continue
		}
		want := messageHeaderBytes + int(binary.BigEndian.Uint32(p.message)&0xffffff)
		switch {
		case want > maxBytes:
			return h, false, errTooLarge
		case len(p.message) > want: // The excess could be a second hello.
			return h, false, errMalformed
		case len(p.message) == want:
			h, err = parse(p.message[messageHeaderBytes:])
			h.Size = p.used
			return h, err == nil, err
		}
	}
}

func recordSize(header []byte) int {
	return recordHeaderBytes + int(binary.BigEndian.Uint16(header[3:]))
}

// parse rejects whatever would let the origin see another name than it does.
func parse(body cryptobyte.String) (Hello, error) {
	const versionAndRandom = 2 + 32
	var h Hello
	var skipped, extensions cryptobyte.String
	if !body.Skip(versionAndRandom) ||
		!body.ReadUint8LengthPrefixed(&skipped) || // session id
		!body.ReadUint16LengthPrefixed(&skipped) || // cipher suites
		!body.ReadUint8LengthPrefixed(&skipped) { // compression methods
		return Hello{}, errMalformed
	}
	if !body.Empty() && (!body.ReadUint16LengthPrefixed(&extensions) || !body.Empty()) {
		return Hello{}, errMalformed
	}
	for !extensions.Empty() {
		var kind uint16
		var data cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&data) {
			return Hello{}, errMalformed
		}
		switch kind {
		case extensionECH:
			h.ECH = true
		case extensionServerName:
			name, ok := onlyName(data)
			if !ok || h.ServerName != "" {
				return Hello{}, errMalformed
			}
			h.ServerName = name
		}
	}
	return h, nil
}

func onlyName(data cryptobyte.String) (string, bool) {
	var list, name cryptobyte.String
	var kind uint8
	ok := data.ReadUint16LengthPrefixed(&list) && data.Empty() &&
		list.ReadUint8(&kind) && kind == 0 &&
		list.ReadUint16LengthPrefixed(&name) && list.Empty() && !name.Empty()
	return string(name), ok
}

// A MalformedError says why a client's first bytes are no ClientHello.
type MalformedError struct{ error }

// Receive reads until got, which may hold the start already, has a whole ClientHello.
// It returns all that was read, of which the hello is the first Size bytes. An
// error is a MalformedError, or else the reader's.
func Receive(client io.Reader, got []byte) ([]byte, Hello, error) {
	var p parser
	for {
		h, done, err := p.Read(got)
		if err != nil {
			return nil, Hello{}, MalformedError{err}
		}
		if done {
			return got, h, nil
		}
		got = slices.Grow(got, 1024)
		n, err := client.Read(got[len(got):cap(got)])
		if n == 0 && err != nil {
			return nil, Hello{}, err
		}
		got = got[:len(got)+n]
	}
}
