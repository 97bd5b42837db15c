package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"
	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

var entryKeys = []string{
	"host", "sources", "ports", "addresses", "methods", "paths", "inspect", "api", "permit", "links",
	"user_agent",
}

// allowItem adds an entry for its host, or one for each host of its sources file.
func (f *yamlFile) allowItem(item *yaml.Node) {
	keys := map[string]*yaml.Node{"host": item}
	if yamlnode.Resolve(item).Kind == yaml.MappingNode {
		keys = f.fields(item, "an allow entry", entryKeys...)
	}
	if (keys["host"] == nil) == (keys["sources"] == nil) {
		f.reject(item, "an allow entry needs either host or sources", `start each entry with its own "- "`)
	}
	e := newEntry(f.position(item))
	f.options(&e, keys)
	if host := f.scalarText(keys["host"], "a host"); host != "" {
		f.check(keys["host"], f.addHost(host, e))
	}
	if name := f.scalarText(keys["sources"], "sources"); name != "" {
		f.check(keys["sources"], f.addSources(f.resolvePath(name), e))
	}
}

// options reads every key but host and sources into e.
func (f *yamlFile) options(e *entry, keys map[string]*yaml.Node) {
	if n := keys["ports"]; n != nil {
		e.ports = scalars(f, n, "ports", parseAllowedPort)
	}
	e.addresses = scalars(f, keys["addresses"], "addresses", parseOpenRange)
	e.methods = scalars(f, keys["methods"], "methods", parseAllowedMethod)
	e.paths = f.regexps(keys["paths"], "paths", parsePathPattern)
	f.apiOptions(e, keys)
	f.linksOptions(e, keys)
	if n := keys["inspect"]; n != nil {
		switch inspect, ok := yamlnode.Bool(n); {
		case !ok:
			f.check(n, errors.New("inspect must be true or false, without quotes"))
		case inspect:
			e.inspect = inspectTrue
		case e.hasRequestRules():
			f.reject(n, "this entry's rules cannot be enforced without inspection", `remove "inspect: false"`)
		default:
			e.inspect = inspectFalse
		}
	}
}

func parseAllowedPort(s string) (uint16, error) {
	port, err := parsePort(s)
	switch {
	case err != nil:
		return 0, hint.Add(fmt.Errorf("%q is not a port", s), err.Error())
	case port == httpPort:
		return 0, hint.New("port 80 is always refused as not_https", "remove it")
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
		const cause = "metadata, link-local, unspecified and multicast addresses are always refused"
		return p, hint.Add(fmt.Errorf("%s cannot be opened: %s", s, cause), "remove it")
	}
	return p, nil
}

var neverOpen = mustRanges("169.254.0.0/16", "fe80::/10", "224.0.0.0/4", "ff00::/8")

// addHost adds e under a pattern, unless that could admit nothing, or anyone's host.
func (l *loader) addHost(text string, e entry) error {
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
		l.warn("%s: with links above 1 on %q, an attacker's own pages can offer the agent links that spell out data",
			e.rule, text)
	}
	return l.addEntry(p, e)
}

// addEntry is the one way into an allow list, from the policy, a sources file or a flag.
func (l *loader) addEntry(p pattern, e entry) error {
	e.implyAPI(p)
	if err := l.checkFlagKeepsContentRules(p, &e); err != nil {
		return err
	}
	l.judgesContent = l.judgesContent || e.judgesContent()
	l.role.allow.add(p, &e)
	return nil
}

func parseAllowedMethod(s string) (string, error) {
	if s == anyMethod[0] {
		return s, nil
	}
	return parseMethod(s)
}

func parseMethod(s string) (string, error) {
	method := strings.ToUpper(s)
	switch {
	case !safetext.IsASCII(s) || len(s) > 31 || strings.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "":
		return "", hint.Add(fmt.Errorf("%q is not an HTTP method", s),
			`write a list such as [GET, POST], or ["*"] to allow all`)
	case method == "CONNECT":
		return "", hint.Add(fmt.Errorf("%s needs no listing", method),
			"list the methods of the requests inside the tunnel")
	}
	return method, nil
}

