package cli

import (
	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/check"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/resolver"
)

// HostsFlag is --hosts-file, and the file once it has been read.
type HostsFlag struct {
	Path string // "" without the flag
	file *resolver.HostsFile
}

// AddTo defines --hosts-file.
func (h *HostsFlag) AddTo(flags *pflag.FlagSet) {
	flags.Var(File(&h.Path), "hosts-file",
		"take answers from `FILE`, in the format of /etc/hosts, before asking DNS")
}

// Before reads the file, if there is one, and returns a resolver that asks it before dns.
func (h *HostsFlag) Before(dns check.Lookup) (*resolver.HostsResolver, error) {
	if h.Path != "" {
		hosts, err := resolver.LoadHosts(h.Path)
		if err != nil {
			return nil, err
		}
		h.file = hosts
	}
	return &resolver.HostsResolver{File: h.file, DNS: dns}, nil
}

// Followers returns what takes up changes to the file, if Before has read one.
func (h *HostsFlag) Followers(say safetext.Printer) []file.Follower {
	if h.file == nil {
		return nil
	}
	return []file.Follower{h.file.Follower(say)}
}
