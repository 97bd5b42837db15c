package policy

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const (
	maxURLBytes = 64 << 10
	httpPort    = 80
	httpsPort   = 443
)

// A Target is a destination in canonical form. The same value is matched,
// logged and resolved. It holds no query and no userinfo.
type Target struct {
	scheme string
	host   string
	addr   netip.Addr
	port   uint16
	path   string
}

// Host returns the lower-case ASCII name without a trailing dot, or the IP
// literal without brackets.
func (t Target) Host() string { return t.host }

// Addr returns the address of an IP literal. For a name it is not valid.
func (t Target) Addr() netip.Addr { return t.addr }

// Port returns the port, or 0 for a foreign scheme that gave none.
func (t Target) Port() uint16 { return t.port }

// Path returns the path as it was written, or "" for a tunnel.
func (t Target) Path() string { return t.path }

// Authority returns the target as a Host header spells it.
func (t Target) Authority() string {
	return strings.TrimSuffix(net.JoinHostPort(t.host, strconv.Itoa(int(t.port))), ":443")
}

// AtHostOf returns t with the host of another target.
func (t Target) AtHostOf(other Target) Target {
	t.host = other.host
	t.addr = other.addr
	return t
}

// ParseURL canonicalises an absolute URL, converting an international host
// with IDNA. It checks form only: [Policy.Admit] judges scheme and host.
func ParseURL(raw string) (Target, error) {
	t, err := ParseRequestTarget(raw)
	if _, badEscape := url.PathUnescape(t.path); badEscape != nil {
		return Target{}, invalid(errors.New("the path has a % that two hex digits do not follow"))
	}
	return t, err
}

// ParseRequestTarget is ParseURL for what a client asks of a proxy. It also takes a
// path with a stray %, as origins do. No entry with paths admits one.
func ParseRequestTarget(raw string) (Target, error) {
	t, err := parseURL(raw)
	return t, invalid(err)
}

// ParseAuthority canonicalises the host:port of a CONNECT request.
func ParseAuthority(raw string) (Target, error) {
	t, err := parseAuthority("https", raw, 0)
	if err == nil && t.port == 0 {
		return Target{}, invalid(errors.New("there is no port"))
	}
	return t, invalid(err)
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &Refusal{Reason: InvalidTarget, Detail: err.Error()}
}

func parseURL(raw string) (Target, error) {
	if len(raw) > maxURLBytes {
		return Target{}, errors.New("the URL is longer than 64 KiB")
	}
	if !utf8.ValidString(raw) || strings.ContainsFunc(raw, isBlankOrControl) {
		return Target{}, errors.New("the URL has white space, a control character or a byte that is not UTF-8")
	}
	scheme, rest, ok := strings.Cut(raw, ":")
	if !ok || !isScheme(scheme) {
		return Target{}, errors.New("this is not an absolute URL such as https://host/path")
	}
	scheme = strings.ToLower(scheme)
	defaultPort := uint16(0)
	switch scheme {
	case "https":
		defaultPort = httpsPort
	case "http":
		defaultPort = httpPort
	}

	rest, hasAuthority := strings.CutPrefix(rest, "//")
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	authority, path := rest, "/"
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		authority, path = rest[:i], rest[i:]
	}
	if !hasAuthority || authority == "" {
		if defaultPort == 0 {
			return Target{scheme: scheme}, nil // javascript:, file:/// and the like
		}
		return Target{}, errors.New("there is no host")
	}
	t, err := parseAuthority(scheme, authority, defaultPort)
	if err != nil {
		return Target{}, err
	}
	t.path = path
	return t, nil
}

func parseAuthority(scheme, s string, defaultPort uint16) (Target, error) {
	if strings.Contains(s, "@") {
		return Target{}, errors.New("a user name or password comes before the host")
	}
	t := Target{scheme: scheme, port: defaultPort}
	var err error
	if i := strings.LastIndexByte(s, ':'); i > strings.LastIndexByte(s, ']') {
		if t.port, err = parsePort(s[i+1:]); err != nil {
			return Target{}, err
		}
		s = s[:i]
	}
	if t.host, t.addr, err = parseHost(s); err != nil {
		return Target{}, err
	}
	return t, nil
}

func parsePort(s string) (uint16, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || s[0] == '0' { // 0443 is octal to some readers
		return 0, errors.New("a port is a number from 1 to 65535, with no leading zero")
	}
	return uint16(n), nil
}

func isScheme(s string) bool {
	for i, c := range []byte(s) {
		if !isLetter(c) && (i == 0 || !isDigit(c) && c != '+' && c != '-' && c != '.') {
			return false
		}
	}
	return s != ""
}

// Direction marks count as controls: they make a URL read as another.
func isBlankOrControl(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)
}

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

// lookupProfile is idna.Lookup without the rules that real names break, such
// as r3---sn-x and a_b. What it returns is validated like any other input.
var lookupProfile = idna.New(
	idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// parseHost returns the one spelling of a name or of an IP literal, and the
// literal's address. An IPv6 literal comes in brackets and leaves without.
func parseHost(s string) (string, netip.Addr, error) {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		inner, closed := strings.CutSuffix(inner, "]")
		addr, err := netip.ParseAddr(inner)
		if !closed || err != nil || !addr.Is6() || addr.Zone() != "" {
			return "", netip.Addr{}, errors.New("the brackets do not hold an IPv6 address without a zone")
		}
		return addr.Unmap().String(), addr.Unmap(), nil
	}
	s, err := toASCII(s)
	if err != nil {
		return "", netip.Addr{}, err
	}
	name := strings.ToLower(strings.TrimSuffix(s, "."))
	if err := checkName(name); err != nil {
		return "", netip.Addr{}, err
	}
	if !endsInNumber(name) {
		return name, netip.Addr{}, nil
	}
	// Resolvers read 127.1 and 0x7f000001 as addresses, so they cannot pass as names.
	addr, err := netip.ParseAddr(s)
	if err != nil {
		return "", netip.Addr{}, errors.New("the host looks like a number but is no canonical IP address")
	}
	return s, addr, nil
}

func toASCII(s string) (string, error) {
	if len(s) > utf8.UTFMax*maxNameBytes { // IDNA takes quadratic time.
		return "", errNameTooLong
	}
	if safetext.IsASCII(s) {
		return s, nil
	}
	ascii, err := lookupProfile.ToASCII(s)
	// IDNA would encode a byte that is not UTF-8 as U+FFFD, without an error.
	if err != nil || !safetext.IsASCII(ascii) || !utf8.ValidString(s) {
		return "", errors.New("the host is not a valid international name")
	}
	return ascii, nil
}

var errNameTooLong = errors.New("the host is longer than 253 bytes")

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("there is no host")
	case len(name) > maxNameBytes:
		return errNameTooLong
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabelBytes {
			return errors.New("a label of the host is empty or longer than 63 bytes")
		}
		for _, c := range []byte(label) {
			if !isLetter(c) && !isDigit(c) && c != '-' && c != '_' {
				return errors.New("the host has a character other than letters, digits, dots, - and _")
			}
		}
	}
	return nil
}

func endsInNumber(name string) bool {
	last := name[strings.LastIndexByte(name, '.')+1:]
	if hex, ok := strings.CutPrefix(last, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return isDigit(last[0]) && strings.Trim(last, "0123456789") == ""
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
