package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// Trust is how far a source is believed.
type Trust string

// The levels of trust, highest first.
const (
	Primary   Trust = "primary"
	Reputable Trust = "reputable"
	Community Trust = "community"
	Rumor     Trust = "rumor"
)

func (t Trust) rank() int { return slices.Index([]Trust{Rumor, Community, Reputable, Primary}, t) }

// A sourceRow is one enabled row of a sources file.
type sourceRow struct {
	place  string // file:line
	id     string
	trust  Trust
	url    string
	target Target
	prefix []string // the segments of its path
}

// readSources returns the enabled rows, grouped by host. The file belongs to
// another program, so it is read as Ruby reads it and unknown keys are ignored.
func (l *loader) readSources(name string) ([][]sourceRow, error) {
	f, root, second, err := l.open(name, maxFileMiB)
	if err != nil {
		return nil, err
	}
	if second > 0 {
		l.warn("%s:%d: only the first YAML document is read", name, second)
	}
	var find yamlnode.Finder
	list := find.Get(root, "sources")
	if list == nil || list.Kind != yaml.SequenceNode && !yamlnode.IsNull(list) {
		return nil, hint.Add(f.errorf(list, "there is no list named sources"),
			"each source is an item such as {id: name, url: \"https://host/\"} under a top-level sources key")
	}
	fallback := f.trust(find.Get(find.Get(root, "defaults"), "trust"), Reputable)

	var hosts [][]sourceRow
	position := map[string]int{}
	for _, n := range list.Content {
		for _, key := range []string{"id", "url", "enabled", "trust"} {
			if err := l.text.Spend(yamlnode.Text(find.Get(n, key))); err != nil {
				return nil, f.errorf(n, "%w", err)
			}
		}
		row, ok := f.sourceRow(&find, n, fallback)
		if !ok {
			continue
		}
		i, seen := position[row.target.host]
		if !seen {
			i, position[row.target.host] = len(hosts), len(hosts)
			hosts = append(hosts, nil)
		}
		hosts[i] = append(hosts[i], row)
	}
	if len(hosts) == 0 {
		f.warnf(list, "no source is enabled")
	}
	return hosts, nil
}

func (f yamlFile) sourceRow(find *yamlnode.Finder, n *yaml.Node, fallback Trust) (sourceRow, bool) {
	id := yamlnode.Text(find.Get(n, "id"))
	if flag := find.Get(n, "enabled"); flag != nil {
		enabled, ok := yamlnode.Bool(flag)
		if !ok {
			f.warnf(flag, "source %q is skipped: enabled must be true or false, without quotes", id)
		}
		if !enabled {
			return sourceRow{}, false
		}
	}
	link := find.Get(n, "url")
	if link == nil {
		f.warnf(n, "source %q is skipped: it has no url", id)
		return sourceRow{}, false
	}
	text := strings.TrimSpace(yamlnode.Text(link))
	t, err := ParseURL(text)
	if err == nil {
		err = checkForm(t)
	}
	if err != nil {
		f.warnf(link, "source %q is skipped: its url is %v", id, err)
		return sourceRow{}, false
	}
	return sourceRow{
		place: f.place(n), id: id, url: text, target: t, prefix: segments(t.path),
		trust: f.trust(find.Get(n, "trust"), fallback),
	}, true
}

func (f yamlFile) trust(n *yaml.Node, fallback Trust) Trust {
	if yamlnode.IsNull(n) {
		return fallback
	}
	t := Trust(strings.ToLower(strings.TrimSpace(yamlnode.Text(n))))
	if t.rank() < 0 {
		f.warnf(n, "trust %q is not primary, reputable, community or rumor; using %s", yamlnode.Text(n), fallback)
		return fallback
	}
	return t
}

// rowFor returns the row that vouches for a path. Where origins may read the
// path in two ways, the less trusted reading counts.
func rowFor(rows []sourceRow, rawPath string) sourceRow {
	if len(rows) == 1 || rawPath == "" {
		return slices.MinFunc(rows, byTrust)
	}
	return slices.MinFunc([]sourceRow{
		longestPrefix(rows, segments(rawPath)),
		longestPrefix(rows, laxSegments(rawPath)),
	}, byTrust)
}

func byTrust(a, b sourceRow) int { return a.trust.rank() - b.trust.rank() }

func longestPrefix(rows []sourceRow, segs []string) sourceRow {
	best, length := slices.MinFunc(rows, byTrust), -1
	for _, row := range rows {
		n := len(row.prefix)
		if n <= len(segs) && slices.Equal(row.prefix, segs[:n]) && (n > length || n == length && byTrust(row, best) < 0) {
			best, length = row, n
		}
	}
	return best
}

// segments decodes a path and resolves its dot segments, as RFC 3986 does.
func segments(rawPath string) []string {
	var segs []string
	for seg := range strings.SplitSeq(strings.Trim(rawPath, "/"), "/") {
		switch seg = unescape(seg); seg {
		case ".":
		case "..":
			segs = segs[:max(len(segs)-1, 0)]
		default:
			segs = append(segs, seg)
		}
	}
	return slices.DeleteFunc(segs, func(s string) bool { return s == "" })
}

// laxSegments reads a path as lax servers do: they decode first, take \ for /,
// drop ;parameters and merge slashes.
func laxSegments(rawPath string) []string {
	segs := strings.Split(strings.ReplaceAll(unescape(rawPath), `\`, "/"), "/")
	for i := range segs {
		segs[i], _, _ = strings.Cut(segs[i], ";")
	}
	return segments(path.Clean(strings.Join(segs, "/")))
}

func unescape(s string) string {
	if decoded, err := url.PathUnescape(s); err == nil {
		return decoded
	}
	return s
}
