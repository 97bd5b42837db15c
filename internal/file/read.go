// Package file reads the files that users give, and follows those that change under a
// running proxy. read.go has the bounded reads and the one decoder of text. watch.go has the
// one rule for when a changed file has settled, and live.go holds the last good value.
package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// BOM is the byte order mark that some editors put before UTF-8.
const BOM = "\uFEFF"

// Read returns a file's content, or an error if it is over limitMiB. It refuses a link
// that a command could have planted. An error starts with the path, and unwraps to one without it.
func Read(path string, limitMiB int) ([]byte, error) {
	return read(safepath.Open, path, limitMiB)
}

// ReadText is [Read] for text, which it returns as [DecodeWhole] does.
func ReadText(path string, limitMiB int) ([]byte, error) {
	data, err := Read(path, limitMiB)
	if err != nil {
		return nil, err
	}
	return DecodeWhole(path, data)
}

// Decode returns text as UTF-8 without a byte order mark, whether it was saved so or as UTF-16.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// DecodeBytes is [Decode] for text that is in memory.
func DecodeBytes(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Bad UTF-16 becomes U+FFFD.
	return text
}

var errDamaged = hint.New("a character of this UTF-16 text is damaged", "correct it, or save the file as UTF-8")

// DecodeWhole is [DecodeBytes], but it refuses text of which decoding would lose a part.
// A file that was cut short could otherwise pass for a shorter one.
func DecodeWhole(name string, data []byte) ([]byte, error) {
	text := DecodeBytes(data)
	before, _, replaced := bytes.Cut(text, []byte("\uFFFD"))
	if replaced && !bytes.HasSuffix(data, text) {
		return nil, fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(before, []byte("\n")), errDamaged)
	}
	return text, nil
}

// ReadThroughLinks is [Read] for a file that is another program's, and follows any link
// as that program would. The caller must pass on nothing that a link could have stolen.
func ReadThroughLinks(path string, limitMiB int) ([]byte, error) {
	return read(os.Open, path, limitMiB)
}

func read(open func(string) (*os.File, error), path string, limitMiB int) ([]byte, error) {
	f, err := open(path)
	if err != nil {
		return nil, named(path, err)
	}
	defer f.Close()
	limit := int64(limitMiB) << 20
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, named(path, err)
	}
	if int64(len(data)) > limit {
		return nil, named(path, fmt.Errorf("the file is larger than the limit of %d MiB", limitMiB))
	}
	return data, nil
}

func named(path string, err error) error { return fmt.Errorf("%s: %w", path, WithoutPath(err)) }

// WithoutPath returns the cause of an error about a path, for a message that names the path itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Exists reports whether path leads to anything.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsOwn reports whether a file belongs to this process's user.
func IsOwn(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// IsFolder reports whether path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// A Line is one line that is not blank.
type Line struct {
	Number  int
	Text    []byte // trimmed; valid only during the call
	TooLong bool   // then Text is empty
}

// Lines decodes text as [Decode] does, and calls each for every line that is not blank, as
// soon as it has arrived. A line over limit bytes is skipped in constant memory and flagged.
func Lines(r io.Reader, limit int, each func(Line) error) error {
	decoded := Decode(bufio.NewReaderSize(r, 64<<10)) // Decode alone would read 4 KiB at a time.
	br := bufio.NewReaderSize(decoded, limit+len("\r\n"))
	for n := 1; ; n++ {
		text, err := br.ReadSlice('\n')
		// A file that was joined from several can have a byte order mark on any line.
		line := Line{Number: n, Text: bytes.TrimSpace(bytes.TrimPrefix(text, []byte(BOM)))}
		for errors.Is(err, bufio.ErrBufferFull) {
			line.Text, line.TooLong = nil, true
			_, err = br.ReadSlice('\n')
		}
		if len(line.Text) > limit { // it took the room of a line end
			line.Text, line.TooLong = nil, true
		}
		if len(line.Text) > 0 || line.TooLong {
			if err := each(line); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
