package direct

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/flow"
)

const (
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
	s.serve(conn, func() error {
		n, session, err := dns.ReadFromSessionUDP(conn, buf)
		if err != nil {
			return err
		}
		if reply := s.reply(buf[:n], session.RemoteAddr()); reply != nil {
			_, _ = dns.WriteToSessionUDP(conn, reply, session) // A client that has left needs no answer.
		}
		return nil
	})
	return nil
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
	for s.cut.Err() == nil {
		_ = conn.SetDeadline(time.Now().Add(streamIdle)) // If it is closed, the read fails too.
		query, err := stream.ReadMsgHeader(nil)
		if err != nil {
			return
		}
		reply := s.reply(query, conn.RemoteAddr())
		if reply == nil {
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
