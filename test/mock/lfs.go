package mock

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// StorageHost is where [LFS] keeps large files. As on GitHub, it is not the repository's host.
const StorageHost = "storage.test"

// LFS is a server of Git LFS, with no locks.
type LFS struct {
	Storage string // the host and port of its files; "" is [StorageHost]

	mu      sync.Mutex
	objects map[string][]byte // by path
	calls   []string
}

// Calls returns the calls of the API so far, like "verify upload", and forgets them.
func (l *LFS) Calls() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := l.calls
	l.calls = nil
	return strings.Join(calls, " ")
}

// Stored returns how many files there are.
func (l *LFS) Stored() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.objects)
}

// Beside serves the API, and leaves the rest of a repository's routes to git.
func (l *LFS) Beside(git http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/info/lfs/locks/verify"):
			l.answer(w, "verify", `{"ours":[],"theirs":[]}`)
		case strings.HasSuffix(r.URL.Path, "/info/lfs/objects/batch"):
			l.serveBatch(w, r)
		default:
			git.ServeHTTP(w, r)
		}
	}
}

func (l *LFS) serveBatch(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Operation string
		Objects   []struct {
			OID  string
			Size int
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var objects []string
	for _, o := range batch.Objects {
		const format = `{"oid":%q,"size":%d,"authenticated":true,"actions":{%q:{"href":%q}}}`
		href := "https://" + cmp.Or(l.Storage, StorageHost) + "/" + o.OID
		objects = append(objects, fmt.Sprintf(format, o.OID, o.Size, batch.Operation, href))
	}
	l.answer(w, batch.Operation, `{"objects":[`+strings.Join(objects, ",")+`]}`)
}

func (l *LFS) answer(w http.ResponseWriter, call, body string) {
	l.mu.Lock()
	l.calls = append(l.calls, call)
	l.mu.Unlock()
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	fmt.Fprint(w, body)
}

// ServeStorage serves [StorageHost].
func (l *LFS) ServeStorage(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the client checks what it gets back
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Method != http.MethodPut {
		_, _ = w.Write(l.objects[r.URL.Path]) // the client may have left
		return
	}
	if l.objects == nil {
		l.objects = map[string][]byte{}
	}
	l.objects[r.URL.Path] = body
}
