package mock

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// A Transcript keeps what an origin received.
type Transcript struct {
	mu       sync.Mutex
	requests strings.Builder
}

// Of records each request, and then has next answer it.
func (tr *Transcript) Of(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part of it would fail the test
		tr.mu.Lock()
		fmt.Fprintln(&tr.requests, r.Method, r.URL, r.Header.Get("Content-Type"), string(body))
		tr.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	}
}

// Take returns the requests since the last call, one a line.
func (tr *Transcript) Take() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	defer tr.requests.Reset()
	return tr.requests.String()
}
