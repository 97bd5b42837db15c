package policy

import (
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

const (
	defaultSecretUser = "x-access-token"
	maxSecrets        = 100 // in one list
)

// No message in this file quotes what was typed, since that may be the value itself.

func (f yamlFile) secretMap(n *yaml.Node) ([]Secret, error) {
	if n == nil {
		return nil, nil
	}
	mapping := yamlnode.Resolve(n)
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) == 0 {
		return nil, hint.Add(f.errorf(n, "secrets must map names to hosts"),
			"write lines such as \"GH_TOKEN: api.github.com\", and never a value")
	}
	if len(mapping.Content) > 2*maxSecrets {
		return nil, hint.Add(f.errorf(n, "there are more than %d secrets", maxSecrets),
			"give each role its own")
	}
	var secrets []Secret
	for pair := range slices.Chunk(mapping.Content, 2) {
		s, err := f.secret(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		if i := indexOfSecret(secrets, s.Name); i >= 0 {
			return nil, hint.Add(f.errorf(pair[0], "this secret has the same name as the one at %s", secrets[i].Position),
				"merge the two, with a list of hosts")
		}
		secrets = append(secrets, s)
	}
	return secrets, nil
}

func indexOfSecret(secrets []Secret, name string) int {
	return slices.IndexFunc(secrets, func(s Secret) bool { return s.Name == name })
}

func (f yamlFile) secret(key, value *yaml.Node) (Secret, error) {
	s := Secret{Name: yamlnode.Text(key), User: defaultSecretUser, Position: f.position(key)}
	if !envName.MatchString(s.Name) {
		return Secret{}, f.wrap(key, errSecretName)
	}
	hosts := value
	if yamlnode.Resolve(value).Kind == yaml.MappingNode {
		var err error
		if hosts, err = f.secretOptions(&s, yamlnode.Resolve(value)); err != nil {
			return Secret{}, err
		}
	}
	if yamlnode.IsNull(hosts) {
		return Secret{}, f.wrap(key, errNoSecretHosts)
	}

	items := []*yaml.Node{hosts}
	if list := yamlnode.Resolve(hosts); list.Kind == yaml.SequenceNode {
		items = list.Content
	}
	if len(items) == 0 {
		return Secret{}, f.wrap(hosts, errNoSecretHosts)
	}
	if err := f.spend(len(items)); err != nil {
		return Secret{}, f.wrap(hosts, err)
	}
	for _, item := range items {
		host, err := parseSecretHost(yamlnode.Text(item))
		if err != nil {
			return Secret{}, f.wrap(item, err)
		}
		s.Hosts = append(s.Hosts, host)
	}
	return s, nil
}

// secretOptions reads a secret's mapping into s, and returns the node of its hosts.
func (f yamlFile) secretOptions(s *Secret, mapping *yaml.Node) (hosts *yaml.Node, err error) {
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := strings.ToLower(yamlnode.Text(pair[0]))
		text := yamlnode.Text(pair[1])
		switch key {
		case "hosts":
			hosts = pair[1]
		case "file":
			s.File, err = f.secretFile(text)
		case "header":
			s.Header, err = parseSecretHeader(text)
		case "user":
			s.User, err = parseSecretUser(text)
		default:
			err = hint.Add(errors.New("a secret has an unknown key"),
				"the keys are hosts, file, header and user; the value never goes in the policy")
		}
		if err == nil && seen[key] {
			err = hint.Add(fmt.Errorf("a secret has %s twice", key), "merge the two")
		}
		if err != nil {
			return nil, f.wrap(pair[0], err)
		}
		seen[key] = true
	}
	return hosts, nil
}

var (
	errSecretName = hint.Add(errors.New("a secret's name is not the name of a variable"),
		"write the name alone, such as GH_TOKEN, without $ and never the value")
	errNoSecretHosts = hint.Add(errors.New("a secret has no hosts"),
		"name where it may be sent, such as api.github.com")
)

func parseSecretHost(text string) (string, error) {
	p, err := parsePattern(text)
	if err != nil || p.wildcard || p.addr.IsValid() {
		return "", hint.Add(errors.New("a secret's host is not an exact name"),
			"write one like api.github.com, with no wildcard, port or path, and never the value")
	}
	return p.name, nil
}

func (f yamlFile) secretFile(name string) (string, error) {
	if name == "" {
		return "", hint.Add(errors.New("a secret's file must be a path"),
			"remove the key to use the variable")
	}
	return f.resolvePath(name), nil
}

var (
	headerName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

	// reservedHeaders are removed or written by the proxy.
	reservedHeaders = []string{
		"Accept-Encoding", "Connection", "Content-Length", "Cookie", "Expect", "Host", "Keep-Alive",
		"Proxy-Authorization", "Proxy-Connection", "Range", "Te", "Trailer", "Transfer-Encoding",
		"Upgrade",
	}
)

