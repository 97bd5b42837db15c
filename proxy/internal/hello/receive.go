package hello

import (
	"io"
	"slices"
)

// A MalformedError says why a client's first bytes are no ClientHello.
type MalformedError struct{ error }

// Receive reads until got, which may hold the start already, has a whole ClientHello.
// It returns all that was read, of which the hello is the first Size bytes. An
// error is a MalformedError, or else the reader's.
func Receive(client io.Reader, got []byte) ([]byte, Hello, error) {
	var reader Reader
	for {
		h, done, err := reader.Read(got)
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
