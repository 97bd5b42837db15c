package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// A Blob is the id of a file's content.
type Blob string

// Tracked returns the ordinary files in the index at or below some real paths, by their real paths.
func (c Checkout) Tracked(paths ...string) (map[string]Blob, error) {
	args := []string{"-c", "core.fsmonitor=false", "--literal-pathspecs", "--work-tree", c.Top, "-C", c.Top,
		"ls-files", "--stage", "-z", "--"}
	output, err := call{dir: c.Dir}.run(append(args, paths...)...)
	blobs := map[string]Blob{}
	for _, record := range records(output) {
		details, name, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(details); len(fields) == 3 && strings.HasPrefix(fields[0], "100") {
			blobs[filepath.Join(c.Top, name)] = Blob(fields[1])
		}
	}
	return blobs, err
}

// Is reports whether a blob has exactly this content.
func (b Blob) Is(content []byte) bool {
	hash := sha1.New()
	if len(b) == hex.EncodedLen(sha256.Size) {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00%s", len(content), content)
	return hex.EncodeToString(hash.Sum(nil)) == string(b)
}

// Content returns a blob of up to limit bytes.
func (c Checkout) Content(b Blob, limit int) ([]byte, error) {
	output, err := call{dir: c.Dir}.run("cat-file", "-s", string(b))
	if err != nil {
		return nil, err
	}
	if size, err := strconv.Atoi(strings.TrimSpace(string(output))); err != nil || size > limit {
		return nil, fmt.Errorf("the blob %s is too large", b)
	}
	return call{dir: c.Dir}.run("cat-file", "blob", string(b))
}
