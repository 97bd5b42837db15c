package work

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// files holds the text of each file, by its path.
type files map[string]string

// ServeHTTP makes a registry of the files. //HOST/ in one stands for the server's own name.
func (f files) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, found := f[r.URL.Path]
	if !found {
		http.NotFound(w, r)
		return
	}
	_, _ = io.WriteString(w, strings.ReplaceAll(text, "//HOST/", "//"+r.Host+"/")) // If this fails, the client does.
}

func (f files) zip(t *testing.T) string {
	t.Helper()
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	for path, text := range f {
		file, err := archive.Create(path)
		assert.Must(t, err)
		_, err = io.WriteString(file, text)
		assert.Must(t, err)
	}
	assert.Must(t, archive.Close())
	return packed.String()
}

func (f files) tarball(t *testing.T) string {
	t.Helper()
	var packed strings.Builder
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for path, text := range f {
		assert.Must(t, archive.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(archive, text)
		assert.Must(t, err)
	}
	assert.Must(t, archive.Close())
	assert.Must(t, compressed.Close())
	return packed.String()
}
