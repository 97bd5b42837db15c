package resolver

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/fetchgate/fetchgate/internal/file"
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
