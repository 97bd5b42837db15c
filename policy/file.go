package policy

import (
	"fmt"
	"net/netip"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

func (l *loader) readPolicy(name string) error {
	f, root, second, err := l.open(name, maxFileMiB)
	switch {
	case err != nil:
		return err
	case second > 0:
		return hint.Add(fmt.Errorf("%s:%d: a second YAML document starts here", name, second),
			"remove the --- line and merge the two")
	case root == nil:
		return hint.Add(f.errorf(nil, "the policy is empty"),
			"start with \"version: 1\" and an allow list")
	}
	top, err := f.fields(root, "the policy", "version", "mode", "allow", "deny", "limits", "secrets", "start", "roles", "tests")
	if err != nil {
		return err
	}
	if v := top["version"]; v == nil {
		f.warnf(root, "there is no version; reading it as \"version: 1\"")
	} else if yamlnode.Text(v) != "1" {
		return hint.Add(f.errorf(v, "version %q is not one that this program reads", yamlnode.Text(v)),
			"write \"version: 1\", or upgrade fetchgate")
	}
	if top["mode"] != nil {
		l.modePlace = f.place(top["mode"])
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
	if l.policy.limits, err = f.limits(top["limits"], Limits{}); err != nil {
		return err
	}
	if l.policy.secrets.list, err = f.secretMap(top["secrets"]); err != nil {
		return err
	}
	if err := f.items(top["start"], "start", f.startItem); err != nil {
		return err
	}
	if top["roles"] != nil {
		if err := f.roleMap(top["roles"]); err != nil {
			return err
		}
	}
	return f.items(top["tests"], "tests", f.testItem)
}

func parseMode(s string) (report bool, err error) {
	if report = strings.EqualFold(s, "report"); !report && !strings.EqualFold(s, "enforce") {
		return false, hint.Add(fmt.Errorf("%q is not a mode", s), "write enforce or report")
	}
	return report, nil
}

func (f yamlFile) denyItem(n *yaml.Node) error {
	_, err := scalar(f, n, "a deny entry", func(s string) (string, error) { return s, f.addDeny(s, f.place(n)) })
	return err
}

func (l *loader) addDeny(text, rule string) error {
	if before, _, ok := strings.Cut(text, "/"); ok && !strings.Contains(text, "://") {
		if _, err := netip.ParseAddr(before); err == nil {
			r, err := parseRange(text)
			if err == nil {
				l.denyRange(r, rule)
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
		l.denyRange(netip.PrefixFrom(dest, dest.BitLen()), rule)
	default:
		l.policy.denyHosts.add(p, rule)
	}
	return nil
}

func (l *loader) denyRange(r netip.Prefix, rule string) {
	if l.firstDeniedRange == "" {
		l.firstDeniedRange = rule
	}
	l.policy.denyRanges.add(r, rule)
}
