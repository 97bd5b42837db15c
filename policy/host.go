package policy

import (
	"errors"
	"net/netip"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

// lookupProfile is idna.Lookup without the rules that real names break, such
// as r3---sn-x and a_b. What it returns is validated like any other input.
var lookupProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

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
	if len(s) > utf8.UTFMax*maxNameBytes { // IDNA is quadratic
		return "", errNameTooLong
	}
	if safetext.IsASCII(s) {
		return s, nil
	}
	ascii, err := lookupProfile.ToASCII(s)
	if err != nil || !safetext.IsASCII(ascii) || !utf8.ValidString(s) { // IDNA would encode a stray byte as U+FFFD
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
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
