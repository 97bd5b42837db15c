package soak

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"

	"github.com/miekg/dns"

	"github.com/fetchgate/fetchgate/test/rig"
)

// A mood is how a server misbehaves.
type mood int32

const (
	healthy mood = iota
	silent
	slow
	rebinding // to an address that the policy does not open
	forging   // answers another question
	garbling
	resetting
)

type moody struct{ mood atomic.Int32 }

func (m *moody) set(to mood) (heal func()) {
	m.mood.Store(int32(to))
	return func() { m.set(healthy) }
}

const forbiddenIP = "127.0.0.2"

// A nameServer knows every name but those that start with x, with a TTL of zero.
type nameServer struct {
	moody
	addr  string
	heard sync.Map // of hosts
}

func newNameServer(t *testing.T) *nameServer {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.Must(t, err)
	n, started := &nameServer{addr: conn.LocalAddr().String()}, make(chan struct{})
	server := &dns.Server{PacketConn: conn, Handler: n, NotifyStartedFunc: func() { close(started) }}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return n
}

func (n *nameServer) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	q, reply, ip, now := query.Question[0], new(dns.Msg).SetReply(query), "127.0.0.1", mood(n.mood.Load())
	n.heard.Store(strings.TrimSuffix(q.Name, "."), true)
	reply.RecursionAvailable = true
	switch {
	case now == silent:
		return
	case now == slow:
		time.Sleep(time.Second) // long enough to be asked again
	case now == forging:
		reply.Question[0].Name = "other.test."
	case now == rebinding, q.Name[0] == 'l':
		ip = forbiddenIP
	}
	if q.Name[0] == 'x' {
		reply.Rcode = dns.RcodeNameError
	} else if q.Qtype == dns.TypeA {
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(ip)}}
	}
	packet, _ := reply.Pack() // it is well-formed
	if now == garbling {
		packet = packet[:len(packet)-3]
	}
	_, _ = w.Write(packet) // the proxy may have left
}

var serverHello = rig.TLSRecord(rig.Handshake, "\x02\x00\x00\x22\x03\x03"+strings.Repeat("r", 32))

// An origin answers a ClientHello and then echoes. It spares the load the cost of TLS.
type origin struct {
	moody
	port int
	seen sync.Map // of the hosts named by the bytes that came; "" if they named none
}

func newOrigin(t *testing.T, hello string) *origin {
	ln := rig.Listen(t, "127.0.0.1:0")
	o := &origin{port: ln.Addr().(*net.TCPAddr).Port}
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go o.serve(conn, hello)
		}
	}()
	return o
}

func (o *origin) serve(conn net.Conn, hello string) {
	defer conn.Close()
	buf, at := make([]byte, len(hello)), strings.Index(hello, firstHost)
	if n, err := io.ReadFull(conn, buf); err != nil {
		if n > 0 {
			o.seen.Store("", true)
		}
		return
	}
	o.seen.Store(string(buf[at:at+len(firstHost)]), true)
	switch mood(o.mood.Load()) {
	case silent:
		_, _ = io.Copy(io.Discard, conn)
	case resetting:
		_, _ = io.WriteString(conn, serverHello)
		_, _ = conn.Read(buf[:1])
		reset(conn)
	default:
		_, _ = io.WriteString(conn, serverHello)
		// Hiding the type keeps io.Copy from holding pipes.
		_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 8<<10))
	}
}
