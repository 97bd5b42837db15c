package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"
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
	position string // file:line
	id       string
	trust    Trust
	url      string
	target   Target
	prefix   []string // the segments of its path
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

// longestPrefix returns the row whose path is the longest prefix of segs. Among equals, and
// if there is none, it returns the least trusted.
func longestPrefix(rows []sourceRow, segs []string) sourceRow {
	best := slices.MinFunc(rows, byTrust)
	length := -1
	for _, row := range rows {
		n := len(row.prefix)
		isPrefix := n <= len(segs) && slices.Equal(row.prefix, segs[:n])
		if isPrefix && (n > length || n == length && byTrust(row, best) < 0) {
			best = row
			length = n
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
