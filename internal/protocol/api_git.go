package protocol

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

const (
	// maxCommandBytes bounds the commands of a push. Its pack is streamed, unless it came gzipped.
	maxCommandBytes = 1 << 20
	maxRefBytes     = 255
	lengthBytes     = 4 // at the start of each pkt-line
)

// git is the smart HTTP protocol, as gitprotocol-http(5) and gitprotocol-pack(5) have it,
// and the calls that Git LFS adds to a fetch or a push.
var git = &Protocol{
	Name: "git",
	Routes: []Route{
		{Method: http.MethodGet, Path: "/info/refs"},
		{Method: http.MethodPost, Path: "/git-upload-pack", Read: readFetch},
		{Method: http.MethodPost, Path: "/git-receive-pack", MaxBytes: maxBodyBytes, Read: readPush},
		{Method: http.MethodPost, Path: "/info/lfs/locks/verify", Read: readLockCheck},
		{Method: http.MethodPost, Path: "/info/lfs/objects/batch", MaxBytes: maxBodyBytes, Read: readBatch},
	},
	AnyPrefix:   true,
	CheckPermit: checkRefPattern,
}

// checkRefPattern rejects a branch's short name, which no push would match.
func checkRefPattern(pattern string) error {
	start, _, hasStar := strings.Cut(pattern, "*")
	if strings.HasPrefix(start, "refs/") || hasStar && strings.HasPrefix("refs/", start) {
		return nil
	}
	return hint.Addf(fmt.Errorf("the permit %q is not a whole ref", pattern),
		`write "refs/heads/%s"`, pattern)
}

// requireHead refuses a query, and any other Content-Type.
func requireHead(r Input, contentType string) error {
	if r.Query != "" {
		return errQuery
	}
	return requireType(r.Header, contentType)
}

const fetchType = "application/x-git-upload-pack-request"

// readFetch leaves the body unread, since a fetch changes nothing.
func readFetch(r Input) ([]string, error) {
	return nil, requireHead(r, fetchType)
}

// readPush returns the refs that a push would create or update. The server takes
// all that follows the first flush for the pack.
func readPush(r Input) ([]string, error) {
	if err := requireHead(r, "application/x-git-receive-pack-request"); err != nil {
		return nil, err
	}
	var refs []string
	lines := packetReader{body: r.Body}
	for {
		line, isFlush, err := lines.next()
		if err != nil {
			return nil, err
		}
		if isFlush && len(refs) == 0 {
			// No pack follows, so what does could only be taken for more commands.
			return nil, lines.requireEnd()
		}
		if isFlush {
			return refs, nil
		}
		line = strings.TrimSuffix(line, "\n")
		if id, isShallow := strings.CutPrefix(line, "shallow "); isShallow && isObjectID(id) {
			continue
		}
		if len(refs) > 0 && strings.Contains(line, "\x00") {
			// Only the first command has capabilities. Servers differ on later ones.
			return nil, errNotAPush
		}
		ref, err := readCommand(line)
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
}

// A packetReader reads pkt-lines.
type packetReader struct {
	body   Body
	offset int
}

var errNotAPush = errors.New("the push is malformed")

func (r *packetReader) next() (line string, isFlush bool, err error) {
	digits, err := r.take(lengthBytes)
	if err != nil {
		return "", false, err
	}
	length, err := strconv.ParseUint(digits, 16, 16)
	if err != nil || length > 0 && length <= lengthBytes {
		return "", false, errNotAPush
	}
	if length == 0 {
		return "", true, nil
	}
	line, err = r.take(int(length) - lengthBytes)
	return line, false, err
}

func (r *packetReader) requireEnd() error {
	start, err := r.body.Peek(r.offset + 1)
	if err == nil && len(start) > r.offset {
		return errNotAPush
	}
	return err
}

func (r *packetReader) take(n int) (string, error) {
	end := r.offset + n
	if end >= maxCommandBytes {
		return "", errors.New("the push has more than 1 MiB of commands")
	}
	start, err := r.body.Peek(end)
	if err != nil {
		return "", err
	}
	if len(start) < end {
		return "", errNotAPush
	}
	r.offset = end
	return string(start[end-n : end]), nil
}

// readCommand returns the ref in "OLD NEW REF", which capabilities may follow.
func readCommand(line string) (string, error) {
	command, capabilities, _ := strings.Cut(line, "\x00")
	if command == "push-cert" {
		// A server takes further commands from a certificate, even an unsigned one.
		return "", errors.New("the push is signed; push without --signed")
	}
	if strings.Contains(capabilities, "push-options") {
		// Some forges merge on an option.
		return "", errors.New("the push has options; push without -o")
	}
	parts := strings.Split(command, " ")
	if len(parts) != 3 || !isObjectID(parts[0]) || !isObjectID(parts[1]) || len(parts[0]) != len(parts[1]) {
		return "", errNotAPush
	}
	ref := parts[2]
	if !isRefName(ref) {
		return "", fmt.Errorf("the push names a ref that is invalid, or longer than %d bytes",
			maxRefBytes)
	}
	if strings.Trim(parts[1], "0") == "" {
		return "", errors.New("the push deletes " + ref)
	}
	return ref, nil
}

// isObjectID takes a SHA-1 or a SHA-256.
func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// isRefName follows git-check-ref-format(1).
func isRefName(ref string) bool {
	forbidden := func(r rune) bool {
		return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r)
	}
	badPart := func(part string) bool {
		return part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock")
	}
	return strings.HasPrefix(ref, "refs/") &&
		len(ref) <= maxRefBytes &&
		utf8.ValidString(ref) &&
		!strings.ContainsFunc(ref, forbidden) &&
		!strings.Contains(ref, "..") &&
		!strings.Contains(ref, "@{") &&
		!strings.HasSuffix(ref, ".") &&
		!slices.ContainsFunc(strings.Split(ref, "/"), badPart)
}

const lfsType = "application/vnd.git-lfs+json"

// readLockCheck leaves the body unread. Git LFS makes this call before every push, and
// it only lists the repository's locks.
func readLockCheck(r Input) ([]string, error) {
	return nil, requireHead(r, lfsType)
}

// readBatch reads the call that asks where large files are kept. A download is part of a
// fetch. An upload is part of a push, so it needs the permit for that push's ref.
func readBatch(r Input) ([]string, error) {
	if err := requireHead(r, lfsType); err != nil {
		return nil, err
	}
	var batch lfsBatch
	if err := walkBody(r.Body, batch.read); err != nil {
		return nil, err
	}
	switch {
	case batch.operation == "download":
		return nil, nil
	case batch.operation != "upload":
		return nil, errNotABatch
	case !isRefName(batch.ref):
		return nil, errors.New("the upload names no valid ref; send large files with git push")
	}
	return []string{batch.ref}, nil
}

var errNotABatch = errors.New("the body is not a download or an upload of Git LFS")

type lfsBatch struct{ operation, ref string }

func (b *lfsBatch) read(j jsonReader) error {
	return j.members(func(key string) (err error) {
		switch key {
		case "operation":
			b.operation, err = j.readString(maxKeyBytes)
			return err
		case "ref":
			return j.members(func(key string) error {
				if key != "name" {
					return errNotABatch
				}
				b.ref, err = j.readString(maxKeyBytes)
				return err
			})
		case "objects", "transfers", "hash_algo":
			return j.skip()
		}
		return errNotABatch
	})
}
