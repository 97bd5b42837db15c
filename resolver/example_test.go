package resolver_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/resolver"
)

func Example() {
	// A name server on loopback that gives every name one address.
	conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer conn.Close()
	go func() {
		_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, q *dns.Msg) {
			reply := new(dns.Msg).SetReply(q)
			if q.Question[0].Qtype == dns.TypeA {
				reply.Answer = []dns.RR{must(dns.NewRR(q.Question[0].Name + " 60 A 127.0.0.1"))}
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	server := must(resolver.ParseServer(conn.LocalAddr().String()))
	r := must(resolver.New(resolver.Config{Servers: []netip.AddrPort{server}}))

	// Only a target that the policy admitted can be looked up.
	p := must(policy.Load(policy.Config{Allow: []string{"docs.example.com"}}))
	admitted := must(p.Admit("", must(policy.ParseURL("https://docs.example.com/"))))
	addrs := must(r.Lookup(context.Background(), admitted))
	fmt.Println(addrs)

	// The policy, not the resolver, judges the answer.
	_, err := admitted.Pin(addrs)
	fmt.Println("refused:", err != nil)
	// Output:
	// [127.0.0.1]
	// refused: true
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
