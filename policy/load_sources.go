package policy

import (
	"cmp"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// addSources adds an entry like e for each host in a sources file.
func (l *loader) addSources(name string, e entry) error {
	hosts, seen := l.sources[name]
	if !seen {
		var err error
		if hosts, err = l.readSources(name); err != nil {
			return err
		}
		l.sources[name] = hosts
	}
	for _, rows := range hosts {
		if err := l.spend(len(rows)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		host := e
		host.rows = rows
		host.rule = cmp.Or(e.rule, rows[0].position)
		for _, row := range rows {
			if port := row.target.port; port != httpsPort && !e.admitsPort(port) {
				l.warn("%s: a source's url allows its host, not port %d; list that under the entry's ports",
					row.position, port)
			}
		}
		exact := pattern{name: rows[0].target.host, addr: rows[0].target.addr}
		if err := l.addEntry(exact, host); err != nil {
			return fmt.Errorf("--sources: %s: %w", rows[0].position, err)
		}
		if e.links != nil {
			l.addSourceStarts(rows)
		}
	}
	return nil
}

// readSources returns the enabled rows, grouped by host. The file belongs to
// another program, so it is read as Ruby reads it and unknown keys are ignored.
func (l *loader) readSources(name string) ([][]sourceRow, error) {
	f := l.open(name, maxFileMiB)
	l.policy.ruleFiles = append(l.policy.ruleFiles, name)
	if f.secondDocument > 0 {
		l.warn("%s:%d: only the first YAML document is read", name, f.secondDocument)
	}
	list, ok := f.foreignList("sources",
		`each source is an item such as {id: name, url: "https://host/"} under a top-level sources key`)
	if !ok {
		return nil, f.err
	}
	fallback := f.trust(f.Get(f.Get(f.root, "defaults"), "trust"), Reputable)

	var hosts [][]sourceRow
	indexOf := map[string]int{}
	for _, n := range list.Content {
		for _, key := range []string{"id", "url", "enabled", "trust"} {
			if !f.check(n, l.text.Spend(yamlnode.Text(f.Get(n, key)))) {
				return nil, f.err
			}
		}
		row, ok := f.sourceRow(n, fallback)
		if !ok {
			continue
		}
		i, seen := indexOf[row.target.host]
		if !seen {
			i = len(hosts)
			indexOf[row.target.host] = i
			hosts = append(hosts, nil)
		}
		hosts[i] = append(hosts[i], row)
	}
	if len(hosts) == 0 {
		f.warnf(list, "no source is enabled")
	}
	return hosts, nil
}

func (f *yamlFile) sourceRow(n *yaml.Node, fallback Trust) (sourceRow, bool) {
	id := yamlnode.Text(f.Get(n, "id"))
	if flag := f.Get(n, "enabled"); flag != nil {
		enabled, ok := yamlnode.Bool(flag)
		if !ok {
			f.warnf(flag, "source %q is skipped: enabled must be true or false, without quotes", id)
		}
		if !enabled {
			return sourceRow{}, false
		}
	}
	link := f.Get(n, "url")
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
		position: f.position(n), id: id, url: text, target: t, prefix: segments(t.path),
		trust: f.trust(f.Get(n, "trust"), fallback),
	}, true
}

// trust reads an unknown level as the lowest, so that a typo cannot promote a source.
func (f *yamlFile) trust(n *yaml.Node, fallback Trust) Trust {
	if yamlnode.IsNull(n) {
		return fallback
	}
	t := Trust(strings.ToLower(strings.TrimSpace(yamlnode.Text(n))))
	if t.rank() < 0 {
		f.warnf(n, "trust %q is not primary, reputable, community or rumor; using %s",
			yamlnode.Text(n), Rumor)
		return Rumor
	}
	return t
}
