package policy_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
)

func TestURLTable(t *testing.T) {
	table := rows(t, "testdata/urls.tsv")
	p := load(t, "allow: [example-lab.com, '*.cdn.example']\ndeny: [bad.cdn.example]")
	for _, row := range table {
		var url string
		if err := json.Unmarshal([]byte(row[0]), &url); err != nil {
			t.Fatal(err)
		}
		if got := verdict(p, url, public); got != row[1] {
			t.Errorf("%q: got %s, want %s", url, got, row[1])
		}
	}
}

func TestAddressTable(t *testing.T) {
	table := rows(t, "testdata/addresses.tsv")
	p := load(t, "allow: [a.example]")
	for _, row := range table {
		want := strings.Replace(row[2], "public", "allow", 1)
		if got := verdict(p, "https://a.example/", row[0]); got != want {
			t.Errorf("answer %s: got %s, want %s", row[0], got, want)
		}
		literal := "https://" + netip.AddrPortFrom(netip.MustParseAddr(row[0]), 443).String()
		if want = strings.Replace(want, "allow", "not_allowlisted", 1); strings.Contains(row[0], "%") {
			want = "invalid_target"
		}
		if got := verdict(p, literal, public); got != want {
			t.Errorf("%s: got %s, want %s", literal, got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	const opened = "allow: [{host: a.example, addresses: [0.0.0.0/0, '::/0']}]"
	for _, c := range []struct{ policy, url, answer, want string }{
		{"allow: []", "https://a.example/", public, "not_allowlisted"},
		{"allow:", "https://a.example/", public, "not_allowlisted"},
		{"", "https://a.example/", public, "not_allowlisted"},
		{"allow: ['*']", "https://a.example/", public, "allow"},
		{"allow: ['*']", "https://8.8.8.8/", "", "not_allowlisted"},
		{"allow: ['*']", "https://a.example:80/", public, "not_https"},
		{"allow: ['*']", "file:///etc/passwd", public, "not_https"},
		{"allow: ['*']", "https://a.example/", "", "unresolvable"},
		{"allow: [8.8.8.8]", "https://[::ffff:8.8.8.8]/", "10.0.0.1", "allow"},
		{"allow: ['2606:4700::1']", "https://[2606:4700:0::1]/", "", "allow"},
		{"allow: [bücher.example]", "https://xn--bcher-kva.example/", public, "allow"},
		{"allow: [A.Example.]", "https://a.example/", public, "allow"},
		{"allow: ['*']\ndeny: [kite.example]", "https://\u212Aite.example./", public, "denylisted"},
		{"allow: [x.a.example]\ndeny: ['*.a.example']", "https://x.a.example/", public, "denylisted"},
		{"allow: [8.8.8.8]\ndeny: [8.8.8.0/24]", "https://8.8.8.8/", "", "denylisted"},
		{"allow: ['*']\ndeny: [8.8.8.0/24]", "https://a.example/", "64:ff9b::808:808", "denylisted"},
		{"allow: ['*']\ndeny: [8.8.8.8]", "https://a.example/", "::ffff:8.8.8.8", "denylisted"},
		{"allow: ['*']\ndeny: ['::ffff:8.8.8.0/120']", "https://a.example/", "8.8.8.8", "denylisted"},
		{"allow: ['*']\ndeny: [8.8.8.8]", "https://a.example/", "169.254.169.254 8.8.8.8", "denylisted"},
		{"allow: ['*']", "https://a.example/", public + " 10.0.0.1", "private"},
		{"allow: ['*']", "https://a.example/", "10.0.0.1 169.254.169.254 127.0.0.1", "metadata"},

		// Only the most specific pattern counts, and each entry as a whole.
		{"allow: ['*', {host: a.example, ports: [8443]}]", "https://a.example/", public, "port_not_allowed"},
		{"allow: ['*.a.example', {host: '*.b.a.example', ports: [1]}]", "https://c.b.a.example/", public, "port_not_allowed"},
		{"allow: [a.example, {host: a.example, ports: [8443]}]", "https://a.example:8443/", public, "allow"},
		{"allow: [a.example, {host: a.example, ports: [1], addresses: [10.0.0.0/8]}]", "https://a.example/", "10.0.0.1", "private"},
		{"allow: [{host: a.example, addresses: [10.0.0.1]}, {host: a.example, addresses: [10.0.0.2]}]", "https://a.example/", "10.0.0.1 10.0.0.2", "private"},
		{"allow: [a.example, {host: a.example, addresses: [10.0.0.1]}]", "https://a.example/", "10.0.0.1 " + public, "allow"},

		{opened, "https://a.example/", "127.0.0.1 10.0.0.1 198.18.0.1 ::1", "allow"},
		{opened, "https://a.example/", "100.100.100.200", "metadata"},
		{opened, "https://a.example/", "64:ff9b::a9fe:a9fe", "metadata"},
		{opened, "https://a.example/", "169.254.1.1", "link_local"},
		{opened, "https://a.example/", "0.0.0.0", "reserved"},
		{opened, "https://a.example/", "::", "reserved"},
		{opened, "https://a.example/", "224.0.0.1", "reserved"},
		{opened, "https://10.0.0.1/", "", "private"},
	} {
		if got := verdict(load(t, c.policy), c.url, c.answer); got != c.want {
			t.Errorf("%q, %s -> [%s]: got %s, want %s", c.policy, c.url, c.answer, got, c.want)
		}
	}
}

func TestZeroValuesRefuse(t *testing.T) {
	if got := verdict(&policy.Policy{}, "https://a.example/", public); got != "not_allowlisted" {
		t.Errorf("zero Policy: %s", got)
	}
	p := load(t, "allow: ['*']")
	if _, err := p.Admit("", policy.Target{}); reason(err) != "invalid_target" {
		t.Errorf("zero Target: %v", err)
	}
	if _, err := (policy.Admitted{}).Pin(addrs(public)); err == nil {
		t.Error("a zero Admitted was pinned")
	}
	admitted, _ := admit(p, "", "https://a.example/")
	if _, err := admitted.Pin([]netip.Addr{{}}); reason(err) != "reserved" {
		t.Errorf("zero Addr: %v", err)
	}
}

func TestPinnedAddressesAreUnmappedAndCarryThePort(t *testing.T) {
	admitted, _ := admit(load(t, "allow: [{host: a.example, ports: [8443]}]"), "", "https://a.example:8443/")
	pinned, err := admitted.Pin(addrs("::ffff:8.8.8.8"))
	if want := []netip.AddrPort{netip.MustParseAddrPort("8.8.8.8:8443")}; err != nil || !slices.Equal(pinned.Addrs(), want) {
		t.Errorf("got %v, %v", pinned.Addrs(), err)
	}
}

func TestCanonicalTargets(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://A.Example.:443":          "a.example /",
		"https://a.example:8443/x/?q=1#f": "a.example:8443 /x/",
		"https://a.example?q=/@b.example": "a.example /",
		"https://a.example#@b.example/":   "a.example /",
		"https://a_b.example/%41":         "a_b.example /%41",
		"https://[2606:4700:0::1]/":       "[2606:4700::1] /",
		"https://１２７。０。０。１/":              "127.0.0.1 /",
	} {
		got, err := policy.ParseURL(raw)
		if err != nil || got.Authority()+" "+got.Path() != want {
			t.Errorf("%s: got %q %q, %v; want %q", raw, got.Authority(), got.Path(), err, want)
		}
	}
}

func TestInvalidTargets(t *testing.T) {
	for _, authority := range []string{
		"", ":443", "a..b:443", ".:443", "a.example..:443", "0x7f000001:443", "0177.0.0.1:443", "1.2.3.4.:443", "a.0x:443",
		"１２７.１:443", "[1.2.3.4]:443", "[::1:443", "::1:443", "[fe80::1%25eth0]:443", "u:p@a.example:443", `a.example\.b.example:443`,
		"a%2eexample:443", "a／b.example:443", "*.a.example:443", "a.example:0", "a.example:0443", "a.example:65536",
		"a.example:+443", "a.example:", "a b:443", strings.Repeat("a", 64) + ".example:443", strings.Repeat("a.", 127) + "a:443",
	} {
		if _, err := policy.ParseAuthority(authority); reason(err) != "invalid_target" {
			t.Errorf("CONNECT %q: %v", authority, err)
		}
		if _, err := policy.ParseURL("https://" + authority + "/"); reason(err) != "invalid_target" {
			t.Errorf("https://%s/: %v", authority, err)
		}
	}
	for _, authority := range []string{"a.example", "a.example:443/x", "a.example:443?x"} {
		if _, err := policy.ParseAuthority(authority); reason(err) != "invalid_target" {
			t.Errorf("CONNECT %q: %v", authority, err)
		}
	}
	for _, tail := range []string{" x", "\u0085", "\u2028", "\u202e", "\xff", "%zz", "?a\n", strings.Repeat("a", 64<<10)} {
		if _, err := policy.ParseURL("https://a.example/" + tail); reason(err) != "invalid_target" {
			t.Errorf("path %.20q: %v", tail, err)
		}
	}
}
