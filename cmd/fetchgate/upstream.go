package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"unsafe"

	"github.com/spf13/pflag"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/proxy"
)

func (s *sharedFlags) addUpstream(flags *pflag.FlagSet) {
	// The URL is checked later, since an error about a flag's value would quote its login.
	flags.StringVar(&s.upstream, "upstream-proxy", "",
		"reach origins through the http:// or https:// proxy at `URL`, which may have a login")
	flags.BoolVar(&s.policy.UpstreamNames, "upstream-names", false,
		"send the parent proxy names, with no lookup, and leave addresses for it to judge")
	flags.StringArrayVar(&s.policy.UpstreamBypass, "upstream-bypass", nil,
		"resolve and dial hosts that match `PATTERN` without the parent proxy; repeatable")
}

// readUpstream checks the flags for a parent proxy, and sets s.parent if there is one.
func (s *sharedFlags) readUpstream() error {
	if s.upstream == "" {
		if s.policy.UpstreamNames || len(s.policy.UpstreamBypass) > 0 {
			return hint.New("--upstream-names and --upstream-bypass need a parent proxy",
				"give --upstream-proxy URL")
		}
		return nil
	}
	text := strings.Clone(s.upstream) // The original is about to be overwritten.
	parent, err := url.Parse(text)
	if err != nil {
		parent = &url.URL{} // CheckUpstream's error says what is wanted, and quotes nothing.
	}
	if err := proxy.CheckUpstream(parent); err != nil {
		return fmt.Errorf("--upstream-proxy: %w", err)
	}
	s.parent = parent
	hideLoginInArguments(text)
	if s.policy.UpstreamNames {
		say("warning: with --upstream-names, only the parent proxy can refuse " +
			"a name that leads to a private or metadata address")
	}
	return nil
}

// hideLoginInArguments overwrites the user and password of a URL in this process's command
// line, which any process can read. The strings of os.Args are that very memory.
func hideLoginInArguments(rawURL string) {
	_, rest, _ := strings.Cut(rawURL, "://")
	login := rest[:strings.LastIndexByte(rest, '@')+1] // as it is written, with the @
	for _, arg := range os.Args {
		start := strings.Index(arg, "://"+login)
		if login == "" || start < 0 {
			continue
		}
		start += len("://")
		memory := unsafe.Slice(unsafe.StringData(arg), len(arg))
		copy(memory[start:], strings.Repeat("*", len(login)-len("@")))
	}
}

// parentHints returns the flags that may be missing if a dial or a lookup fails, since a
// network that needs a proxy often has no outside DNS.
func (s *sharedFlags) parentHints() (forDial, forLookup string) {
	if s.parent != nil {
		return "", "if this network has no outside DNS, give --upstream-names"
	}
	if os.Getenv("HTTPS_PROXY") == "" && os.Getenv("https_proxy") == "" {
		return "", ""
	}
	const ignored = "fetchgate ignores HTTPS_PROXY, so if this network needs it, give --upstream-proxy"
	return ignored, ignored
}
