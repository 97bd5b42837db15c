package policy_test

import (
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
)

const public = "93.184.216.34"

// loadFiles loads p.yml, with s.yml beside it, from a new working directory.
func loadFiles(t *testing.T, text, sources string) (*policy.Policy, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"p.yml": text, "s.yml": sources} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return policy.Load(policy.Config{File: "p.yml"})
}

func load(t *testing.T, body string) *policy.Policy {
	t.Helper()
	p, err := loadFiles(t, "version: 1\n"+body, "")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func addrs(list string) (answer []netip.Addr) {
	for _, s := range strings.Fields(list) {
		answer = append(answer, netip.MustParseAddr(s))
	}
	return answer
}

func admit(p *policy.Policy, role, url string) (policy.Admitted, error) {
	target, err := policy.ParseURL(url)
	if err != nil {
		return policy.Admitted{}, err
	}
	return p.Admit(role, target)
}

// verdict returns "allow" or the reason for a URL whose name has that answer.
func verdict(p *policy.Policy, url, answer string) string {
	admitted, err := admit(p, "", url)
	if err == nil {
		_, err = admitted.Pin(addrs(answer))
	}
	return reason(err)
}

func reason(err error) string {
	if err == nil {
		return "allow"
	}
	if r, ok := errors.AsType[*policy.Refusal](err); ok {
		return string(r.Reason)
	}
	return "untyped: " + err.Error()
}

// rows returns a table's rows, without its comments and heading.
func rows(t testing.TB, path string) (table [][]string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "#") {
			table = append(table, strings.Split(strings.TrimSpace(line), "\t"))
		}
	}
	if len(table) < 2 {
		t.Fatalf("%s has no rows", path)
	}
	return table[1:]
}