func parseSecretHeader(name string) (string, error) {
	canonical := textproto.CanonicalMIMEHeaderKey(name)
	if !headerName.MatchString(name) || slices.Contains(reservedHeaders, canonical) {
		return "", hint.Add(errors.New("a secret's header is not one that can carry it"),
			"write only the name, such as X-Vault-Token; Cookie and connection headers cannot be used")
	}
	return canonical, nil
}

func parseSecretUser(name string) (string, error) {
	const maxUserBytes = 256
	isBanned := func(r rune) bool { return r == ':' || unicode.Is(unicode.C, r) }
	if name == "" || len(name) > maxUserBytes || strings.ContainsFunc(name, isBanned) {
		return "", hint.Add(errors.New("a secret's user is not a name for a Basic login"),
			"write the name alone, without a colon or a password")
	}
	return name, nil
}

// addFlagSecret reads NAME@HOST[,HOST]. The hosts join those of a secret of that name.
func (l *loader) addFlagSecret(text string) error {
	name, hosts, found := strings.Cut(text, "@")
	if !found {
		return hint.Add(errors.New("there is no @"),
			"write it like GH_TOKEN@api.github.com, and never the value")
	}
	if !envName.MatchString(name) {
		return errSecretName
	}
	s := Secret{Name: name, User: defaultSecretUser, Position: "--secret"}
	if earlier := len(l.flagSecrets); earlier > 0 {
		s.Position = fmt.Sprintf("--secret number %d", earlier+1)
	}
	for item := range strings.SplitSeq(hosts, ",") {
		host, err := parseSecretHost(strings.TrimSpace(item))
		if err != nil {
			return err
		}
		s.Hosts = append(s.Hosts, host)
	}
	fmt.Fprintln(l.digest, "--secret", text)
	l.flagSecrets = append(l.flagSecrets, s)
	return nil
}

// finishSecrets checks that each secret's hosts are allowed, and gives each role
// its whole set. It must run once every entry has been added.
func (l *loader) finishSecrets() error {
	p := l.policy
	for _, s := range slices.Concat(p.secrets.list, l.flagSecrets) {
		if err := l.checkAllowed(s, p.Roles()); err != nil {
			return err
		}
	}
	shared := p.secrets.list
	p.secrets = newSecretSet(shared, l.flagSecrets)
	p.secretHosts = maps.Clone(p.secrets.hosts)
	for _, name := range p.Roles() {
		r := p.roles[name]
		if r.secrets.list == nil {
			continue
		}
		list := slices.Clone(r.secrets.list)
		for _, s := range list {
			if err := l.checkAllowed(s, []string{name}); err != nil {
				return err
			}
		}
		for _, s := range shared {
			if indexOfSecret(list, s.Name) < 0 {
				list = append(list, s)
			}
		}
		r.secrets = newSecretSet(list, l.flagSecrets)
		maps.Copy(p.secretHosts, r.secrets.hosts)
		if err := l.spend(len(list) + len(r.secrets.hosts)); err != nil {
			return fmt.Errorf("%s: %w", list[0].Position, err)
		}
	}
	return nil
}

func newSecretSet(list, fromFlags []Secret) secretSet {
	set := secretSet{list: slices.Clone(list), hosts: map[string]bool{}}
	for _, s := range fromFlags {
		if i := indexOfSecret(set.list, s.Name); i >= 0 {
			set.list[i].Hosts = slices.Concat(set.list[i].Hosts, s.Hosts)
		} else {
			set.list = append(set.list, s)
		}
	}
	for _, s := range set.list {
		for _, host := range s.Hosts {
			set.hosts[host] = true
		}
	}
	return set
}

// checkAllowed requires an entry for each host of s, at the top level or in one of roles.
func (l *loader) checkAllowed(s Secret, roles []string) error {
	if err := l.spend(len(s.Hosts) * len(roles)); err != nil {
		return fmt.Errorf("%s: %w", s.Position, err)
	}
	for i, host := range s.Hosts {
		allows := func(role string) bool { return l.policy.allowsSecretHost(role, host) }
		if !allows("") && !slices.ContainsFunc(roles, allows) {
			return hint.Add(fmt.Errorf("%s: no entry allows host %d of this secret", s.Position, i+1),
				"a secret opens nothing, so allow the host too; never write the value here")
		}
	}
	return nil
}

var topLevelDomain = regexp.MustCompile(`\.([a-z]+|xn--[a-z0-9-]+)$`)

// allowsSecretHost lets "*" count only for a name that ends like a domain. Otherwise a
// value that was written in a host's place would load, and be shown as a host.
func (p *Policy) allowsSecretHost(role, host string) bool {
	target := Target{host: host}
	_, specificity := p.allow.match(target)
	if r := p.roles[role]; r != nil {
		_, own := r.allow.match(target)
		specificity = max(specificity, own)
	}
	return specificity > 0 || specificity == 0 && topLevelDomain.MatchString(host)
}
