package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	ideasFile   = "_data/wire/ideas.jsonl"
	sourcesFile = "_data/wire/sources.yml"
	backlogFile = "_data/backlog.yml"
	postFile    = "pages/_posts/wire/2031-03-04-longest-tail.md"

	primaryURL   = "https://plover.test/notes/1"
	communityURL = "https://forum.string.test/t/1"
	plainBrief   = "A brief that is long enough to pass."
	publicAddr   = "93.184.216.34" // only ever judged, never dialled
)

// A wireSite is a copy of testdata/site, which is build-backlog's working folder.
type wireSite struct {
	t   *testing.T
	dir string
}

// newWireSite copies the site. Lines, if any, replace its proposals.
func newWireSite(t *testing.T, lines ...string) wireSite {
	t.Helper()
	s := wireSite{t, t.TempDir()}
	assert.Must(t, os.CopyFS(s.dir, os.DirFS("testdata/site")))
	if len(lines) > 0 {
		s.write(ideasFile, strings.Join(lines, "\n")+"\n")
	}
	return s
}

func (s wireSite) path(name string) string { return filepath.Join(s.dir, name) }
func (s wireSite) read(name string) string { return rig.ReadFile(s.t, s.path(name)) }

func (s wireSite) write(name, text string) {
	s.t.Helper()
	assert.Must(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s wireSite) cmd(args ...string) rig.Cmd {
	return rig.Cmd{Path: rig.Binary(s.t, "build-backlog"), Args: args, Dir: s.dir}
}

// run runs build-backlog without DNS, and requires an exit status.
func (s wireSite) run(code int, args ...string) rig.Result {
	s.t.Helper()
	return s.runCmd(code, s.cmd(append([]string{"--no-resolve"}, args...)...))
}

func (s wireSite) runCmd(code int, c rig.Cmd) rig.Result {
	s.t.Helper()
	got := rig.Run(s.t, c)
	if got.Code != code {
		s.t.Fatalf("%q: exit %d, want %d\n%s%s", c.Args, got.Code, code, got.Stdout, got.Stderr)
	}
	return got
}

// files lists every name in the site, to show a stray one.
func (s wireSite) files() (names string) {
	assert.Must(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names += name + " "
		return err
	}))
	return names
}

// wantUntouched runs f, which must change neither the backlog nor the list of files.
func (s wireSite) wantUntouched(f func()) {
	s.t.Helper()
	backlog, files := s.read(backlogFile), s.files()
	f()
	assert.Equal(s.t, "backlog", s.read(backlogFile), backlog)
	assert.Equal(s.t, "files", s.files(), files)
}

// items returns the backlog's items. A value that is not a string gets its tag in front.
func (s wireSite) items() (items []map[string]string) {
	s.t.Helper()
	var doc, list yaml.Node // nodes, because a map refuses duplicate keys
	assert.Must(s.t, yaml.Unmarshal([]byte(s.read(backlogFile)), &doc))
	for i, top := 0, doc.Content[0].Content; i < len(top); i += 2 {
		if top[i].Value == "backlog" {
			list = *top[i+1]
		}
	}
	for _, node := range list.Content {
		item := map[string]string{}
		for i := 0; i < len(node.Content); i += 2 {
			value := node.Content[i+1]
			item[node.Content[i].Value] = strings.TrimPrefix(value.Tag, "!!str") + value.Value
		}
		items = append(items, item)
	}
	return items
}

// column joins one key's values, over the items after the first skip.
func (s wireSite) column(key string, skip int) string {
	var values []string
	for _, item := range s.items()[skip:] {
		values = append(values, item[key])
	}
	return strings.Join(values, " ")
}

// siteItems is the number of items that testdata/site starts with.
const siteItems = 5

// idea returns a proposal's line. More holds keys and values, which override.
func idea(title, url string, more ...string) string {
	fields := map[string]string{"title": title, "brief": plainBrief, "source_url": url}
	for i := 0; i < len(more); i += 2 {
		fields[more[i]] = more[i+1]
	}
	line, _ := json.Marshal(fields) // strings always encode
	return string(line)
}

func story(n int) string { return fmt.Sprintf("Kite story number %d", n) }

func wantFile(t *testing.T, name string) string {
	return rig.ReadFile(t, filepath.Join("testdata/site-want", name))
}
