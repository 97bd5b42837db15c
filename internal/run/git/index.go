package git

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Blob is the id of a file's content.
type Blob string

// An IndexEntry is a path in an index.
type IndexEntry struct {
	Name string // from the top of the work tree
	// details are its mode, blob and stage, as ls-files prints them and update-index takes them.
	details string
}

// indexOptions keep git from running anything when it reads or writes an index.
var indexOptions = []string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "--literal-pathspecs"}

func (c call) listIndex(top string, paths []string) ([]IndexEntry, error) {
	args := []string{"--work-tree", top, "-C", top, "ls-files", "--stage", "-z", "--"}
	output, err := c.run(slices.Concat(indexOptions, args, paths)...)
	var entries []IndexEntry
	for _, record := range records(output) {
		details, name, _ := strings.Cut(record, "\t")
		entries = append(entries, IndexEntry{Name: name, details: details})
	}
	return entries, err
}

// An Index is a git folder's, apart from that folder's settings. Those may be a command's, or too
// new for the system's git.
type Index struct {
	call    call
	scratch string
}

// OpenIndex takes a git folder, and an empty folder in which to keep what git needs.
func OpenIndex(dir, scratch string) (Index, error) {
	common := CommonOf(dir)
	text, _ := ReadConfigFile(common, "config") // Without one, git takes the default format.
	own, _ := ParseConfig(text)
	format := Config{
		{Key: "core.repositoryformatversion", Value: "1"},
		{Key: "extensions.objectformat", Value: cmp.Or(own.Get("extensions.objectformat"), "sha1")},
	}
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_COMMON_DIR=" + scratch, "GIT_OBJECT_DIRECTORY=" + common + "/objects"}
	err := errors.Join(os.Mkdir(scratch+"/refs", 0o700), os.WriteFile(scratch+"/config", []byte(format.Text()), 0o600))
	return Index{call: call{dir: dir, env: env}, scratch: scratch}, err
}

// Entries returns all that the index has.
func (x Index) Entries() ([]IndexEntry, error) { return x.call.listIndex(x.scratch, nil) }

// With returns the content that the index would have with only these entries.
func (x Index) With(entries []IndexEntry) ([]byte, error) {
	path := x.scratch + "/index"
	c := x.call
	c.env = append(slices.Clone(c.env), "GIT_INDEX_FILE="+path)
	for _, e := range entries {
		c.input = fmt.Appendf(c.input, "%s\t%s\x00", e.details, e.Name)
	}
	args := []string{"--work-tree", x.scratch, "update-index", "--force-write-index", "-z", "--index-info"}
	if _, err := c.run(slices.Concat(indexOptions, args)...); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Tracked returns the ordinary files in the index at or below some real paths, by their real paths.
func (c Checkout) Tracked(paths ...string) (map[string]Blob, error) {
	entries, err := call{dir: c.Dir}.listIndex(c.Top, paths)
	blobs := map[string]Blob{}
	for _, e := range entries {
		if fields := strings.Fields(e.details); len(fields) == 3 && strings.HasPrefix(fields[0], "100") {
			blobs[filepath.Join(c.Top, e.Name)] = Blob(fields[1])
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
