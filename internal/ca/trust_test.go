package ca

import (
	"testing"
)

// BenchmarkTrust measures what inspection adds to the start of a run, with this machine's roots.
func BenchmarkTrust(b *testing.B) {
	authority, err := Ephemeral([]string{"a.test"})
	if err != nil {
		b.Fatal(err)
	}
	options := TrustOptions{Dir: b.TempDir(), Warn: func(m string) { b.Fatal(m) }}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Trust(authority, options); err != nil {
			b.Fatal(err)
		}
	}
}
