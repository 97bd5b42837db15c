package policy

import (
	"cmp"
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
	f := l.open(name, maxFileMiB)
	if f.secondDocument > 0 {
		return hint.Add(fmt.Errorf("%s:%d: a second YAML document starts here", name, f.secondDocument),
			"remove the --- line and merge the two")
	}
	if f.root == nil {
		f.reject(nil, "the policy is empty", `start with "version: 1" and an allow list`)
	}
	p := l.policy
	p.hasFile = true
	p.ruleFiles = append(p.ruleFiles, name)
	keys := f.fields(f.root, "the policy",
		"version", "mode", "allow", "deny", "limits", "secrets", "start", "roles", "tests")
	if n := keys["version"]; n == nil {
		f.warnf(f.root, `there is no version; reading it as "version: 1"`)
	} else if version := yamlnode.Text(n); version != "1" {
		f.reject(n, fmt.Sprintf("version %q is not one that this program reads", version),
			`write "version: 1", or upgrade fetchgate`)
	}
	l.modePosition = f.position(keys["mode"])
	p.report = scalar(f, keys["mode"], "mode", parseMode)
	for item := range f.items(keys["allow"], "allow") {
		f.allowItem(item)
	}
	for item := range f.items(keys["deny"], "deny") {
		if text := f.scalarText(item, "a deny entry"); text != "" {
			f.check(item, f.addDeny(text, f.position(item)))
		}
	}
	p.top.limits = f.limits(keys["limits"])
	p.top.secrets.list = f.secretMap(keys["secrets"])
	for item := range f.items(keys["start"], "start") {
		f.startItem(item)
	}
	if keys["roles"] != nil {
		f.roleMap(keys["roles"])
	}
	for item := range f.items(keys["tests"], "tests") {
		f.testItem(item)
	}
	return f.err
}

func parseMode(s string) (report bool, err error) {
	report = strings.EqualFold(s, "report")
	if !report && !strings.EqualFold(s, "enforce") {
		return false, hint.Add(fmt.Errorf("%q is not a mode", s), "write enforce or report")
	}
	return report, nil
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
	l.firstDeniedRange = cmp.Or(l.firstDeniedRange, rule)
	l.policy.denyRanges.add(r, rule)
}

var (
	roleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	envName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (f *yamlFile) roleMap(n *yaml.Node) {
	if m := yamlnode.Resolve(n); yamlnode.IsNull(m) || m.Kind != yaml.ScalarNode && len(m.Content) == 0 {
		f.reject(n, "roles is empty", "define a role, or remove the key to let clients in without a login")
	}
	f.policy.roles = map[string]*role{}
	type tokenSource struct{ env, file string }
	owners := map[tokenSource]string{}
	for key, value := range f.pairs(n, "roles") {
		name := yamlnode.Text(key)
		if !roleName.MatchString(name) {
			f.reject(key, fmt.Sprintf("%q cannot name a role", name), "use up to 64 letters, digits, dots, - and _")
		}
		r := f.readRole(value)
		token := tokenSource{r.tokenEnv, r.tokenFile}
		if other, shared := owners[token]; shared && token != (tokenSource{}) {
			err := fmt.Errorf("%s: %w", f.position(key), SharedTokenError(other, name))
			f.policy.sharedToken = cmp.Or(f.policy.sharedToken, err)
		}
		f.policy.roles[name] = r
		owners[token] = name
	}
}

func (f *yamlFile) readRole(n *yaml.Node) *role {
	var keys map[string]*yaml.Node
	if !yamlnode.IsNull(n) {
		keys = f.fields(n, "a role", "token_env", "token_file", "limits", "allow", "secrets", "start")
	}
	r := &role{maxReach: f.policy.top.maxReach}
	r.tokenEnv = scalar(f, keys["token_env"], "token_env", parseEnvName)
	if n := keys["token_file"]; n != nil {
		if r.tokenEnv != "" {
			f.reject(n, "a role has both token_env and token_file", "keep one")
		}
		r.tokenFile = f.resolvePath(f.scalarText(n, "token_file"))
	}
	r.secrets.list = f.secretMap(keys["secrets"])
	r.limits = f.limits(keys["limits"])
	f.role = r
	for item := range f.items(keys["start"], "start") {
		f.startItem(item)
	}
	for item := range f.items(keys["allow"], "allow") {
		f.allowItem(item)
	}
	f.role = &f.policy.top
	return r
}

// parseEnvName does not quote its input, which may be the password itself.
func parseEnvName(s string) (string, error) {
	if !envName.MatchString(s) {
		return "", hint.New("token_env is not the name of a variable",
			"write the name alone, without $, and never the password")
	}
	return s, nil
}

// limits returns the top-level limits, with the values that n replaces.
func (f *yamlFile) limits(n *yaml.Node) Limits {
	keys := f.fields(n, "limits", "rate", "connections", "upload", "fetches")
	top := f.policy.top.limits
	return Limits{
		Rate:        cmp.Or(scalar(f, keys["rate"], "rate", parseRate), top.Rate),
		Connections: cmp.Or(scalar(f, keys["connections"], "connections", parseConnections), top.Connections),
		Upload:      cmp.Or(scalar(f, keys["upload"], "upload", parseSize), top.Upload),
		Fetches:     cmp.Or(scalar(f, keys["fetches"], "fetches", parseRate), top.Fetches),
	}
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

func (f *yamlFile) testItem(n *yaml.Node) {
	keys := f.fields(n, "a test", "url", "want", "resolves", "role", "method")
	if keys["url"] == nil || keys["want"] == nil {
		f.reject(n, "a test needs url and want", `write {url: "https://example.com/", want: allow}`)
	}
	t := test{
		position: f.position(n),
		url:      f.scalarText(keys["url"], "url"),
		want:     scalar(f, keys["want"], "want", parseWant),
		resolves: scalars(f, keys["resolves"], "resolves", parseAnswer),
		method:   cmp.Or(scalar(f, keys["method"], "method", parseMethod), "GET"),
		role:     yamlnode.Text(keys["role"]),
	}
	// Otherwise a typo would make any "want: deny" pass.
	if keys["role"] != nil && f.policy.roles[t.role] == nil {
		f.reject(keys["role"], fmt.Sprintf("there is no role %q", t.role),
			fmt.Sprintf("the roles are %v", f.policy.Roles()))
	}
	f.policy.tests = append(f.policy.tests, t)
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
