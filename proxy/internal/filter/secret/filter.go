// Package secret keeps credentials at the proxy. It swaps a client's placeholder for
// the value on the secret's own hosts, and scrubs the value from what those answer.
package secret

import (
	"cmp"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fetchgate/fetchgate/internal/credential"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
	"github.com/fetchgate/fetchgate/proxy/internal/forward"
)

// A Filter applies the secrets of the policy in force.
type Filter struct {
	messages *log.Logger
	set      atomic.Pointer[set]
}

// NewFilter returns a Filter with no secrets, which writes its warnings to messages.
func NewFilter(messages *log.Logger) *Filter {
	f := &Filter{messages: messages}
	f.set.Store(&set{all: host{echoes: &echoes{}}})
	return f
}

// A set is the secrets of one policy.
type set struct {
	names   []string // of every secret in the policy, the longest first
	sources map[sourceKey]*source
	files   map[string]*followedFile // by path
	guards  map[guardKey]*guard
	hosts   map[string]*host
	all     host // for masking the text of records

	// mu guards the sources' values and the hosts' scrubbers. They change together,
	// so that no value is sent before it can be scrubbed.
	mu sync.RWMutex
}

// A sourceKey tells secrets apart.
type sourceKey struct{ name, file, header, user string }

type guardKey struct{ role, host string }

// A host has the secrets that any role may send to it, since one role could read
// there what another has sent.
type host struct {
	sources []*source
	echoes  *echoes
}

func (h *host) add(s *source) {
	if !slices.Contains(h.sources, s) {
		h.sources = append(h.sources, s)
	}
}

// values returns those that the sources have now.
func (h *host) values() []string {
	var values []string
	for _, s := range h.sources {
		if s.value != "" {
			values = append(values, s.value)
		}
	}
	return values
}

// SetPolicy reads the secrets of p, for clients that have one of roles. If it fails,
// the old ones stay.
func (f *Filter) SetPolicy(p *policy.Policy, roles []string) error {
	earlier := f.set.Load()
	next := &set{
		names:   namesIn(p),
		sources: map[sourceKey]*source{},
		guards:  map[guardKey]*guard{},
		hosts:   map[string]*host{},
		all:     host{echoes: earlier.all.echoes},
	}
	for _, role := range roles {
		for _, s := range p.Secrets(role) {
			src, err := next.add(s, earlier)
			if err != nil {
				return err
			}
			next.allowUse(role, src, s.Hosts)
		}
	}
	// Another proxy may send the secrets of the other roles, and this one get their echoes.
	for _, role := range append(p.Roles(), "") {
		for _, s := range p.Secrets(role) {
			_, _ = next.add(s, earlier) // A value that cannot be read is no fault of these roles.
		}
	}
	next.rebuildScrubbers()
	f.warnOfMissingValues(next)
	f.set.Store(next)
	return nil
}

func (s *set) rebuildScrubbers() {
	for _, h := range s.hosts {
		h.echoes.learn(h.values())
	}
	s.all.echoes.learn(s.all.values())
}

func namesIn(p *policy.Policy) []string {
	var names []string
	for _, role := range append(p.Roles(), "") {
		for _, s := range p.Secrets(role) {
			names = append(names, s.Name)
		}
	}
	// A leak of GH_TOKEN must not be reported as one of GH.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(names)
}

// add has a secret masked on its hosts. If that cannot be read, it is added without a value.
func (s *set) add(secret policy.Secret, earlier *set) (src *source, err error) {
	key := sourceKey{secret.Name, secret.File, secret.Header, secret.User}
	src = s.sources[key]
	if src == nil {
		src, err = s.newSource(secret, earlier)
		s.sources[key] = src
		s.all.add(src)
	}
	for _, name := range secret.Hosts {
		if s.hosts[name] == nil {
			s.hosts[name] = &host{echoes: earlier.echoesOf(name)}
		}
		s.hosts[name].add(src)
	}
	return src, err
}

func (s *set) allowUse(role string, src *source, hosts []string) {
	for _, name := range hosts {
		at := guardKey{role, name}
		if s.guards[at] == nil {
			s.guards[at] = &guard{headers: slices.Clone(credentialHeaders)}
		}
		s.guards[at].add(src)
	}
}

func (s *set) echoesOf(name string) *echoes {
	if h := s.hosts[name]; h != nil {
		return h.echoes
	}
	return &echoes{}
}

// warnOfMissingValues keeps quiet about a host that has another secret with a value,
// since workflows often set both a key and a token, one of them empty.
func (f *Filter) warnOfMissingValues(s *set) {
	hasValue := func(src *source) bool { return src.value != "" }
	var missing []string
	for _, g := range s.guards {
		if slices.ContainsFunc(g.sources, hasValue) {
			continue
		}
		for _, src := range g.sources {
			missing = append(missing, credential.Describe(src.Secret))
		}
	}
	slices.Sort(missing)
	for _, description := range slices.Compact(missing) {
		f.messages.Printf("warning: %s is unset or empty, so nobody can log in to its hosts", description)
	}
}

// guardOf returns nil unless the request is for a host of one of its role's secrets.
func (s *set) guardOf(request *flow.Flow) *guard {
	return s.guards[guardKey{request.Role(), request.Target().Host()}]
}

// Filter implements [forward.Filter].
func (f *Filter) Filter(r *forward.Outgoing) (forward.Reply, error) {
	set := f.set.Load()
	h := set.hosts[r.Flow.Target().Host()]
	if h == nil {
		return forward.Reply{}, nil
	}
	g := set.guardOf(r.Flow)
	f.takeReplaced(set, g)
	set.mu.RLock()
	defer set.mu.RUnlock()
	if g != nil {
		if err := g.logIn(r); err != nil {
			return forward.Reply{}, err
		}
	}
	askForPlainReply(r.Header)
	return h.echoes.reply(), nil
}

// logIn leaves the request with no credentials but the role's secrets.
func (g *guard) logIn(r *forward.Outgoing) error {
	used, err := g.swap(r.Header)
	if err != nil {
		return err
	}
	if err := checkQuery(r.Flow.Target().Host(), r.URI, len(used) > 0); err != nil {
		return err
	}
	delete(r.Header, "Cookie")
	r.Flow.SetSecret(strings.Join(used, ","))
	return nil
}

// Mask returns text without any secret's value. It is for the text of records.
func (f *Filter) Mask(text string) string {
	set := f.set.Load()
	if len(set.sources) == 0 {
		return text
	}
	return set.all.echoes.scrubber.Load().scrubText(text)
}
