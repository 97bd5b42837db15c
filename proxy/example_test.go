package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy"
	"github.com/fetchgate/fetchgate/resolver"
)

func Example() {
	server := must(proxy.New(proxy.Config{
		Policy:   must(policy.Load(policy.Config{Allow: []string{"docs.example.com"}})),
		Resolver: must(resolver.New(resolver.Config{Servers: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:53")}})),
		Audit:    io.Discard, // give it a file
	}))
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(ln) }()

	// A host that is not listed is refused before any DNS query.
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: ln.Addr().String()})}}
	_, err := client.Get("https://other.example.com/")
	fmt.Println(err)

	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err) // audit records were lost
	}
	// Output:
	// Get "https://other.example.com/": Blocked by fetchgate: not_allowlisted
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
