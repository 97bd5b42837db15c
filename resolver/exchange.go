package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

const (
	udpOffered = 1232 // the largest reply that avoids IP fragments on common paths
	udpBuffer  = 4096 // room for servers that send more than was offered
)

var errTruncated = errors.New("truncated reply")

// exchange puts q to one server and returns a reply only if it is usable.
func exchange(ctx context.Context, server netip.AddrPort, q dns.Question, edns bool) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(q.Name, q.Qtype)
	if edns {
		query.SetEdns0(udpOffered, false)
	}
	reply, err := roundTrip(ctx, "udp", server, query)
	if errors.Is(err, errTruncated) {
		reply, err = roundTrip(ctx, "tcp", server, query)
	}
	if err == nil && edns && rejectsEDNS(reply) {
		return exchange(ctx, server, q, false)
	}
	if err != nil {
		return nil, err
	}
	return reply, check(reply, q)
}

// rejectsEDNS reports whether reply is how a server without EDNS says so.
func rejectsEDNS(reply *dns.Msg) bool {
	return reply.Rcode == dns.RcodeFormatError || reply.Rcode == dns.RcodeNotImplemented
}

// roundTrip uses a new socket, and so a new source port, for each query.
func roundTrip(ctx context.Context, network string, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, server.String())
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	// miekg/dns does not notice cancellation.
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	conn := dns.Conn{Conn: socket, UDPSize: udpBuffer}
	if err := conn.WriteMsg(query); err != nil {
		return nil, err
	}
	for {
		var header dns.Header
		raw, err := conn.ReadMsgHeader(&header)
		if err != nil && !errors.Is(err, dns.ErrShortRead) {
			return nil, err
		}
		if err != nil || header.Id != query.Id {
			continue // a stray packet must not end the wait for the real reply
		}
		reply := new(dns.Msg)
		err = reply.Unpack(raw) // sets the flags even if it fails
		switch {
		case reply.Truncated, network == "udp" && len(raw) == udpBuffer:
			return nil, errTruncated
		case err != nil:
			return nil, fmt.Errorf("malformed reply: %w", err)
		case len(reply.Answer) != int(header.Ancount):
			return nil, errors.New("malformed reply: records are missing")
		}
		return reply, nil
	}
}

// check tests what miekg/dns does not: that reply is an answer to q.
func check(reply *dns.Msg, q dns.Question) error {
	switch {
	case !reply.Response || reply.Opcode != dns.OpcodeQuery:
		return errors.New("not a reply to a query")
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		if name, ok := dns.RcodeToString[reply.Rcode]; ok {
			return errors.New(name)
		}
		return fmt.Errorf("rcode %d", reply.Rcode)
	case len(reply.Question) != 1 || !sameQuestion(reply.Question[0], q):
		return errors.New("reply to another question")
	case isReferral(reply, q.Name):
		return errors.New("only a referral: the server does not recurse")
	}
	for _, rr := range reply.Answer {
		h := rr.Header()
		if h.Rdlength == 0 && (h.Rrtype == q.Qtype || h.Rrtype == dns.TypeCNAME) {
			return fmt.Errorf("malformed reply: empty %s record", dns.Type(h.Rrtype))
		}
	}
	return nil
}

func sameQuestion(a, b dns.Question) bool {
	return a.Qtype == b.Qtype && a.Qclass == b.Qclass && strings.EqualFold(a.Name, b.Name)
}
