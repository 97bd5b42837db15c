package resolver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzResolvConf(f *testing.F) {
	f.Add([]byte("\uFEFF# a\r\nsearch x\nnameserver 127.0.0.1 ; b\nNameserver [::1]:5353\nnameserver fe80::1%eth0\nnameserver x"))
	path := filepath.Join(f.TempDir(), "resolv.conf")
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		servers, err := SystemServers(path)
		if err == nil {
			_, err = New(Config{Servers: servers})
		}
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("got %v, %v", servers, err)
		}
	})
}
