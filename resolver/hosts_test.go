package resolver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/test/assert"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	assert.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOrdinaryFilesReadAlike(t *testing.T) {
	const clean = "::1 a.test\n127.0.0.1 a.test b.test\n"
	for name, text := range map[string]string{
		"clean":    clean,
		"BOM":      "\uFEFF" + clean,
		"joined":   clean + "\uFEFF" + clean,
		"UTF-16":   "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(clean, "\n", "\r"),
		"case":     strings.ToUpper(clean),
		"comments": "# caf\xe9\n\n \t\n  ::1\ta.test#c.test\n127.0.0.1 a.test. b.test # d.test",
		"repeats":  clean + clean,
		"zone":     "::1%lo0 a.test\n" + clean,
		"numbers":  clean + "172.17.0.2 123456789012\n0.0.0.0 0.0.0.0\n",
	} {
		names, err := readHosts(write(t, text))
		assert.Must(t, err)
		assert.Equal(t, name, fmt.Sprint(names), "map[a.test:[127.0.0.1 ::1] b.test:[127.0.0.1]]")
	}
}

func TestBadFiles(t *testing.T) {
	var many strings.Builder
	for i := range maxAddresses + 1 {
		fmt.Fprintf(&many, "127.0.0.%d a.test\n", i)
	}
	for text, want := range map[string]string{
		"# one\r\n\r\na.test 127.0.0.1\r\nx": `:3: "a.test" is not an IP address`,
		"127.1 a.test":                       `:1: "127.1" is not an IP address`,
		"127.0.0.1 # a.test":                 ":1: the address has no name",
		"127.0.0.1 *.test":                   `:1: "*.test" is not a host name`,
		"127.0.0.1 a.test:443":               `:1: "a.test:443" is not a host name`,
		"127.0.0.1 a\x1b[2J":                 `:1: "a\x1b[2J" is not a host name`,
		many.String():                        ":65: a.test has more than 64 addresses",
		strings.Repeat("#", 8<<20+1):         ": the file is larger than the limit of 8 MiB",
	} {
		path := write(t, text)
		_, err := LoadHosts(path, nil)
		assert.Contains(t, "error", fmt.Sprint(err), path+want)
	}
}

func TestOnlyNewsIsSaid(t *testing.T) { synctest.Test(t, testOnlyNewsIsSaid) }

func testOnlyNewsIsSaid(t *testing.T) {
	path := write(t, "127.0.0.1 a.test\n")
	said := make(chan string, 8)
	f, err := LoadHosts(path, func(format string, args ...any) { said <- assert.Message(fmt.Errorf(format, args...)) })
	assert.Must(t, err)
	wantAfterReread := func(answer string, messages int) {
		t.Helper()
		f.Refresh(file.AtOnce)
		time.Sleep(time.Second)
		f.Refresh(file.IfChanged)
		synctest.Wait()
		assert.Equal(t, "answer", fmt.Sprint(f.Addresses("a.test")), answer)
		assert.Equal(t, "messages", len(said), messages)
	}
	wantAfterReread("[127.0.0.1]", 0)
	assert.Must(t, os.WriteFile(path, []byte("127.0.0.22 a.test\n"), 0o600))
	wantAfterReread("[127.0.0.22]", 1)
	assert.Must(t, os.Remove(path))
	wantAfterReread("[127.0.0.22]", 2)
	assert.Must(t, os.WriteFile(path, []byte("127.0.0.22 a.test\n"), 0o600))
	wantAfterReread("[127.0.0.22]", 3)
}
