package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

const maxLinks = 5

// A linksRule is the part of an entry that admits only URLs that were shown.
type linksRule struct {
	reach     int // how many links from a start URL
	userAgent string
}

// A Start is a URL that a role may ask for without having been shown it.
type Start struct {
	URL    string // in the form that a browser would ask for
	Source string // the id of its row, if it is from a sources file
	// FromBacklog says that an agent may have proposed it. See [Policy.BacklogDistance].
	FromBacklog bool
}

// linkScope is what the policy, or one role, has for links.
type linkScope struct {
	starts   []Start
	maxReach int
}

// Starts returns a role's start URLs: its own, and then the top-level ones.
func (p *Policy) Starts(role string) []Start {
	if r := p.roles[role]; r != nil {
		return slices.Concat(r.links.starts, p.links.starts)
	}
	return slices.Clone(p.links.starts)
}

// BacklogDistance returns the distance at which a URL from a backlog stands, as does any
// that it redirects to. That is 0 on the host of one of the role's sources. Elsewhere it is
// 1, since the page may be a stranger's, whose links could spell out data.
func (p *Policy) BacklogDistance(role, url string) int {
	target, err := ParseURL(url)
	isSource := func(e *entry) bool { return len(e.rows) > 0 }
	if err == nil && slices.ContainsFunc(p.listed(p.roles[role], target), isSource) {
		return 0
	}
	// A role that follows no link learns none, so its backlog can stay within its reach.
	return min(1, p.MaxReach(role))
}

// MaxReach returns the highest value of links among a role's entries, or 0.
func (p *Policy) MaxReach(role string) int {
	if r := p.roles[role]; r != nil {
		return max(r.links.maxReach, p.links.maxReach)
	}
	return p.links.maxReach
}

// Reach returns the highest value of links among a role's entries for a target. If
// none of those has links, it returns MaxReach.
func (p *Policy) Reach(role string, t Target) int {
	reach := -1
	for _, e := range p.listed(p.roles[role], t) {
		if e.links != nil {
			reach = max(reach, e.links.reach)
		}
	}
	if reach < 0 {
		return p.MaxReach(role)
	}
	return reach
}

// AllEntriesHaveLinks reports whether every entry that could admit the target has links. Its
// name may then be the client's invention, and must not be resolved until it is known.
func (a Admitted) AllEntriesHaveLinks() bool { return len(a.entries) > 0 && allHaveLinks(a.entries) }

// AnyEntryHasLinks reports whether some entry that could admit the target has links.
func (a Admitted) AnyEntryHasLinks() bool {
	return slices.ContainsFunc(a.entries, func(e *entry) bool { return e.links != nil })
}

func allHaveLinks(entries []*entry) bool {
	return !slices.ContainsFunc(entries, func(e *entry) bool { return e.links == nil })
}

// NeedsLink reports whether a request that has passed [Admitted.Permit] may be sent
// only if its URL is known, and then only as it was shown.
func (a Admitted) NeedsLink() bool { return a.permitted && a.AllEntriesHaveLinks() }

// FetchMethod returns the method that the origin gets for a request that needs a link. It
// is GET if an entry allows that, so that the client's choice of HEAD tells the origin nothing.
func (a Admitted) FetchMethod() string {
	allowsGet := func(e *entry) bool { return slices.Contains(e.methods, "GET") }
	if slices.ContainsFunc(a.entries, allowsGet) {
		return "GET"
	}
	return "HEAD"
}

// UserAgent returns the user_agent of the first entry that admits the target, or "".
func (a Admitted) UserAgent() string {
	if len(a.entries) == 0 || a.entries[0].links == nil {
		return ""
	}
	return a.entries[0].links.userAgent
}

// linkRefusal says why an entry with links does not admit a request, or returns nil.
func (e *entry) linkRefusal(t Target, c Content) *Refusal {
	if c.Linked && c.Distance <= e.links.reach {
		return nil
	}
	detail := c.Fault
	if c.Linked {
		detail = fmt.Sprintf("the URL is %d links from a start URL, and the entry has links: %d",
			c.Distance, e.links.reach)
	}
	if c.Linked && c.LinkedFrom == "" && e.links.reach == 0 {
		detail += "; a backlog's URL that is on no source needs links: 1"
	}
	return &Refusal{
		Reason: NotLinked,
		Detail: detail,
		Hint:   "have the agent read a page that links to it, or list it under start",
		Basis:  e.basis(t),
	}
}

