package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/yamlnode"
)

// A test is one item of a policy's tests list.
type test struct {
	place, url, want string
	role, method     string
	resolves         []netip.Addr
}

// A TestResult is the outcome of one of the policy's own tests.
type TestResult struct {
	Position string // file:line
	URL      string
	Want     string // allow, deny or a reason
	Got      string // allow or a reason
	Passed   bool
}

// Test runs the policy's tests, offline and enforcing. One without resolves
// stops before the address checks.
func (p *Policy) Test() []TestResult {
	p = p.Enforcing()
	results := make([]TestResult, len(p.tests))
	for i, t := range p.tests {
		got := "allow"
		if r, refused := errors.AsType[*Refusal](p.runTest(t)); refused {
			got = string(r.Reason)
		}
		results[i] = TestResult{t.place, t.url, t.want, got, got == t.want || t.want == "deny" && got != "allow"}
	}
	return results
}

func (p *Policy) runTest(t test) error {
	target, err := ParseRequestTarget(t.url)
	if err != nil {
		return err
	}
	request := &Request{Method: t.method}
	_, err = p.Judge(Question{Role: t.role, Target: target, Request: request, Resolved: t.resolves})
	return err
}

func (f yamlFile) testItem(n *yaml.Node) error {
	keys, err := f.fields(n, "a test", "url", "want", "resolves", "role", "method")
	if err != nil {
		return err
	}
	if keys["url"] == nil || keys["want"] == nil {
		return hint.Add(f.errorf(n, "a test needs url and want"),
			"write {url: \"https://example.com/\", want: allow}")
	}
	t := test{place: f.place(n), method: "GET"}
	if t.url, err = scalar(f, keys["url"], "url", verbatim); err != nil {
		return err
	}
	if t.want, err = scalar(f, keys["want"], "want", parseWant); err != nil {
		return err
	}
	if t.resolves, err = scalars(f, keys["resolves"], "resolves", parseAnswer); err != nil {
		return err
	}
	if n := keys["method"]; n != nil {
		if t.method, err = scalar(f, n, "method", parseMethod); err != nil {
			return err
		}
	}
	if n := keys["role"]; n != nil {
		// Otherwise a typo would make any "want: deny" pass.
		if t.role = yamlnode.Text(n); f.policy.roles[t.role] == nil {
			return hint.Addf(f.errorf(n, "there is no role %q", t.role),
				"the roles are %v", f.policy.Roles())
		}
	}
	f.policy.tests = append(f.policy.tests, t)
	return nil
}

func parseAnswer(s string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(s)
	if err != nil {
		return addr, fmt.Errorf("%q is not an IP address", s)
	}
	return addr, nil
}

func parseWant(s string) (string, error) {
	wants := []Reason{
		"allow", "deny", InvalidTarget, Metadata, LinkLocal, Loopback, Private, Reserved,
		NotHTTPS, Denylisted, NotAllowlisted, PortNotAllowed, MethodNotAllowed, PathNotAllowed,
		OperationNotAllowed,
	}
	want := strings.ToLower(s)
	if !slices.Contains(wants, Reason(want)) {
		return "", hint.Addf(fmt.Errorf("a test cannot want %q", s), "choose from %v", wants)
	}
	return want, nil
}
