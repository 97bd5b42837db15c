package flow

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/hello"
	"github.com/fetchgate/fetchgate/proxy/internal/login"
)

// ReadConnect takes a tunnel's login and target from its CONNECT.
func (f *Flow) ReadConnect(r *http.Request) error {
	// r.Host would not do, as it has lost any userinfo and path.
	targetErr := f.parseTarget(r.RequestURI, policy.ParseAuthority)
	return cmp.Or(f.logIn(r), targetErr)
}

// ReadRequest takes what a policy judges from a request. Outside a tunnel, that
// includes the login.
func (f *Flow) ReadRequest(r *http.Request) error {
	request := policy.NewRequest(r.Method, r.RequestURI, r.Header, r.ContentLength != 0)
	f.request = &request

	var err error
	if f.InTunnel() {
		f.resolved = f.tunnel.firstAnswer() // Even a refusal's record shows where the tunnel leads.
		err = f.parseInnerTarget(r)
	} else {
		targetErr := f.parseTarget(r.RequestURI, policy.ParseRequestTarget)
		err = cmp.Or(f.logIn(r), targetErr)
	}
	// A method is a token, like a header's name. net/http checks that only in HTTP/1.
	if err == nil && !httpguts.ValidHeaderFieldName(r.Method) {
		return invalid("the method is malformed")
	}
	return err
}

func (f *Flow) logIn(r *http.Request) error {
	identity, err := f.rules.Logins.Check(r.Header, f.client.IP)
	f.identity = identity
	f.lacksLogin = errors.Is(err, login.ErrMissing)
	if err == nil {
		f.uncountChallenge()
	}
	return err
}

// parseTarget sets the target from its text on the wire.
func (f *Flow) parseTarget(raw string, parse func(string) (policy.Target, error)) error {
	target, err := parse(raw)
	if err == nil && hasUnicodeHost(raw) {
		target = policy.Target{}
		err = invalid("the host is not ASCII")
	}
	if err == nil {
		target, err = f.table.behindStandIn(target)
	}
	f.target = target
	if target.Host() == "" {
		f.unparsed = audit.Redact(raw)
	}
	return err
}

// hasUnicodeHost finds a name that the client should have converted itself.
// Converting it here could pick another host than the client means.
func hasUnicodeHost(raw string) bool {
	if _, rest, ok := strings.Cut(raw, "://"); ok {
		raw = rest
	}
	i := strings.IndexFunc(raw, func(r rune) bool {
		return r > '~' || r == '/' || r == '?' || r == '#'
	})
	return i >= 0 && raw[i] > '~'
}

// parseInnerTarget sets the target of a request in a tunnel, whose host and port it must name.
func (f *Flow) parseInnerTarget(r *http.Request) error {
	tunnel := f.tunnel.target
	if r.Method == http.MethodConnect {
		f.target = tunnel
		return &policy.Refusal{Reason: policy.MethodNotAllowed, Detail: "a tunnel may not hold another"}
	}
	url := r.RequestURI
	if strings.HasPrefix(url, "/") {
		url = "https://" + tunnel.Authority() + url
	}
	if err := f.parseTarget(url, policy.ParseRequestTarget); err != nil {
		return err
	}

	// HTTP/2 can have a Host header beside :authority.
	hosts := append([]string{r.Host, f.target.Authority()}, r.Header["Host"]...)
	for _, host := range hosts {
		if !hostMeans(host, tunnel) {
			f.target = withPath(tunnel, f.target.Path())
			detail := "the request is for " + strconv.Quote(audit.Redact(host))
			return &policy.Refusal{Reason: policy.HostMismatch, Detail: detail}
		}
	}
	if f.target.Port() != tunnel.Port() {
		return &policy.Refusal{Reason: policy.HostMismatch, Detail: "the request is for another port"}
	}
	return nil
}

// withPath returns a path at a tunnel's target, or that target if there is no path.
func withPath(tunnel policy.Target, path string) policy.Target {
	target, err := policy.ParseRequestTarget("https://" + tunnel.Authority() + path)
	if err != nil || path == "" {
		return tunnel
	}
	return target
}

// hostMeans reports whether a Host value, whose port is optional, names t.
func hostMeans(host string, t policy.Target) bool {
	hasPort := strings.LastIndexByte(host, ':') > strings.LastIndexByte(host, ']')
	if !hasPort {
		host += ":" + strconv.Itoa(int(t.Port()))
	}
	named, err := policy.ParseAuthority(host)
	return err == nil && !hasUnicodeHost(host) && named.Host() == t.Host() && named.Port() == t.Port()
}

// CheckHello requires a hello to name the tunnel's host, or nothing for an IP literal.
func (f *Flow) CheckHello(h hello.Hello) error {
	f.ech = h.ECH
	ok := h.ServerName == ""
	if !f.target.Addr().IsValid() {
		// Comparing the lengths keeps out Unicode's case folding, such as the Kelvin sign for k.
		name := strings.TrimSuffix(h.ServerName, ".")
		ok = len(name) == len(f.target.Host()) && strings.EqualFold(name, f.target.Host())
	}
	if ok {
		return nil
	}
	f.wrongSNI = safetext.Cut(h.ServerName, 256)
	return &policy.Refusal{Reason: policy.SNIMismatch}
}
