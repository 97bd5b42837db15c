package direct

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

const (
	dnsPort    = 53
	ttlSeconds = 60
	// maxStreams bounds the clients that are served over TCP at once. Others wait their turn.
	maxStreams = 64
	streamIdle = 2 * time.Second
)

// serveDNS answers each query from the address to which it was sent, which is whatever
// server the client's settings name.
func (s *Server) serveDNS(conn *net.UDPConn) error {
	// A socket for both families reports every destination in the form of IPv6.
	if ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true) != nil {
		if err := ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true); err != nil {
			return err
		}
	}
	buf := make([]byte, dns.DefaultMsgSize)
	control := slices.Concat(ipv4.NewControlMessage(ipv4.FlagDst), ipv6.NewControlMessage(ipv6.FlagDst))
	s.serve(conn, func() error {
		n, controlBytes, _, client, err := conn.ReadMsgUDP(buf, control)
		if err != nil {
			return err
		}
		server := destinationIn(control[:controlBytes])
		if reply := s.reply(buf[:n], client); reply != nil {
			_, _, _ = conn.WriteMsgUDP(reply, sentFrom(server), client) // A client that has left needs no answer.
		} else {
			s.record(client.AddrPort(), netip.AddrPortFrom(server, dnsPort), udp)
		}
		return nil
	})
	return nil
}

// destinationIn returns the address in a datagram's control message.
func destinationIn(control []byte) netip.Addr {
	var v4 ipv4.ControlMessage
	var v6 ipv6.ControlMessage
	_, _ = v4.Parse(control), v6.Parse(control) // The kernel wrote it, in one of the two forms.
	addr, isIPv6 := netip.AddrFromSlice(v6.Dst)
	if !isIPv6 {
		addr, _ = netip.AddrFromSlice(v4.Dst)
	}
	return addr.Unmap()
}

// sentFrom returns the control message that gives a datagram its source.
func sentFrom(addr netip.Addr) []byte {
	if addr.Is4() {
		return (&ipv4.ControlMessage{Src: addr.AsSlice()}).Marshal()
	}
	return (&ipv6.ControlMessage{Src: addr.AsSlice()}).Marshal()
}

func (s *Server) serveDNSStreams(listener *net.TCPListener) {
	turns := make(chan struct{}, maxStreams)
	s.serve(listener, func() error {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return err
		}
		turns <- struct{}{}
		s.running.Go(func() {
			s.serveDNSStream(conn)
			<-turns
		})
		return nil
	})
}

func (s *Server) serveDNSStream(conn *net.TCPConn) {
	defer conn.Close()
	// Queries that have arrived can still be read after this.
	defer context.AfterFunc(s.closing, func() { _ = conn.CloseRead() })()
	stream := dns.Conn{Conn: conn}
	for isFirst := true; s.cut.Err() == nil; isFirst = false {
		_ = conn.SetDeadline(time.Now().Add(streamIdle)) // If it is closed, the read fails too.
		query, err := stream.ReadMsgHeader(nil)
		reply := s.reply(query, conn.RemoteAddr())
		if reply == nil {
			// A client that only connects and leaves, to see whether it is online, has been refused nothing.
			if isFirst && !errors.Is(err, io.EOF) {
				s.record(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort(), tcp)
			}
			return
		}
		if _, err := stream.Write(reply); err != nil {
			return
		}
	}
}

// reply returns nil for bytes that are no query.
func (s *Server) reply(packed []byte, client net.Addr) []byte {
	var query, reply dns.Msg
	if query.Unpack(packed) != nil || query.Response || len(query.Question) != 1 {
		return nil
	}
	question := query.Question[0]
	reply.SetReply(&query)
	reply.RecursionAvailable = true
	reply.Compress = true // The longest name then fits twice in a plain datagram.

	addrs := s.lookUp(question, client)
	if len(addrs) == 0 {
		reply.Rcode = dns.RcodeNameError
	}
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: ttlSeconds}
	for _, addr := range addrs {
		if addr.Is4() && question.Qtype == dns.TypeA {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		} else if addr.Is6() && question.Qtype == dns.TypeAAAA {
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	packed, _ = reply.Pack() // It is nil if that fails.
	return packed
}

// lookUp returns the addresses of a question's name. A name that no entry allows is recorded
// when it is first seen, and so once for all the queries that make up a lookup.
func (s *Server) lookUp(question dns.Question, client net.Addr) []netip.Addr {
	name := canonical(question.Name)
	if question.Qtype != dns.TypeA && question.Qtype != dns.TypeAAAA {
		name = withoutService(name)
	}
	name = s.meant(name)
	if isAboutNoHost(name) {
		return nil
	}
	if s.naming().isLocal(name) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	addr, isNew := s.standIns.addressOf(name)
	err := s.flows.JudgeLookup(name)
	if err != nil && isNew {
		s.flows.RefuseDirect(flow.Attempt{Client: client.String(), Host: name}, err)
	}
	if err != nil && policy.RefusalIn(err).Reason == policy.InvalidTarget {
		return nil
	}
	return []netip.Addr{addr}
}
