package policy

import (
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

func (f *yamlFile) secretMap(n *yaml.Node) (secrets []Secret) {
	if n == nil {
		return nil
	}
	mapping := yamlnode.Resolve(n)
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) == 0 {
		f.reject(n, "secrets must map names to hosts",
			`write lines such as "GH_TOKEN: api.github.com", and never a value`)
	}
	if len(mapping.Content) > 2*maxSecrets {
		f.reject(n, fmt.Sprintf("there are more than %d secrets", maxSecrets), "give each role its own")
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if f.err != nil {
			break
		}
		s := f.secret(pair[0], pair[1])
		if i := indexOfSecret(secrets, s.Name); i >= 0 {
			f.reject(pair[0], "this secret has the same name as the one at "+secrets[i].Position,
				"merge the two, with a list of hosts")
		}
		secrets = append(secrets, s)
	}
	return secrets
}

func indexOfSecret(secrets []Secret, name string) int {
	return slices.IndexFunc(secrets, func(s Secret) bool { return s.Name == name })
}

func (f *yamlFile) secret(key, value *yaml.Node) Secret {
	s := Secret{Name: yamlnode.Text(key), User: defaultSecretUser, Position: f.position(key)}
	if !envName.MatchString(s.Name) {
		f.check(key, errSecretName)
	}
	hosts := value
	if options := yamlnode.Resolve(value); options.Kind == yaml.MappingNode {
		hosts = f.secretOptions(&s, options)
	}
	items := []*yaml.Node{hosts}
	if yamlnode.IsNull(hosts) {
		f.check(key, errNoSecretHosts)
	} else if list := yamlnode.Resolve(hosts); list.Kind == yaml.SequenceNode {
		items = list.Content
	}
	if len(items) == 0 {
		f.check(hosts, errNoSecretHosts)
	}
	f.check(hosts, f.spend(len(items)))
	for _, item := range items {
		host, err := parseSecretHost(yamlnode.Text(item))
		if !f.check(item, err) {
			break
		}
		s.Hosts = append(s.Hosts, host)
	}
	return s
}

// secretOptions reads a secret's mapping into s, and returns the node of its hosts.
func (f *yamlFile) secretOptions(s *Secret, mapping *yaml.Node) (hosts *yaml.Node) {
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := strings.ToLower(yamlnode.Text(pair[0]))
		text := yamlnode.Text(pair[1])
		var err error
		switch key {
		case "hosts":
			hosts = pair[1]
		case "file":
			s.File, err = f.secretFile(text)
		case "header":
			s.Header, err = parseSecretHeader(text)
		case "query":
			s.Query, err = parseSecretQuery(text)
		case "prefix":
			s.Prefix, err = parseSecretPrefix(text)
		case "user":
			s.User, err = parseSecretUser(text)
		default:
			err = hint.New("a secret has an unknown key",
				"the keys are hosts, file, header, query, prefix and user; the value never goes in the policy")
		}
		if err == nil && seen[key] {
			err = hint.Add(fmt.Errorf("a secret has %s twice", key), "merge the two")
		}
		if !f.check(pair[0], err) {
			break
		}
		seen[key] = true
	}
	return hosts
}

var (
	errSecretName = hint.New("a secret's name is not the name of a variable",
		"write the name alone, such as GH_TOKEN, without $ and never the value")
	errNoSecretHosts = hint.New("a secret has no hosts",
		"name where it may be sent, such as api.github.com")
)

func parseSecretHost(text string) (string, error) {
	p, err := parsePattern(text)
	if err != nil || p.wildcard || p.addr.IsValid() {
		return "", hint.New("a secret's host is not an exact name",
			"write one like api.github.com, with no wildcard, port or path, and never the value")
	}
	return p.name, nil
}

func (f *yamlFile) secretFile(name string) (string, error) {
	if name == "" {
		return "", hint.New("a secret's file must be a path", "remove the key to use the variable")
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
		return "", hint.New("a secret's header is not one that can carry it",
			"write only the name, such as X-Vault-Token; Cookie and connection headers cannot be used")
	}
	return canonical, nil
}

// No client escapes these characters in a URL, so each has one spelling there.
var (
	queryKey = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,63}$`)
	// The command is given the prefix, so it is kept shorter than most keys.
	placeholderPrefix = regexp.MustCompile(`^[\w.-]{1,20}$`)
)

func parseSecretQuery(key string) (string, error) {
	if !queryKey.MatchString(key) {
		return "", hint.New("a secret's query is not the name of one query key",
			"write only the name, such as api_key, without ? or = and never the value")
	}
	return key, nil
}

func parseSecretPrefix(prefix string) (string, error) {
	if !placeholderPrefix.MatchString(prefix) {
		return "", hint.New("a secret's prefix is not 1 to 20 letters, digits, dots, hyphens and underscores",
			"write only what all keys of its kind start with, such as sk-, and never the value")
	}
	return prefix, nil
}

func parseSecretUser(name string) (string, error) {
	const maxUserBytes = 256
	isBanned := func(r rune) bool { return r == ':' || unicode.Is(unicode.C, r) }
	if name == "" || len(name) > maxUserBytes || strings.ContainsFunc(name, isBanned) {
		return "", hint.New("a secret's user is not a name for a Basic login",
			"write the name alone, without a colon or a password")
	}
	return name, nil
}

// addFlagSecret reads NAME@HOST[,HOST]. The hosts join those of a secret of that name.
func (l *loader) addFlagSecret(text string) error {
	name, hosts, found := strings.Cut(text, "@")
	if !found {
		return hint.New("there is no @", "write it like GH_TOKEN@api.github.com, and never the value")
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
	for _, s := range slices.Concat(p.top.secrets.list, l.flagSecrets) {
		if err := l.checkAllowed(s, p.Roles()); err != nil {
			return err
		}
	}
	shared := p.top.secrets.list
	p.top.secrets = newSecretSet(shared, l.flagSecrets)
	p.secretHosts = maps.Clone(p.top.secrets.hosts)
	for _, name := range p.Roles() {
		r := p.roles[name]
		if r.secrets.list == nil {
			r.secrets = p.top.secrets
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
	_, specificity := p.match(p.role(role), Target{host: host})
	return specificity > 0 || specificity == 0 && topLevelDomain.MatchString(host)
}
