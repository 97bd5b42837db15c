package policy

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// startItem reads a URL, or {backlog: FILE}.
func (f *yamlFile) startItem(n *yaml.Node) {
	if yamlnode.Resolve(n).Kind != yaml.MappingNode {
		f.role.starts = append(f.role.starts, Start{URL: scalar(f, n, "a start URL", parseStartURL)})
		return
	}
	backlog := f.fields(n, "an item of start", "backlog")["backlog"]
	if backlog == nil {
		f.reject(n, "an item of start is empty", "write a URL, or {backlog: FILE}")
	}
	if name := f.scalarText(backlog, "backlog"); name != "" {
		f.check(backlog, f.addBacklog(f.resolvePath(name)))
	}
}

func parseStartURL(text string) (string, error) {
	url, ok := weburl.Parse(text)
	if !ok {
		return "", hint.New("a start URL must be a whole https URL of at most 4 KiB, without a user",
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
	}
	l.role.starts = append(l.role.starts, starts...)
	return l.spend(len(starts))
}

// readBacklog ignores unknown keys, since the file belongs to another program.
func (l *loader) readBacklog(name string) ([]Start, error) {
	f := l.open(name, maxBacklogMiB)
	list, ok := f.foreignList("backlog", `an empty one is "backlog: []"`)
	if !ok {
		return nil, f.err
	}
	var starts []Start
	for _, item := range list.Content {
		status := strings.TrimSpace(yamlnode.Text(f.Get(item, "status")))
		link := f.Get(item, "source_url")
		text := strings.TrimSpace(yamlnode.Text(link))
		if text == "" || strings.EqualFold(status, "done") {
			continue
		}
		if !f.check(link, l.text.Spend(text)) {
			return nil, f.err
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
			l.warn("%s: this url is too long to be a start URL", row.position)
			continue
		}
		l.role.starts = append(l.role.starts, Start{URL: string(url), Source: row.id})
	}
}
