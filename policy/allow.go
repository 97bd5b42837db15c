package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/publicsuffix"
	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

func (f yamlFile) allowList(list *hostIndex[*entry], n *yaml.Node) error {
	return f.items(n, "allow", func(item *yaml.Node) (err error) {
		keys := map[string]*yaml.Node{"host": item}
		if yamlnode.Resolve(item).Kind == yaml.MappingNode {
			if keys, err = f.fields(item, "an allow entry", "host", "sources", "ports", "addresses", "methods", "paths", "inspect", "api", "permit", "links", "user_agent"); err != nil {
				return err
			}
		}
		host, sources := keys["host"], keys["sources"]
		if (host == nil) == (sources == nil) {
			return hint.Add(f.errorf(item, "an allow entry needs either host or sources"),
				"start each entry with its own \"- \"")
		}
		e, err := f.options(keys)
		if err != nil {
			return err
		}
		e.rule = f.place(item)
		if host != nil {
			_, err = scalar(f, host, "a host", func(s string) (string, error) { return s, f.addHost(list, s, e) })
			return err
		}
		_, err = scalar(f, sources, "sources", func(name string) (string, error) {
			return name, f.addSources(list, f.beside(name), e)
		})
		return err
	})
}

func (f yamlFile) options(keys map[string]*yaml.Node) (e entry, err error) {
	if e.ports, err = scalars(f, keys["ports"], "ports", parseAllowedPort); err != nil {
		return e, err
	}
	if e.ports == nil {
		e.ports = defaultPorts
	}
	if e.addresses, err = scalars(f, keys["addresses"], "addresses", parseOpenRange); err != nil {
		return e, err
	}
	if e.methods, err = scalars(f, keys["methods"], "methods", parseMethod); err != nil {
		return e, err
	}
	if e.paths, err = scalars(f, keys["paths"], "paths", parsePathPattern); err != nil {
		return e, err
	}
	if err := f.apiOptions(&e, keys); err != nil {
		return e, err
	}
	if err := f.linksOptions(&e, keys); err != nil {
		return e, err
	}
	if n := keys["inspect"]; n != nil {
		var ok bool
		if e.inspect, ok = yamlnode.Bool(n); !ok {
			return e, f.errorf(n, "inspect must be true or false, without quotes")
		}
		if !e.inspect && e.readsRequests() {
			return e, hint.Add(f.errorf(n, "this entry's rules cannot be enforced without inspection"),
				"remove \"inspect: false\"")
		}
	}
	return e, nil
}

func parseAllowedPort(s string) (uint16, error) {
	port, err := parsePort(s)
	switch {
	case err != nil:
		return 0, hint.Add(fmt.Errorf("%q is not a port", s), err.Error())
	case port == httpPort:
		return 0, hint.Add(errors.New("port 80 is always refused as not_https"), "remove it")
	}
	return port, nil
}

// parseOpenRange rejects a range that could open nothing. A wider one loads,
// and Pin still refuses those addresses within it.
func parseOpenRange(s string) (netip.Prefix, error) {
	p, err := parseRange(s)
	if err != nil {
		return p, err
	}
	closed := p.IsSingleIP() && !openable(p.Addr())
	for _, never := range neverOpen {
		closed = closed || never.Bits() <= p.Bits() && never.Contains(p.Addr())
	}
	if closed {
		return p, hint.Add(fmt.Errorf("%s cannot be opened: metadata, link-local, unspecified and multicast addresses are always refused", s),
			"remove it")
	}
	return p, nil
}

var neverOpen = mustRanges("169.254.0.0/16", "fe80::/10", "224.0.0.0/4", "ff00::/8")

func (l *loader) addHost(list *hostIndex[*entry], text string, e entry) error {
	p, err := parsePattern(text)
	if err != nil {
		return err
	}
	if class := classify(p.addr); p.addr.IsValid() && class != "" {
		return hint.Add(fmt.Errorf("%s is a %s address, and such a literal is always refused", text, class),
			"allow a name, and give its range under addresses")
	}
	if p.wildcard && p.name != "" {
		// The made-up label also finds suffixes that are wildcards themselves, such as *.ck.
		suffix, icann := publicsuffix.PublicSuffix("any-name." + p.name)
		switch open := len(suffix) >= len(p.name); {
		case open && icann:
			return hint.Addf(fmt.Errorf("%q covers a public suffix, where anyone can register a name", text),
				"name the site, as in \"*.example.%s\"", p.name)
		case open && strings.Contains(suffix, "."):
			l.warn("%s: %q covers shared hosting, where anyone can get a name", e.rule, text)
		}
	}
	if p.wildcard && p.name == "" && len(e.addresses) > 0 {
		l.warn("%s: \"*\" with addresses lets anyone's name lead there", e.rule)
	}
	if p.wildcard && e.links != nil && e.links.reach > 1 {
		l.warn("%s: with links above 1 on %q, an attacker's own pages can offer the agent links that spell out data", e.rule, text)
	}
	if l.readingFlags {
		if err := l.checkReplacesNothing(p); err != nil {
			return err
		}
	}
	list.add(p, &e)
	return nil
}
