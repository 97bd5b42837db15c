package hello

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

func vector(lengthBytes int, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	length := []byte{byte(len(body) >> 16), byte(len(body) >> 8), byte(len(body))}
	return append(length[3-lengthBytes:], body...)
}

func records(kind byte, size int, data []byte) (out []byte) {
	for part := range slices.Chunk(data, size) {
		out = append(append(out, kind, 3, 3), vector(2, part)...)
	}
	return out
}

func sni(names ...string) []byte {
	var list []byte
	for _, name := range names {
		list = append(append(list, 0), vector(2, []byte(name))...)
	}
	return append([]byte{0, 0}, vector(2, vector(2, list))...)
}

func message(extensions ...[]byte) []byte {
	return append([]byte{1}, vector(3, make([]byte, 34), vector(1), vector(2, []byte{0x13, 1}), vector(1, []byte{0}), vector(2, extensions...))...)
}

func whole(message []byte) []byte { return records(recordHandshake, maxRecordBytes, message) }

func TestReadHoweverItIsSplit(t *testing.T) {
	for _, size := range []int{1, 3, 40, maxRecordBytes} {
		stream := records(recordHandshake, size, message([]byte{0xfe, 0x0d, 0, 0}, sni("a.example")))
		var r parser
		for n := range len(stream) {
			if _, done, err := r.Read(stream[:n]); done || err != nil {
				t.Fatalf("records of %d, after %d bytes: %v, %v", size, n, done, err)
			}
		}
		h, done, err := r.Read(append(stream, "more"...))
		if want := (Hello{"a.example", true, len(stream)}); h != want || !done || err != nil {
			t.Errorf("records of %d: got %+v, %v, %v", size, h, done, err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	good := message(sni("a.example"))
	padding := append([]byte{0, 21}, vector(2, make([]byte, 20<<10))...)
	for name, c := range map[string]struct {
		stream []byte
		want   error
	}{
		"one byte of HTTP":      {[]byte("G"), errNotHello},
		"another version":       {[]byte{22, 2}, errNotHello},
		"another message":       {whole([]byte{2, 0, 0, 0}), errNotHello},
		"data inside the hello": {append(whole(good[:9]), recordData), errNotHello},
		"empty record":          {[]byte{22, 3, 3, 0, 0}, errMalformed},
		"oversized record":      {[]byte{22, 3, 3, 0x40, 1}, errMalformed},
		"two hellos":            {whole(slices.Concat(good, good)), errMalformed},
		"two extensions":        {whole(message(sni("a.example"), sni("b.example"))), errMalformed},
		"two names":             {whole(message(sni("a.example", "b.example"))), errMalformed},
		"empty name":            {whole(message(sni(""))), errMalformed},
		"cut extension":         {whole(message([]byte{0, 0, 0, 9})), errMalformed},
		"declared too large":    {whole([]byte{1, 1, 0, 0}), errTooLarge},
		"too many records":      {records(recordHandshake, 1, message(padding)), errTooLarge},
	} {
		if _, done, err := new(parser).Read(c.stream); done || !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, %v; want %v", name, done, err, c.want)
		}
	}
}

var errWrongName = errors.New("wrong name")

// play feeds a Guard both sides in pieces, through one reused buffer as the relay does.
func play(server, client []byte, piece int) (forwarded []byte, err error) {
	g := NewGuard(func(h Hello) error {
		if h.ServerName != "a.example" {
			return errWrongName
		}
		return nil
	})
	buf := make([]byte, piece)
	for chunk := range slices.Chunk(server, piece) {
		if g.FromServer(buf[:copy(buf, chunk)]) {
			break
		}
	}
	g.ServerGone()
	done := false
	for chunk := range slices.Chunk(client, piece) {
		if !done {
			if chunk, done, err = g.FromClient(buf[:copy(buf, chunk)]); err != nil {
				return forwarded, err
			}
		}
		forwarded = append(forwarded, chunk...)
	}
	return forwarded, nil
}

func TestGuardChecksASecondHello(t *testing.T) {
	retry := append([]byte{2}, vector(3, []byte{3, 3}, retryRandom[:], make([]byte, 9))...)
	final := whole(append([]byte{2}, vector(3, make([]byte, 43))...))
	early := slices.Concat(records(recordChangeCipher, 1, []byte{1}), records(recordData, 9, make([]byte, 30)))
	honest := slices.Concat(early, records(recordHandshake, 20, message(sni("a.example"))), []byte("rest"))
	lying := slices.Concat(early, whole(message(sni("b.example"))))

	for _, piece := range []int{1, 2, 7, 64, 4096} {
		for _, server := range [][]byte{whole(retry), records(recordHandshake, 3, retry), append(records(recordAlert, 2, []byte{1, 112}), whole(retry)...), nil} {
			if got, err := play(server, honest, piece); err != nil || !bytes.Equal(got, honest) {
				t.Errorf("pieces of %d: the honest hello gave %x, %v", piece, got, err)
			}
			if got, err := play(server, lying, piece); !errors.Is(err, errWrongName) || len(got) > len(early) {
				t.Errorf("pieces of %d: the lying hello gave %x, %v", piece, got, err)
			}
		}
		// With no retry, later handshake records are TLS 1.2's key exchange.
		if got, err := play(final, lying, piece); err != nil || !bytes.Equal(got, lying) {
			t.Errorf("pieces of %d: after a ServerHello got %x, %v", piece, got, err)
		}
	}
}
