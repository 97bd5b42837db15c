package check

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/weburl"
	"github.com/fetchgate/fetchgate/policy"
)

// A Checker gives the verdicts of fetchgate check.
type Checker struct {
	Policy   *policy.Policy
	Role     string
	Method   string // from [ParseMethod]
	Resolver *Resolver
	// ScreenURL is the proxy's function of that name. Importing it here would link the
	// whole proxy into build-backlog.
	ScreenURL func(*policy.Policy, policy.Admitted, policy.Request, string) (leaked string, err error)

	starts map[weburl.Key]bool // the role's start URLs, once one has been asked for
}

// A Result is the verdict on one URL.
type Result struct {
	Input   string // as it was given
	Record  audit.Record
	Refusal *policy.Refusal // nil if the URL is allowed
	LeftOut []string        // what the proxy would still judge
}

// ParseMethod returns the value of --method in upper case.
func ParseMethod(text string) (string, error) {
	method := strings.ToUpper(text)
	if !httpguts.ValidHeaderFieldName(method) { // Both are tokens.
		return "", fmt.Errorf("--method: %q is not an HTTP method", method)
	}
	if method == http.MethodConnect {
		return "", hint.New("--method: CONNECT only opens the tunnel",
			"give the method of the request inside it")
	}
	return method, nil
}

// Check judges a URL, a host or a host:port.
func (c *Checker) Check(ctx context.Context, input string) Result {
	target, err := parseInput(input)
	record := c.newRecord(target, input)
	if err != nil {
		return c.decide(input, record, err)
	}
	sent, _, _ := strings.Cut(input, "#")
	request := policy.NewRequest(c.Method, sent, nil, false)
	record.SetRequest(request)
	verdict, err := Judge(ctx, c.Policy, c.Role, request, target, c.Resolver)
	record.SetVerdict(verdict)
	if err != nil {
		return c.decide(input, record, err)
	}
	if verdict.Admitted.Inspected() {
		record.Secret, err = c.ScreenURL(c.Policy, verdict.Admitted, request, sent)
	}
	result := c.decide(input, record, err)
	if err == nil {
		result.LeftOut = c.leftOut(verdict.Admitted, input)
	}
	return result
}

// RefuseInput returns the result for input that could not be read, which label stands for.
func (c *Checker) RefuseInput(label, why string) Result {
	refusal := &policy.Refusal{Reason: policy.InvalidTarget, Detail: why}
	return c.decide(label, c.newRecord(policy.Target{}, label), refusal)
}

var hostAndPort = regexp.MustCompile(`^[^/]+:[0-9]+$`)

func parseInput(text string) (policy.Target, error) {
	if !strings.ContainsAny(text, ":/") || hostAndPort.MatchString(text) {
		return policy.ParseURL("https://" + text + "/")
	}
	target, err := policy.ParseRequestTarget(text)
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if refused && !strings.Contains(text, ":") && text[0] != '/' {
		refusal.Hint = "write https://" + audit.Redact(text)
	}
	return target, err
}

func (c *Checker) newRecord(target policy.Target, input string) audit.Record {
	record := audit.New(audit.Check, c.Policy)
	record.Role = c.Role
	record.SetRequest(policy.Request{Method: c.Method})
	record.SetTarget(target, input)
	return record
}

func (c *Checker) decide(input string, record audit.Record, err error) Result {
	result := Result{Input: input, Record: record}
	if err != nil {
		result.Refusal = policy.RefusalIn(err)
		c.hintAtRole(result.Refusal)
	}
	result.Record.Decide(err)
	result.Record.Time = time.Now()
	return result
}

// hintAtRole replaces the advice to list a host at the top level, which would
// open it to every role and undo any role's methods for it.
func (c *Checker) hintAtRole(refusal *policy.Refusal) {
	roles := c.Policy.Roles()
	unlisted := refusal.Reason == policy.NotAllowlisted || refusal.Reason == policy.PortNotAllowed
	if len(roles) == 0 || !unlisted {
		return
	}
	if c.Role == "" {
		refusal.Hint = "only the top-level entries were judged; give --role, one of " + strings.Join(roles, ", ")
	} else {
		refusal.Hint = "in the role " + c.Role + ", " + refusal.Hint
	}
}

func (c *Checker) leftOut(admitted policy.Admitted, input string) []string {
	var parts []string
	if admitted.HasOwnSecret() || admitted.RefusesCredentials() {
		parts = append(parts, "credentials in headers, which only the proxy judges")
	}
	if admitted.Protocol() == protocol.Reading {
		parts = append(parts, "the body, which the proxy admits only if it just reads")
	} else if NeedsBody(admitted, c.Method) {
		parts = append(parts, "the body, which only the proxy judges against api and permit")
	}
	if admitted.NeedsLink() && !c.isStart(input) {
		parts = append(parts, "whether the URL was linked, which only the proxy knows")
	}
	return parts
}

// isStart reports whether input, which parseInput has accepted, is a start URL.
func (c *Checker) isStart(input string) bool {
	if c.starts == nil {
		c.starts = map[weburl.Key]bool{}
		for _, start := range c.Policy.Starts(c.Role) {
			// A backlog's URL may count as a link, which not every entry admits.
			if !start.FromBacklog || c.Policy.BacklogDistance(c.Role, start.URL) == 0 {
				c.starts[weburl.URL(start.URL).Key()] = true
			}
		}
	}
	if !strings.Contains(input, "://") {
		input = "https://" + input
	}
	url, ok := weburl.Parse(input)
	return ok && c.starts[url.Key()]
}
