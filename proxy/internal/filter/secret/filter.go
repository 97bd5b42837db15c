// Package secret keeps credentials at the proxy. It swaps a client's placeholder for
// the value on the secret's own hosts, and scrubs the value from what those answer.
//
// Start at [Filter.Filter]. The other files hold:
//   - for a request, the alarm for a misplaced placeholder (leak.go), the swap in its headers
//     (swap.go) and its query (swap_query.go), the check for other credentials there (query.go),
//     and an api that has no secret (anonymous.go);
//   - for a reply, the hooks (reply.go), the pace at which a body passes (body.go), and the
//     search for values (scrub.go, on top of forms.go, escape.go and hash.go);
//   - the values themselves, as their files change (source.go).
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
	inForce  atomic.Pointer[secretSet]
}

// NewFilter returns a Filter with no secrets, which writes its warnings to messages.
func NewFilter(messages *log.Logger) *Filter {
	f := &Filter{messages: messages}
	f.inForce.Store(&secretSet{all: host{known: &knownValues{}}})
	return f
}

// A secretSet holds the secrets of one policy.
type secretSet struct {
	names   secretNames
	sources map[sourceKey]*source
	files   map[string]*followedFile // by path
	grants  map[grantKey]*grant
	hosts   map[string]*host
	all     host // It has every secret, for masking the text of records.

	// mu guards the sources' values and the hosts' scrubbers. They change together,
	// so that no value is sent before it can be scrubbed.
	mu sync.RWMutex
}

// A sourceKey tells secrets apart.
type sourceKey struct{ name, file, header, query, prefix, user string }

type grantKey struct{ role, host string }

// A host has the secrets that any role may send to it, since one role could read
// there what another has sent.
type host struct {
	sources []*source
	known   *knownValues
}

func (h *host) add(s *source) {
	if !slices.Contains(h.sources, s) {
		h.sources = append(h.sources, s)
	}
}

// values returns those that the sources have now. One that is sent in a query also counts as
// it is written there, since an origin may encode the whole URL again.
func (h *host) values() []string {
	var values []string
	for _, s := range h.sources {
		if s.value == "" {
			continue
		}
		values = append(values, s.value)
		if escaped := escapeValue(s.value); s.Query != "" && escaped != s.value {
			values = append(values, escaped)
		}
	}
	return values
}

// SetPolicy reads the secrets of p, for clients that have one of roles. If it fails,
// the old ones stay.
func (f *Filter) SetPolicy(p *policy.Policy, roles []string) error {
	earlier := f.inForce.Load()
	next := &secretSet{
		names:   namesIn(p),
		sources: map[sourceKey]*source{},
		files:   map[string]*followedFile{},
		grants:  map[grantKey]*grant{},
		hosts:   map[string]*host{},
		all:     host{known: earlier.all.known},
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
	for _, s := range p.AllSecrets() {
		_, _ = next.add(s, earlier) // A value that cannot be read is no fault of these roles.
	}
	next.rebuildScrubbers()
	f.warnOfMissingValues(next)
	f.inForce.Store(next)
	return nil
}

func (s *secretSet) rebuildScrubbers() {
	for _, h := range s.hosts {
		h.known.learn(h.values())
	}
	s.all.known.learn(s.all.values())
}

// add makes a secret's hosts mask it. If its value cannot be read, it is added without one.
func (s *secretSet) add(secret policy.Secret, earlier *secretSet) (src *source, err error) {
	key := sourceKey{secret.Name, secret.File, secret.Header, secret.Query, secret.Prefix, secret.User}
	src = s.sources[key]
	if src == nil {
		src, err = s.newSource(secret, earlier)
		s.sources[key] = src
		s.all.add(src)
	}
	for _, name := range secret.Hosts {
		if s.hosts[name] == nil {
			s.hosts[name] = &host{known: &knownValues{}}
			if old := earlier.hosts[name]; old != nil {
				s.hosts[name].known = old.known
			}
		}
		s.hosts[name].add(src)
	}
	return src, err
}

func (s *secretSet) allowUse(role string, src *source, hosts []string) {
	for _, name := range hosts {
		key := grantKey{role, name}
		if s.grants[key] == nil {
			s.grants[key] = &grant{headers: slices.Clone(credentialHeaders)}
		}
		s.grants[key].add(src)
	}
}

// warnOfMissingValues keeps quiet about a host that has another secret with a value,
// since workflows often set both a key and a token, one of them empty.
func (f *Filter) warnOfMissingValues(s *secretSet) {
	hasValue := func(src *source) bool { return src.value != "" }
	var missing []string
	for _, g := range s.grants {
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

// grantFor returns nil unless the request is for a host of one of its role's secrets.
func (s *secretSet) grantFor(request *flow.Flow) *grant {
	return s.grants[grantKey{request.Role(), request.Target().Host()}]
}

// Filter implements [forward.Filter].
func (f *Filter) Filter(r *forward.Outgoing) (forward.Reply, error) {
	if r.Flow.Admitted().RefusesCredentials() {
		if err := keepAnonymous(r); err != nil {
			return forward.Reply{}, err
		}
	}
	set := f.inForce.Load()
	h := set.hosts[r.Flow.Target().Host()]
	if h == nil {
		return forward.Reply{}, nil
	}
	g := set.grantFor(r.Flow)
	if g != nil {
		f.takeReplaced(set, g.sources)
	}
	set.mu.RLock()
	defer set.mu.RUnlock()
	if g != nil {
		if err := g.logIn(r); err != nil {
			return forward.Reply{}, err
		}
	}
	askForPlainReply(r.Header)
	return h.known.reply(), nil
}

// logIn leaves the request with no credentials but the role's secrets.
func (g *grant) logIn(r *forward.Outgoing) error {
	// A page chose the URL of a fetch, so that must not log in.
	if r.Fetch != nil {
		if logins := g.parseQuery(r.URI).logins(); len(logins) > 0 {
			r.Flow.SetSecret(logins[0].Name)
			return secretLeak(logins[0].Name, inURL)
		}
	}
	inHeaders, headerErr := g.swap(r.Header)
	inQuery, queryErr := g.swapQuery(r)
	if err := cmp.Or(headerErr, queryErr); err != nil {
		r.Flow.SetSecret(policy.RefusalIn(err).Lack.Secret)
		return err
	}
	used := slices.Concat(inHeaders, inQuery)
	if err := g.checkQuery(r.Flow.Target().Host(), r.URI, len(used) > 0); err != nil {
		return err
	}
	slices.Sort(used)
	delete(r.Header, "Cookie")
	r.Flow.SetSecret(strings.Join(slices.Compact(used), ","))
	return nil
}

// Mask returns text without any secret's value. It is for the text of records.
func (f *Filter) Mask(text string) string {
	set := f.inForce.Load()
	if len(set.sources) == 0 {
		return text
	}
	return set.all.known.scrubber.Load().scrubText(text)
}
