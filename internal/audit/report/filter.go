package report

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A Filter selects records. Its zero value selects all.
type Filter struct {
	Since   time.Time
	Role    string
	Host    string // from ParseHost
	ID      string
	Reasons Reasons
	Labels  audit.Labels
}

// match reports whether rec passes every part of the filter.
func (f *Filter) match(rec *audit.Record) bool {
	return (f.Since.IsZero() || rec.Time.IsZero() || !rec.Time.Before(f.Since)) &&
		(f.Role == "" || rec.Role == f.Role) &&
		(f.Host == "" || matchHost(f.Host, rec.Host)) &&
		(f.ID == "" || rec.ID == f.ID || rec.Tunnel == f.ID) &&
		rec.Labels.Include(f.Labels) &&
		(f.Reasons.named == nil || f.Reasons.match(rec))
}

func matchHost(pattern, host string) bool {
	if suffix, wildcard := strings.CutPrefix(pattern, "*"); wildcard {
		return strings.HasSuffix(host, suffix)
	}
	return host == pattern
}

// ParseHost spells a host, or "*." and a suffix, as the log does.
func ParseHost(text string) (string, error) {
	name, wildcard := strings.CutPrefix(text, "*.")
	t, err := parseAuthority(strings.Trim(name, "[]"), 0)
	switch {
	case err != nil:
		return "", errors.New(`want a name, an address or "*.example.com", with no scheme or port`)
	case wildcard:
		return "*." + t.Host(), nil
	}
	return t.Host(), nil
}

const httpsPort = 443

func parseAuthority(host string, port uint16) (policy.Target, error) {
	if port == 0 {
		port = httpsPort
	}
	return policy.ParseAuthority(net.JoinHostPort(host, strconv.Itoa(int(port))))
}

// ParseSince reads a duration before now, or a time, which is in UTC unless it has a zone.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return now.Add(-d), nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("want a duration such as 90m or 7d, or a time such as 2026-01-31 or 2026-01-31T15:04:05Z")
}

// ReasonNames lists the known reasons.
func ReasonNames() (names []string) {
	for _, r := range policy.Reasons() {
		names = append(names, string(r))
	}
	return names
}

// Reasons is a flag that takes reasons, with commas between them.
type Reasons struct {
	AnyOK bool // "any" is accepted too

	any   bool
	named []policy.Reason
}

func (*Reasons) String() string { return "" }

// Type implements pflag.Value.
func (*Reasons) Type() string { return "reasons" }

// Set refuses a typo, which would otherwise match nothing and pass a job.
func (r *Reasons) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		switch reason := policy.Reason(strings.ToLower(strings.TrimSpace(name))); {
		case reason == "any" && r.AnyOK:
			r.any = true
		case known(reason) == unknown:
			return fmt.Errorf("%q is not one of %s", name, strings.Join(ReasonNames(), ", "))
		default:
			r.named = append(r.named, reason)
		}
	}
	return nil
}

// match reports whether rec has one of the reasons, even one that report mode let pass.
func (r *Reasons) match(rec *audit.Record) bool {
	if r.any && refused(rec) {
		return true
	}
	return slices.Contains(r.named, rec.Reason) || slices.Contains(r.named, rec.WouldDeny)
}
