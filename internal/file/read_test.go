package file

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestLimitIsTheSameWithEveryLineEnd(t *testing.T) {
	const limit = 32
	for _, end := range []string{"", "\n", "\r\n"} {
		for _, size := range []int{limit, limit + 1, 10 * limit} {
			var got []Line
			err := Lines(strings.NewReader(strings.Repeat("a", size)+end), limit, func(l Line) error {
				got = append(got, l)
				return nil
			})
			if err != nil || len(got) != 1 || got[0].TooLong != (size > limit) {
				t.Errorf("%d bytes and %q: got %+v, %v", size, end, got, err)
			}
		}
	}
}

func TestLinesArriveOneByOneInEveryEncoding(t *testing.T) {
	for name, chunks := range map[string][]string{
		"UTF-8":        {"one\n", "é\n"},
		"joined files": {"\uFEFFone\r\n", "\uFEFFé\r\n"},
		"UTF-16LE":     {"\xff\xfeo\x00n\x00e\x00\n\x00", "\xff\xfe\xe9\x00\n\x00"},
		"UTF-16BE":     {"\xfe\xff\x00o\x00n\x00e\x00\n", "\x00\xe9\x00\n"},
	} {
		first, second := strings.NewReader(chunks[0]), strings.NewReader(chunks[1])
		var got []string
		err := Lines(io.MultiReader(first, second), 32, func(l Line) error {
			if l.Number == 1 && second.Len() < len(chunks[1]) {
				t.Errorf("%s: the first line waited for the second", name)
			}
			got = append(got, string(l.Text))
			return nil
		})
		if err != nil || !slices.Equal(got, []string{"one", "é"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestReadTextRefusesUTF16ThatWasCutShort(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte("\xff\xfea\x00\n\x00b"), 0o600); err != nil {
		t.Fatal(err)
	}
	text, err := ReadText(path, 1)
	if text != nil || !errors.Is(err, errDamaged) || !strings.HasPrefix(err.Error(), path+":2: ") {
		t.Errorf("got %q, %v", text, err)
	}
}
