package policy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

const (
	maxFileMiB    = 8
	maxItems      = yamlnode.MaxItems // counted after aliases and sources are expanded
	maxValueBytes = 64 << 10          // as for a URL, so no longer path could match
	maxWarnings   = 1000
)

// Config says what a policy is made from. The other fields add to File.
type Config struct {
	File       string   // a policy file
	Sources    []string // sources files, whose enabled hosts are allowed
	Allow      []string // host patterns, which may be read; each may be a list with commas
	AllowWrite []string // like Allow, for hosts that may get any request
	Secrets    []string // each like NAME@HOST[,HOST]
	Agent      *Agent   // may be nil

	// UpstreamNames and UpstreamBypass are for a proxy that has a parent. See [DialMode].
	UpstreamNames  bool
	UpstreamBypass []string // host patterns
}

// Load reads a policy. Any mistake is an error that names the file and line,
// never a wider policy. An empty Config gives one that refuses everything.
//
// An error has the method Hint() string, which returns how to mend the mistake, or "".
func Load(c Config) (*Policy, error) {
	p, err := loadConfig(c)
	if err != nil {
		return nil, shortError{err}
	}
	return p, nil
}

// A shortError leaves out the middle of a message that quotes a huge value.
type shortError struct{ error }

func (e shortError) Unwrap() error { return e.error }

func (e shortError) Error() string { return yamlnode.Shorten(e.error.Error()) }

func (e shortError) Hint() string { return yamlnode.Shorten(hint.Of(e.error)) }

// loadConfig reads the file, then adds the flags, and then checks the whole.
func loadConfig(c Config) (*Policy, error) {
	l := &loader{
		policy:   &Policy{},
		digest:   sha256.New(),
		sources:  map[string][][]sourceRow{},
		compiled: map[longValue]*regexp.Regexp{},
		backlogs: map[string][]Start{},
	}
	l.role = &l.policy.top
	if c.File != "" {
		if err := l.readPolicy(c.File); err != nil {
			return nil, err
		}
	}
	for _, text := range c.Secrets {
		if err := l.addFlagSecret(text); err != nil {
			return nil, fmt.Errorf("--secret: %w", err)
		}
	}
	if err := l.addAgent(c.Agent); err != nil {
		return nil, err
	}
	l.readingFlags = true
	for _, name := range c.Sources {
		fmt.Fprintln(l.digest, "--sources")
		if err := l.addSources(name, newEntry("")); err != nil {
			return nil, err
		}
	}
	if err := l.addFlagHosts("--allow", c.Allow, nil); err != nil {
		return nil, err
	}
	if err := l.addFlagHosts("--allow-write", c.AllowWrite, anyMethod); err != nil {
		return nil, err
	}
	if err := l.addOptionalEntries(); err != nil {
		return nil, err
	}
	if err := l.checkContentRulesHold(); err != nil {
		return nil, err
	}
	if err := l.finishSecrets(); err != nil {
		return nil, err
	}
	if err := l.addUpstream(c); err != nil {
		return nil, err
	}
	l.warnOfInspectedTunnels()
	l.policy.hash = fmt.Sprintf("%x", l.digest.Sum(nil)[:6])
	return l.policy, nil
}

// addFlagHosts adds an entry with these methods for each pattern that a flag was given.
func (l *loader) addFlagHosts(flag string, lists, methods []string) error {
	for _, list := range lists {
		for text := range strings.SplitSeq(list, ",") {
			text = strings.TrimSpace(text)
			fmt.Fprintln(l.digest, flag, text)
			e := newEntry(flag + " " + text)
			e.methods = methods
			if err := l.addHost(text, e); err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
	}
	return nil
}

// A loader holds the state of one Load.
type loader struct {
	policy *Policy
	digest hash.Hash // of every input, for [Policy.Hash]
	role   *role     // the one that is being read, or the top level

	// These bound the work that a small file can cause.
	items int
	text  yamlnode.TextBudget

	// With these, each file is read once, and each long pattern is compiled once.
	sources  map[string][][]sourceRow
	backlogs map[string][]Start
	compiled map[longValue]*regexp.Regexp

	// The checks at the end need these.
	modePosition     string
	firstDeniedRange string // its position
	flagSecrets      []Secret
	optionalEntries  []optionalEntry
	readingFlags     bool // The policy file has been read.
	judgesContent    bool // Some entry needs more than a request's head.
}

func (l *loader) warn(format string, args ...any) {
	switch count := len(l.policy.warnings); {
	case count < maxWarnings:
		warning := yamlnode.Shorten(fmt.Sprintf(format, args...))
		l.policy.warnings = append(l.policy.warnings, warning)
	case count == maxWarnings:
		l.policy.warnings = append(l.policy.warnings, "further warnings are left out")
	}
}

// spend counts items, and fails once there have been too many.
func (l *loader) spend(items int) error {
	l.items += items
	if l.items > maxItems {
		return errors.New("the policy expands to more than 1,000,000 items")
	}
	return nil
}

// addUpstream applies the flags for a parent proxy. It must run once every entry has been added.
func (l *loader) addUpstream(c Config) error {
	p := l.policy
	for _, text := range c.UpstreamBypass {
		bypassed, err := parsePattern(text)
		if err != nil {
			return fmt.Errorf("--upstream-bypass: %w", err)
		}
		fmt.Fprintln(l.digest, "--upstream-bypass", text)
		p.bypass.add(bypassed, true)
	}
	if !c.UpstreamNames {
		return nil
	}
	fmt.Fprintln(l.digest, "--upstream-names")
	p.upstreamNames = true
	if err := l.checkNeedsNoAddresses(); err != nil {
		return hint.Add(fmt.Errorf("%w, which --upstream-names leaves to the parent", err),
			"remove it, or leave out --upstream-names")
	}
	return nil
}
