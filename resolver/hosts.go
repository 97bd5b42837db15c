package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const systemHostsPath = "/etc/hosts"

// HostsHint is the fix for a name that only the system's hosts file knows.
const HostsHint = "give --hosts-file " + systemHostsPath + ", or put the name in your own --hosts-file"

// Hosts holds the answers of the operator's hosts file. The system's file gives no answers,
// and is read only to explain why a name did not resolve. A nil Hosts does neither.
type Hosts struct {
	answers file.Live[hostTable]

	mu            sync.Mutex
	system        hostTable
	systemVersion file.Version
}

// LoadHosts reads a hosts file, unless path is "". say is told of each later change.
// An error names the file, and the line if there is one.
func LoadHosts(path string, say safetext.Printer) (*Hosts, error) {
	h := &Hosts{answers: file.Live[hostTable]{
		Name:  "hosts file",
		Load:  func() (hostTable, error) { return readHosts(path) },
		Equal: func(a, b hostTable) bool { return maps.EqualFunc(a, b, slices.Equal) },
		Say:   say,
	}}
	return h, h.answers.Start(path)
}

// Addresses returns the answer for a canonical name, or nil. It must not be modified.
func (h *Hosts) Addresses(host string) []netip.Addr {
	if h == nil {
		return nil
	}
	return h.answers.Value()[host]
}

// Refresh takes up the file's changes. While it is broken or missing, the old answers stay.
func (h *Hosts) Refresh(when file.When) { h.answers.Refresh(when) }

// explain adds the fix to a lookup's error, if the system's file has the name that DNS lacks.
func (h *Hosts) explain(host string, err error) {
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if h == nil || !refused || refusal.Reason != policy.Unresolvable || !h.systemKnows(host) {
		return
	}
	// The log has the detail, and the client does not.
	refusal.Detail += "; it is in " + systemHostsPath + ", which is read only with --hosts-file"
	refusal.Setting = policy.HostsFileSetting
	refusal.Hint = HostsHint
}

func (h *Hosts) systemKnows(host string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	version := file.Stat(systemHostsPath)
	if version.IsRegular() && version != h.systemVersion {
		h.systemVersion = version
		h.system, _ = readHosts(systemHostsPath) // The good lines are enough for a hint.
	}
	return h.system[host] != nil
}

// SystemAddresses returns the addresses that the system's hosts file has for a name.
func SystemAddresses(host string) []netip.Addr {
	host = strings.ToLower(host)
	data, _ := file.ReadText(systemHostsPath, maxHostsMiB) // A file that cannot be read has none.
	names := hostTable{}
	for line := range strings.Lines(strings.ToLower(string(data))) {
		// A file that blocks advertisers has too many lines to parse at each start.
		if strings.Contains(line, host) {
			_ = names.addLine(line) // The good lines are enough.
		}
	}
	return names[host]
}

const (
	maxHostsMiB = 8
	// maxAddresses bounds one name's answer, which every record of it repeats.
	maxAddresses = 64
)

// A hostTable holds the addresses of each name, which is in canonical form.
type hostTable map[string][]netip.Addr

// readHosts returns what the good lines of a file say, and an error for the first bad one.
// The path "" stands for no file, which has no names.
func readHosts(path string) (hostTable, error) {
	if path == "" {
		return nil, nil
	}
	data, err := file.ReadText(path, maxHostsMiB)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	names := hostTable{}
	var firstErr error
	err = file.Lines(strings.NewReader(text), len(text), func(line file.Line) error {
		if err := names.addLine(string(line.Text)); err != nil && firstErr == nil {
			firstErr = hint.Add(fmt.Errorf("%s:%d: %w", path, line.Number, err),
				"write an address and then its names, like: 192.0.2.1 wiki.example")
		}
		return nil
	})
	return names, cmp.Or(err, firstErr)
}

func (t hostTable) addLine(line string) error {
	line, _, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) == 0 {
		return nil
	}
	addr, err := netip.ParseAddr(words[0])
	if err != nil {
		return fmt.Errorf("%.64q is not an IP address", words[0])
	}
	if len(words) == 1 {
		return errors.New("the address has no name")
	}
	for _, name := range words[1:] {
		// macOS lists fe80::1%lo0. An answer from DNS never has a zone.
		if err := t.addName(name, addr.WithZone("")); err != nil {
			return err
		}
	}
	return nil
}

func (t hostTable) addName(name string, addr netip.Addr) error {
	target, err := policy.ParseAuthority(name + ":443")
	if err != nil && strings.ContainsFunc(name, isForeignToNames) {
		return fmt.Errorf("%.64q is not a host name", name)
	}
	if err != nil || target.Addr().IsValid() {
		// Real files list names that no client can ask for, such as a container's id
		// when it is all digits.
		return nil
	}
	host := target.Host()
	addrs := t[host]
	if slices.Contains(addrs, addr) {
		return nil
	}
	if len(addrs) == maxAddresses {
		return fmt.Errorf("%s has more than %d addresses", host, maxAddresses)
	}
	addrs = append(addrs, addr)
	// IPv4 comes first, as in the resolver's answers.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	// Without spare capacity, callers that append do not share memory.
	t[host] = slices.Clip(addrs)
	return nil
}

func isForeignToNames(r rune) bool {
	isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	return !isLetter && !strings.ContainsRune("0123456789.-_", r)
}
