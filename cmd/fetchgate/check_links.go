package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	linkLeftOut  = "whether the URL was linked, which only the proxy knows"
	linksLeftOut = "except for start URLs, tests leave out whether a URL was linked, " +
		"which only the proxy knows"
)

func hasLinks(p *policy.Policy) bool {
	hostHas := func(host policy.Host) bool { return host.OnlyLinks }
	roleHas := func(role string) bool {
		return p.MaxReach(role) > 0 || len(p.Starts(role)) > 0 ||
			slices.ContainsFunc(p.Hosts(role), hostHas)
	}
	return slices.ContainsFunc(append(p.Roles(), ""), roleHas)
}

// startURLs holds the start URLs of one role.
type startURLs map[weburl.Key]bool

func startURLsOf(p *policy.Policy, role string) startURLs {
	starts := startURLs{}
	for _, start := range p.Starts(role) {
		if start.FromBacklog && p.BacklogDistance(role, start.URL) > 0 {
			continue // It counts as a link, which not every entry admits.
		}
		starts[weburl.URL(start.URL).Key()] = true
	}
	return starts
}

// has takes what parseInput has accepted: a URL, a host or a host:port.
func (s startURLs) has(text string) bool {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	url, ok := weburl.Parse(text)
	return ok && s[url.Key()]
}

// printOpenHosts lists, for each role, the hosts that links does not close.
func printOpenHosts(out io.Writer, p *policy.Policy) {
	fmt.Fprintln(out, "hosts that can receive data of the agent's choosing:")
	for _, role := range append([]string{""}, p.Roles()...) {
		label := "role " + role
		if role == "" {
			label = "with no role"
		}
		fmt.Fprintf(out, "  %s: %s\n", label, safetext.Line(openHosts(p, role)))
	}
}

func openHosts(p *policy.Policy, role string) string {
	if p.Reporting() {
		return "any, in report mode"
	}
	var open []string
	for _, host := range p.Hosts(role) {
		switch {
		case len(host.APIs) > 0:
			open = append(open, host.Pattern+" (api: "+strings.Join(host.APIs, ", ")+")")
		case !host.OnlyLinks:
			open = append(open, host.Pattern)
		}
	}
	if len(open) == 0 {
		return "none"
	}
	return strings.Join(open, ", ")
}
