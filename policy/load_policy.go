package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// readPolicy reads the top-level keys. A role inherits the limits, and a test may name a role,
// so their order here matters.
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
	l.policy.ruleFiles = append(l.policy.ruleFiles, name)
	top, err := f.fields(root, "the policy",
		"version", "mode", "allow", "deny", "limits", "secrets", "start", "roles", "tests")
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
		l.modePosition = f.position(top["mode"])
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
	report = strings.EqualFold(s, "report")
	if !report && !strings.EqualFold(s, "enforce") {
		return false, hint.Add(fmt.Errorf("%q is not a mode", s), "write enforce or report")
	}
	return report, nil
}

func (f yamlFile) denyItem(n *yaml.Node) error {
	text, err := f.scalarText(n, "a deny entry")
	if err != nil {
		return err
	}
	return f.wrap(n, f.addDeny(text, f.position(n)))
}

// addDeny takes a range, an address or a host pattern.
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

var (
	roleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	envName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (f yamlFile) roleMap(n *yaml.Node) error {
	if yamlnode.IsNull(n) || yamlnode.Resolve(n).Kind != yaml.ScalarNode && len(yamlnode.Resolve(n).Content) == 0 {
		return hint.Add(f.errorf(n, "roles is empty"),
			"define a role, or remove the key to let clients in without a login")
	}
	f.policy.roles = map[string]*role{}
	type tokenSource struct{ env, file string }
	owners := map[tokenSource]string{}
	return f.pairs(n, "roles", func(key, value *yaml.Node) error {
		name := yamlnode.Text(key)
		if !roleName.MatchString(name) {
			return hint.Add(f.errorf(key, "%q cannot name a role", name),
				"use up to 64 letters, digits, dots, - and _")
		}
		r, err := f.role(value)
		if err != nil {
			return err
		}
		token := tokenSource{r.tokenEnv, r.tokenFile}
		if other, shared := owners[token]; shared && token != (tokenSource{}) {
			f.warnf(key, "%s and %s share a token, so each can log in as the other", other, name)
		}
		f.policy.roles[name] = r
		owners[token] = name
		return nil
	})
}

func (f yamlFile) role(n *yaml.Node) (r *role, err error) {
	var keys map[string]*yaml.Node
	if !yamlnode.IsNull(n) {
		keys, err = f.fields(n, "a role", "token_env", "token_file", "limits", "allow", "secrets", "start")
		if err != nil {
			return nil, err
		}
	}
	r = &role{}
	if r.tokenEnv, err = optional(f, keys["token_env"], "token_env", parseEnvName, ""); err != nil {
		return nil, err
	}
	if n := keys["token_file"]; n != nil {
		if r.tokenEnv != "" {
			return nil, hint.Add(f.errorf(n, "a role has both token_env and token_file"), "keep one")
		}
		name, err := f.scalarText(n, "token_file")
		if err != nil {
			return nil, err
		}
		r.tokenFile = f.resolvePath(name)
	}
	if r.secrets.list, err = f.secretMap(keys["secrets"]); err != nil {
		return nil, err
	}
	if r.limits, err = f.limits(keys["limits"], f.policy.limits); err != nil {
		return nil, err
	}
	f.scope = &r.links
	defer func() { f.scope = &f.policy.links }()
	if err := f.items(keys["start"], "start", f.startItem); err != nil {
		return nil, err
	}
	return r, f.allowList(&r.allow, keys["allow"])
}

// parseEnvName does not quote its input, which may be the password itself.
func parseEnvName(s string) (string, error) {
	if !envName.MatchString(s) {
		return "", hint.Add(errors.New("token_env is not the name of a variable"),
			"write the name alone, without $, and never the password")
	}
	return s, nil
}

// limits returns l with the values that n replaces.
func (f yamlFile) limits(n *yaml.Node, l Limits) (Limits, error) {
	if n == nil {
		return l, nil
	}
	keys, err := f.fields(n, "limits", "rate", "connections", "upload", "fetches")
	if err != nil {
		return l, err
	}
	if l.Rate, err = optional(f, keys["rate"], "rate", parseRate, l.Rate); err != nil {
		return l, err
	}
	l.Connections, err = optional(f, keys["connections"], "connections", parseConnections, l.Connections)
	if err != nil {
		return l, err
	}
	if l.Upload, err = optional(f, keys["upload"], "upload", parseSize, l.Upload); err != nil {
		return l, err
	}
	l.Fetches, err = optional(f, keys["fetches"], "fetches", parseRate, l.Fetches)
	return l, err
}

// Nine digits keep every product within an int64.
var amount = regexp.MustCompile(`^([1-9][0-9]{0,8}) *(/? *[a-z]*)$`)

// splitAmount returns a number above zero and its unit, or 0.
func splitAmount(s string) (n int, unit string) {
	m := amount.FindStringSubmatch(strings.ToLower(s))
	if m == nil {
		return 0, ""
	}
	n, _ = strconv.Atoi(m[1]) // the pattern has checked it
	return n, strings.ReplaceAll(m[2], " ", "")
}

func parseRate(s string) (Rate, error) {
	n, unit := splitAmount(s)
	per := map[string]time.Duration{"/s": time.Second, "/m": time.Minute, "/h": time.Hour}[unit]
	if per == 0 {
		return Rate{}, hint.Add(fmt.Errorf("%q is not a rate", s),
			"write a count above zero per s, m or h, like 600/m")
	}
	return Rate{n, per}, nil
}

func parseConnections(s string) (int, error) {
	n, unit := splitAmount(s)
	if n == 0 || unit != "" {
		return 0, hint.Add(fmt.Errorf("%q is not a number of connections", s),
			"write a whole number above zero, or remove the key for no limit")
	}
	return n, nil
}

var sizeUnits = map[string]int64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func parseSize(s string) (int64, error) {
	n, unit := splitAmount(s)
	size := int64(n) * sizeUnits[unit]
	if size == 0 {
		return 0, hint.Add(fmt.Errorf("%q is not a size", s),
			"write a whole number above zero with B, KiB, MiB, GiB, KB, MB or GB, like 8MiB")
	}
	return size, nil
}

func (f yamlFile) testItem(n *yaml.Node) error {
	keys, err := f.fields(n, "a test", "url", "want", "resolves", "role", "method")
	if err != nil {
		return err
	}
	if keys["url"] == nil || keys["want"] == nil {
		return hint.Add(f.errorf(n, "a test needs url and want"),
			"write {url: \"https://example.com/\", want: allow}")
	}
	t := test{position: f.position(n)}
	if t.url, err = f.scalarText(keys["url"], "url"); err != nil {
		return err
	}
	if t.want, err = scalar(f, keys["want"], "want", parseWant); err != nil {
		return err
	}
	if t.resolves, err = scalars(f, keys["resolves"], "resolves", parseAnswer); err != nil {
		return err
	}
	if t.method, err = optional(f, keys["method"], "method", parseMethod, "GET"); err != nil {
		return err
	}
	if n := keys["role"]; n != nil {
		// Otherwise a typo would make any "want: deny" pass.
		t.role = yamlnode.Text(n)
		if f.policy.roles[t.role] == nil {
			return hint.Addf(f.errorf(n, "there is no role %q", t.role),
				"the roles are %v", f.policy.Roles())
		}
	}
	f.policy.tests = append(f.policy.tests, t)
	return nil
}

func parseAnswer(s string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(s)
	if err != nil {
		return addr, fmt.Errorf("%q is not an IP address", s)
	}
	return addr, nil
}

// testableReasons are those that a verdict can have without a connection or a body.
var testableReasons = []Reason{
	InvalidTarget, Metadata, LinkLocal, Loopback, Private, Reserved, NotHTTPS, Denylisted,
	NotAllowlisted, PortNotAllowed, MethodNotAllowed, PathNotAllowed, OperationNotAllowed,
}

func parseWant(s string) (Outcome, error) {
	wants := []Outcome{{Decision: Allowed}, {Decision: Denied}}
	for _, reason := range testableReasons {
		wants = append(wants, Outcome{Decision: Denied, Reason: reason})
	}
	for _, want := range wants {
		if want.String() == strings.ToLower(s) {
			return want, nil
		}
	}
	return Outcome{}, hint.Addf(fmt.Errorf("a test cannot want %q", s), "choose from %v", wants)
}