// linksOptions reads the keys links and user_agent into e, whose other keys have been read.
func (f yamlFile) linksOptions(e *entry, keys map[string]*yaml.Node) (err error) {
	n := keys["links"]
	if n == nil {
		if keys["user_agent"] != nil {
			return hint.Add(f.errorf(keys["user_agent"], "user_agent needs links"),
				"remove it; other entries pass on the client's own")
		}
		return nil
	}
	if e.api != nil {
		return hint.Add(f.errorf(n, "an entry cannot have both api and links"),
			"give each its own entry")
	}
	e.links = &linksRule{}
	if e.links.reach, err = scalar(f, n, "links", parseReach); err != nil {
		return err
	}
	if agent := keys["user_agent"]; agent != nil {
		if e.links.userAgent, err = scalar(f, agent, "user_agent", parseUserAgent); err != nil {
			return err
		}
	}
	if e.methods == nil {
		e.methods = []string{"GET", "HEAD"}
	}
	if slices.ContainsFunc(e.methods, func(m string) bool { return m != "GET" && m != "HEAD" }) {
		return hint.Add(f.errorf(keys["methods"], "links admits only GET and HEAD"),
			"give other methods their own entry, with paths")
	}
	f.judgesContent = true
	f.scope.maxReach = max(f.scope.maxReach, e.links.reach)
	return nil
}

func parseReach(text string) (int, error) {
	reach, err := strconv.Atoi(text)
	if err != nil || reach < 0 || reach > maxLinks {
		return 0, hint.Addf(fmt.Errorf("%q is not a number of links", text),
			"write 0 to %d; 1 is a start "+
				"page and what it links to", maxLinks)
	}
	return reach, nil
}

func parseUserAgent(text string) (string, error) {
	const maxBytes = 256
	notPlain := func(r rune) bool { return r < ' ' || r > '~' }
	if len(text) > maxBytes || text != strings.TrimSpace(text) || strings.ContainsFunc(text, notPlain) {
		return "", hint.Add(errors.New("user_agent is not one line of plain ASCII"),
			"use at most 256 characters")
	}
	return text, nil
}

// startItem reads a URL, or {backlog: FILE}.
func (f yamlFile) startItem(n *yaml.Node) error {
	if yamlnode.Resolve(n).Kind != yaml.MappingNode {
		url, err := scalar(f, n, "a start URL", parseStartURL)
		f.scope.starts = append(f.scope.starts, Start{URL: url})
		return err
	}
	keys, err := f.fields(n, "an item of start", "backlog")
	if err != nil {
		return err
	}
	if keys["backlog"] == nil {
		return hint.Add(f.errorf(n, "an item of start is empty"), "write a URL, or {backlog: FILE}")
	}
	_, err = scalar(f, keys["backlog"], "backlog", func(name string) (string, error) {
		return name, f.addBacklog(f.beside(name))
	})
	return err
}

func parseStartURL(text string) (string, error) {
	url, ok := weburl.Parse(text)
	if !ok {
		return "", hint.Add(errors.New("a start URL must be a whole https URL of at most 4 KiB, without a user"),
			"write it like https://example.com/news/")
	}
	target, err := ParseRequestTarget(string(url))
	if err == nil {
		err = checkForm(target)
	}
	if err != nil {
		return "", hint.Add(fmt.Errorf("this start URL is always refused, as %w", err), "remove it")
	}
	return string(url), nil
}

const maxBacklogMiB = 16

// addBacklog makes a start URL of each item that is not done.
func (l *loader) addBacklog(name string) error {
	starts, seen := l.backlogs[name]
	if !seen {
		var err error
		if starts, err = l.readBacklog(name); err != nil {
			return err
		}
		l.backlogs[name] = starts
		l.policy.backlogs = append(l.policy.backlogs, name)
	}
	l.scope.starts = append(l.scope.starts, starts...)
	return l.spend(len(starts))
}

// readBacklog ignores unknown keys, since the file belongs to another program.
func (l *loader) readBacklog(name string) ([]Start, error) {
	f, root, _, err := l.open(name, maxBacklogMiB)
	if err != nil {
		return nil, err
	}
	var find yamlnode.Finder
	list := find.Get(root, "backlog")
	if list == nil || list.Kind != yaml.SequenceNode && !yamlnode.IsNull(list) {
		return nil, hint.Add(f.errorf(list, "there is no list named backlog"),
			"an empty one is \"backlog: []\"")
	}
	var starts []Start
	for _, item := range list.Content {
		status := strings.TrimSpace(yamlnode.Text(find.Get(item, "status")))
		link := find.Get(item, "source_url")
		text := strings.TrimSpace(yamlnode.Text(link))
		if text == "" || strings.EqualFold(status, "done") {
			continue
		}
		if err := l.text.Spend(text); err != nil {
			return nil, f.errorf(link, "%w", err)
		}
		url, err := parseStartURL(text)
		if err != nil {
			f.warnf(link, "this source_url is skipped: %v", err)
			continue
		}
		starts = append(starts, Start{URL: url, FromBacklog: true})
	}
	return starts, nil
}

// addSourceStarts makes a start URL of each row.
func (l *loader) addSourceStarts(rows []sourceRow) {
	for _, row := range rows {
		url, ok := weburl.Parse(row.url)
		if !ok {
			l.warn("%s: this url is too long to be a start URL", row.place)
			continue
		}
		l.scope.starts = append(l.scope.starts, Start{URL: string(url), Source: row.id})
	}
}
