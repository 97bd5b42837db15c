package policy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// Limits bound what one role may use. A zero field is no limit, except for Fetches.
type Limits struct {
	Rate        Rate
	Connections int   // open at once
	Upload      int64 // bytes per connection
	Fetches     Rate  // of the requests that links admits; zero means 200 an hour
}

// A Rate allows at most Count tunnels and requests in any span of Per.
type Rate struct {
	Count int
	Per   time.Duration
}

// Limits returns a role's limits. The role "" has the top-level ones.
func (p *Policy) Limits(role string) Limits {
	if r := p.roles[role]; r != nil {
		return r.limits
	}
	return p.limits
}

// limits returns l with the values that n replaces.
func (f yamlFile) limits(n *yaml.Node, l Limits) (Limits, error) {
	if n == nil {
		return l, nil
	}
	keys, err := f.fields(n, "limits", "rate", "connections", "upload", "fetches")
	if v := keys["rate"]; v != nil && err == nil {
		l.Rate, err = scalar(f, v, "rate", parseRate)
	}
	if v := keys["connections"]; v != nil && err == nil {
		l.Connections, err = scalar(f, v, "connections", parseConnections)
	}
	if v := keys["upload"]; v != nil && err == nil {
		l.Upload, err = scalar(f, v, "upload", parseSize)
	}
	if v := keys["fetches"]; v != nil && err == nil {
		l.Fetches, err = scalar(f, v, "fetches", parseRate)
	}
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

func parseSize(s string) (int64, error) {
	n, unit := splitAmount(s)
	size := int64(n) * map[string]int64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}[unit]
	if size == 0 {
		return 0, hint.Add(fmt.Errorf("%q is not a size", s),
			"write a whole number above zero with B, KiB, MiB, GiB, KB, MB or GB, like 8MiB")
	}
	return size, nil
}
