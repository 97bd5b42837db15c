package backlog

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

const maxBacklogMiB = 16

// A File is a backlog as it was read. It is never encoded again, since that
// would lose people's comments and spacing.
type File struct {
	name       string
	data       []byte // as it is on disk
	root, list *yaml.Node

	lastID                 int64
	byFingerprint, byToken map[string]string // to the item's id
}

// Read reads a backlog as Ruby would: the last of two equal keys wins.
func Read(path string) (*File, error) {
	data, err := file.Read(path, maxBacklogMiB)
	if err != nil {
		return nil, err
	}
	f, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	return f, f.index()
}

func parse(name string, data []byte) (*File, error) {
	root, _, err := yamlnode.Parse(name, data)
	if err != nil {
		return nil, err
	}
	var find yamlnode.Finder
	f := &File{name: name, data: data, root: root, list: find.Get(root, "backlog")}
	switch {
	case f.list == nil:
		return nil, hint.Add(fmt.Errorf("%s:1: there is no top-level backlog key", name),
			"an empty backlog is \"backlog: []\"")
	case f.list.Kind != yaml.SequenceNode && !yamlnode.IsNull(f.list):
		return nil, hint.Add(fmt.Errorf("%s:%d: backlog is not a list", name, f.list.Line),
			"start each item with \"- \"")
	}
	return f, nil
}

var wireID = regexp.MustCompile(`(?i)^WIRE-([0-9]+)$`)

func (f *File) index() error {
	f.byFingerprint = map[string]string{}
	f.byToken = map[string]string{}
	var find yamlnode.Finder
	var text yamlnode.TextBudget
	for _, item := range f.list.Content {
		for _, key := range []string{"id", "fingerprint", "title"} {
			if err := text.Spend(yamlnode.Text(find.Get(item, key))); err != nil {
				return fmt.Errorf("%s:%d: %w", f.name, item.Line, err)
			}
		}
		// Fields are read as they were typed, since some bare fingerprints would load as numbers.
		field := func(key string) string { return strings.TrimSpace(yamlnode.Text(find.Get(item, key))) }
		id := cmp.Or(field("id"), "on line "+strconv.Itoa(item.Line))
		if m := wireID.FindStringSubmatch(id); m != nil {
			n, err := strconv.ParseInt(m[1], 10, 60)
			if err != nil {
				return fmt.Errorf("%s:%d: the number in %.40s is too large to count on from", f.name, item.Line, id)
			}
			f.lastID = max(f.lastID, n)
		}
		id = yamlnode.Shorten(id) // Reports quote it.
		f.byFingerprint[strings.ToLower(field("fingerprint"))] = id
		f.byToken[token(field("title"))] = id
	}
	return nil
}
