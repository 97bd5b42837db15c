package resolver

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestParseServer(t *testing.T) {
	for in, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:53", "127.0.0.1:5353": "127.0.0.1:5353",
		"::1": "[::1]:53", "[::1]": "[::1]:53", "[::1]:5353": "[::1]:5353", "::1%lo": "[::1%lo]:53",
	} {
		if got, err := ParseServer(in); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", in, got, err, want)
		}
	}
	for _, in := range []string{"", "localhost", "ns.test:53", "127.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "[127.0.0.1]", "[::1", ":53", "\x1b[2J"} {
		if got, err := ParseServer(in); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", in)) {
			t.Errorf("%q: got %v, %v, want an error that quotes it", in, got, err)
		}
	}
}

func TestSystemServers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	if _, err := SystemServers(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("missing file: got %v, want an error that names it", err)
	}
	for _, tc := range []struct{ text, want string }{
		{"search test\noptions ndots:5\nnameserver 127.0.0.2\nnameserver ::1", "[127.0.0.2:53 [::1]:53]"},
		{"\uFEFFNameServer\t127.0.0.1# ours\r\n\r\n;nameserver 127.0.0.2\r\n", "[127.0.0.1:53]"},
		{"nameserver ns.test\nnameserver 127.0.0.1\nnameserver 127.0.0.1\n", "[127.0.0.1:53]"},
		{"", path + ": no nameserver line"},
		{"nameserver\n# nameserver 127.0.0.1\n", path + ": no nameserver line"},
		{"\nnameserver ns.test\n", path + `:2: no usable nameserver: DNS server "ns.test"`},
		{"nameserver 127.0.0.1" + strings.Repeat("\n", 1<<20), path},
	} {
		if err := os.WriteFile(path, []byte(tc.text), 0o600); err != nil {
			t.Fatal(err)
		}
		servers, err := SystemServers(path)
		got := fmt.Sprint(servers)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%.60q: got %s, want %s", tc.text, got, tc.want)
		}
	}
}
