package policy_test

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
)

var (
	canonicalHost = regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f:]+)$`)
	ascii         = regexp.MustCompile(`^[[:ascii:]]*$`)
)

// What parses is canonical, and is the place where net/url would go.
func FuzzTarget(f *testing.F) {
	for _, row := range rows(f, "testdata/urls.tsv") {
		var raw string
		if err := json.Unmarshal([]byte(row[0]), &raw); err != nil {
			f.Fatal(err)
		}
		f.Add(raw)
		f.Add(strings.TrimPrefix(strings.TrimSuffix(raw, "/"), "https://") + ":443")
	}
	f.Fuzz(func(t *testing.T, raw string) {
		target, err := policy.ParseURL(raw)
		if tunnel, tunnelErr := policy.ParseAuthority(raw); tunnelErr == nil {
			raw = "https://" + raw
			if target, err = policy.ParseURL(raw); err != nil || target.Authority() != tunnel.Authority() {
				t.Fatalf("CONNECT goes to %q, and the URL to %q, %v", tunnel.Authority(), target.Authority(), err)
			}
		}
		if err != nil || target.Host() == "" || target.Port() == 0 {
			return
		}
		again, err := policy.ParseURL("https://" + target.Authority() + target.Path())
		if err != nil || again.Authority() != target.Authority() || again.Path() != target.Path() || !canonicalHost.MatchString(target.Host()) {
			t.Fatalf("%+v is not canonical: %+v, %v", target, again, err)
		}
		u, err := url.Parse(raw)
		if err != nil || !ascii.MatchString(u.Host) {
			return
		}
		host := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
		if addr, err := netip.ParseAddr(host); err == nil {
			host = addr.Unmap().String()
		}
		if u.User != nil || host != target.Host() || u.Port() != "" && u.Port() != strconv.Itoa(int(target.Port())) {
			t.Fatalf("got %q, but net/url reads %q", target.Authority(), u.Host)
		}
	})
}

// No lax origin can read an allowed path as one outside its pattern, whether or
// not it takes an encoded slash for a slash.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		"/a/b", "/%2e%2e/x", "/..;/x", "/a%252f..", `/..\x`, "/caf%C3%A9", "/a%3F/..", "/%25%32%65./x", "//a",
		"%2fa", "%2f..%2fx", "%252fa", "%00a", "/a%2f..%2f..%2fx", "/a/z", "/a%2fz", "%2fa/z", "/a%2fb/z",
	} {
		f.Add(seed)
	}
	patterns := map[string]*regexp.Regexp{
		"/blog/**":  regexp.MustCompile(`^/blog(/|$)`),
		"/blog/*/z": regexp.MustCompile(`^/blog/[^/]+/z$`),
	}
	policies := map[string]*policy.Policy{}
	for pattern := range patterns {
		file := filepath.Join(f.TempDir(), "p.yml")
		text := "version: 1\nallow: [{host: a.example, paths: [" + pattern + "]}]"
		p, err := loadAt(f, file, []byte(text), policy.Config{File: file})
		if err != nil {
			f.Fatal(err)
		}
		policies[pattern] = p
	}
	f.Fuzz(func(t *testing.T, tail string) {
		for pattern, within := range patterns {
			admitted, err := admit(policies[pattern], "", "https://a.example/blog"+tail)
			if err == nil {
				admitted, err = admitted.Permit(policy.Request{Method: "GET"})
			}
			if err != nil {
				continue
			}
			for _, lax := range laxReadings(admitted.Target().Path(), pattern == "/blog/**") {
				if !within.MatchString(lax) {
					t.Fatalf("%s allows it, but an origin may read %q", pattern, lax)
				}
			}
		}
	})
}

var (
	percentEscape  = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	pathParameters = regexp.MustCompile(`;[^/]*`)
)

// laxReadings returns where origins might take a path, after each round of decoding.
// With prefixOnly, the slash that ends /blog may be encoded, as npm's is after a scope.
func laxReadings(read string, prefixOnly bool) (readings []string) {
	if prefixOnly {
		read = regexp.MustCompile(`^/blog%2[fF]`).ReplaceAllString(read, "/blog/")
	}
	for last := ""; read != last; {
		cut, _, _ := strings.Cut(read, "?")
		for _, s := range []string{read, cut} {
			s = strings.ReplaceAll(s, `\`, "/")
			readings = append(readings, path.Clean(pathParameters.ReplaceAllString(s, "")))
		}
		last = read
		read = percentEscape.ReplaceAllStringFunc(read, func(s string) string {
			decoded, _ := url.PathUnescape(s)
			return decoded
		})
	}
	return readings
}

func loadAt(t testing.TB, file string, text []byte, c policy.Config) (*policy.Policy, error) {
	t.Helper()
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return policy.Load(c)
}

// fuzzFile requires that a file either fails with its name and a line, or loads
// and still refuses what no policy can allow.
func fuzzFile(f *testing.F, config func(file string) policy.Config, examples ...string) {
	for _, name := range examples {
		text, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	file := filepath.Join(f.TempDir(), "f.yml")
	if err := os.WriteFile(filepath.Join(filepath.Dir(file), "sources.yml"), []byte("sources: [{url: 'https://a.example'}]"), 0o600); err != nil {
		f.Fatal(err)
	}
	located := regexp.MustCompile(`^.*f\.yml:\d+: `)
	f.Fuzz(func(t *testing.T, text []byte) {
		if regexp.MustCompile(`(?i)sources\W*:\W*(/|\.\.)`).Match(text) {
			t.Skip("it would read a file outside the test's folder")
		}
		p, err := loadAt(t, file, text, config(file))
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("the error names no file and line: %v", err)
			}
			return
		}
		p.Test()
		for _, c := range [][2]string{{"https://a.example/", "169.254.169.254"}, {"https://a.example/", "0.0.0.0"}, {"http://a.example/", public}, {"https://10.0.0.1/", ""}} {
			for _, role := range p.AllRoles() {
				admitted, _ := admit(p, role, c[0])
				if _, err := admitted.Pin(addrs(c[1])); err == nil {
					t.Fatalf("it allows %q to %q", c, role)
				}
			}
		}
	})
}

func FuzzPolicyFile(f *testing.F) {
	f.Add([]byte("mode: report\nallow: [&e {host: '*', ports: [443], addresses: [0.0.0.0/0], inspect: true}, *e]\ndeny: [8.8.8.0/24, '*.b.example']"))
	fuzzFile(f, func(file string) policy.Config { return policy.Config{File: file} }, "../configs/fetchgate.yml", "../configs/pipeline.yml")
}

func FuzzSourcesFile(f *testing.F) {
	f.Add([]byte("defaults: &d {trust: rumor}\nsources:\n- {<<: *d, id: a, url: 'https://a.example/x', enabled: yes}\n- {url: 'https://a.example', trust: x}"))
	fuzzFile(f, func(file string) policy.Config { return policy.Config{Sources: []string{file}} }, "../configs/sources.yml")
}