// apiOptions reads the keys api and permit into e.
func (f *yamlFile) apiOptions(e *entry, keys map[string]*yaml.Node) {
	e.api = scalar(f, keys["api"], "api", parseAPI)
	if e.api == nil {
		if n := keys["permit"]; n != nil {
			f.reject(n, "permit needs api", "add one of "+apiChoices())
		}
		return
	}
	e.permit = f.regexps(keys["permit"], "permit", parsePermit)
	if e.api.AnyPath {
		f.serverPaths(e, keys["paths"])
	}
	if e.api.CheckPermit != nil {
		for item := range f.items(keys["permit"], "permit") {
			f.check(item, e.api.CheckPermit(yamlnode.Text(item)))
		}
	}
}

// serverPaths is for an api whose servers choose their own path. An entry that gives none has
// only the usual one, since the host's other paths would take the same requests for something else.
func (f *yamlFile) serverPaths(e *entry, paths *yaml.Node) {
	if paths != nil {
		e.nearPaths = f.regexps(paths, "an api's paths", parseNearPaths)
		return
	}
	usual := e.api.Routes[0].Path
	e.paths = regexps{regexp.MustCompile("^" + regexp.QuoteMeta(usual) + "/?$")}
	near, _ := parseNearPaths(usual) // A route's path is a valid pattern.
	e.nearPaths = regexps{near}
}

func apiChoices() string { return "api: " + strings.Join(protocol.Names(), ", api: ") }

func parseAPI(name string) (*protocol.Protocol, error) {
	api := protocol.Named(strings.ToLower(name))
	if api == nil {
		return nil, hint.Addf(fmt.Errorf("%q is not an API that fetchgate can read", name),
			"write one of %s", apiChoices())
	}
	return api, nil
}

const maxPermitBytes = 256

func parsePermit(text string) (*regexp.Regexp, error) {
	if len(text) > maxPermitBytes || strings.ContainsFunc(text, isBlankOrControl) {
		return nil, hint.Add(fmt.Errorf("the permit %.40q has white space, or is too long", text),
			"give each name its own item")
	}
	return regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*") + "$")
}

// linksOptions reads the keys links and user_agent into e, whose other keys have been read.
func (f *yamlFile) linksOptions(e *entry, keys map[string]*yaml.Node) {
	if keys["links"] == nil {
		if n := keys["user_agent"]; n != nil {
			f.reject(n, "user_agent needs links", "remove it; other entries pass on the client's own")
		}
		return
	}
	if e.api != nil {
		f.reject(keys["links"], "an entry cannot have both api and links", "give each its own entry")
	}
	e.links = &linksRule{
		reach:     scalar(f, keys["links"], "links", parseReach),
		userAgent: scalar(f, keys["user_agent"], "user_agent", parseUserAgent),
	}
	if e.methods == nil {
		e.methods = []string{"GET", "HEAD"}
	}
	if slices.ContainsFunc(e.methods, func(m string) bool { return m != "GET" && m != "HEAD" }) {
		f.reject(keys["methods"], "links admits only GET and HEAD", "give other methods their own entry, with paths")
	}
	f.role.maxReach = max(f.role.maxReach, e.links.reach)
}

const maxLinks = 5

func parseReach(text string) (int, error) {
	reach, err := strconv.Atoi(text)
	if err != nil || reach < 0 || reach > maxLinks {
		return 0, hint.Addf(fmt.Errorf("%q is not a number of links", text),
			"write 0 to %d; 1 is a start page and what it links to", maxLinks)
	}
	return reach, nil
}

func parseUserAgent(text string) (string, error) {
	const maxBytes = 256
	notPlain := func(r rune) bool { return r < ' ' || r > '~' }
	if len(text) > maxBytes || text != strings.TrimSpace(text) || strings.ContainsFunc(text, notPlain) {
		return "", hint.New("user_agent is not one line of plain ASCII", "use at most 256 characters")
	}
	return text, nil
}
