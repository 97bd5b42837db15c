package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"golang.org/x/net/publicsuffix"
	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/yamlnode"
)

func (l *loader) readPolicy(name string) error {
	f, root, second, err := l.open(name)
	switch {
	case err != nil:
		return err
	case second > 0:
		return fmt.Errorf("%s:%d: a second YAML document starts here\nhint: remove the --- line and merge the two", name, second)
	case root == nil:
		return f.errorf(nil, "the policy is empty\nhint: start with \"version: 1\" and an allow list")
	}
	top, err := f.fields(root, "the policy", "version", "mode", "allow", "deny", "tests")
	if err != nil {
		return err
	}
	if v := top["version"]; v == nil {
		f.warnf(root, "there is no version; reading it as \"version: 1\"")
	} else if yamlnode.Text(v) != "1" {
		return f.errorf(v, "version %q is not one that this program reads\nhint: write \"version: 1\", or upgrade fetchgate", yamlnode.Text(v))
	}
	if top["mode"] != nil {
		if l.policy.report, err = scalar(f, top["mode"], "mode", parseMode); err != nil {
			return err
		}
	}
	if err := f.allowList(&l.policy.allow, top["allow"]); err != nil {
		return err
	}
	if err := f.items(top["deny"], "deny", f.denyItem); err != nil {
		return err
	}
	return f.items(top["tests"], "tests", f.testItem)
}

func parseMode(s string) (report bool, err error) {
	if report = strings.EqualFold(s, "report"); !report && !strings.EqualFold(s, "enforce") {
		return false, fmt.Errorf("%q is not a mode\nhint: write enforce or report", s)
	}
	return report, nil
}

func (f file) allowList(list *hostIndex[*entry], n *yaml.Node) error {
	return f.items(n, "allow", func(item *yaml.Node) (err error) {
		keys := map[string]*yaml.Node{"host": item}
		if yamlnode.Resolve(item).Kind == yaml.MappingNode {
			if keys, err = f.fields(item, "an allow entry", "host", "sources", "ports", "addresses"); err != nil {
				return err
			}
		}
		host, sources := keys["host"], keys["sources"]
		if (host == nil) == (sources == nil) {
			return f.errorf(item, "an allow entry needs either host or sources\nhint: start each entry with its own \"- \"")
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
			if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(f.name), name)
			}
			return name, f.addSources(list, name, e)
		})
		return err
	})
}

func (f file) options(keys map[string]*yaml.Node) (e entry, err error) {
	if e.ports, err = scalars(f, keys["ports"], "ports", parseAllowedPort); err != nil {
		return e, err
	}
	if e.ports == nil {
		e.ports = defaultPorts
	}
	e.addresses, err = scalars(f, keys["addresses"], "addresses", parseOpenRange)
	return e, err
}

func parseAllowedPort(s string) (uint16, error) {
	port, err := parsePort(s)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not a port\nhint: %w", s, err)
	case port == httpPort:
		return 0, errors.New("port 80 is always refused as not_https\nhint: remove it")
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
		return p, fmt.Errorf("%s cannot be opened: metadata, link-local, unspecified and multicast addresses are always refused\nhint: remove it", s)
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
		return fmt.Errorf("%s is a %s address, and such a literal is always refused\nhint: allow a name, and give its range under addresses", text, class)
	}
	if p.wildcard && p.name != "" {
		// The made-up label also finds suffixes that are wildcards themselves, such as *.ck.
		suffix, icann := publicsuffix.PublicSuffix("any-name." + p.name)
		switch open := len(suffix) >= len(p.name); {
		case open && icann:
			return fmt.Errorf("%q covers a public suffix, where anyone can register a name\nhint: name the site, as in \"*.example.%s\"", text, p.name)
		case open && strings.Contains(suffix, "."):
			l.warn("%s: %q covers shared hosting, where anyone can get a name", e.rule, text)
		}
	}
	if p.wildcard && p.name == "" && len(e.addresses) > 0 {
		l.warn("%s: \"*\" with addresses lets anyone's name lead there", e.rule)
	}
	list.add(p, &e)
	return nil
}

func (f file) denyItem(n *yaml.Node) error {
	_, err := scalar(f, n, "a deny entry", func(s string) (string, error) { return s, f.addDeny(s, f.place(n)) })
	return err
}

func (l *loader) addDeny(text, rule string) error {
	if before, _, ok := strings.Cut(text, "/"); ok && !strings.Contains(text, "://") {
		if _, err := netip.ParseAddr(before); err == nil {
			r, err := parseRange(text)
			if err == nil {
				l.policy.denyRanges.add(r, rule)
			}
			return err
		}
	}
	p, err := parsePattern(text)
	switch {
	case err != nil:
		return err
	case p.addr.IsValid():
		dest := destination(p.addr)
		l.policy.denyRanges.add(netip.PrefixFrom(dest, dest.BitLen()), rule)
	default:
		l.policy.denyHosts.add(p, rule)
	}
	return nil
}
