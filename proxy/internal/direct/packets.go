package direct

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// A transport is a protocol's number in an IP header.
type transport uint8

const (
	tcp transport = 6
	udp transport = 17
)

const (
	// maxPacketBytes holds the longest IP header, and the start of the one behind it.
	maxPacketBytes = 128
	// startBytes of a TCP or UDP header hold the ports, and TCP's sequence number.
	startBytes = 8
)

// A watch records the connections that one raw socket sees.
type watch struct {
	server    *Server
	transport transport
	last      [2]netip.AddrPort
}

// see records a packet, unless it only continues the one before it. It reports false for one
// that is for the namespace itself.
func (w *watch) see(source, destination net.IP, start []byte) (isRefused bool) {
	from, _ := netip.AddrFromSlice(source) // The kernel has checked both.
	to, _ := netip.AddrFromSlice(destination)
	ends := [2]netip.AddrPort{
		netip.AddrPortFrom(from, binary.BigEndian.Uint16(start)),
		netip.AddrPortFrom(to, binary.BigEndian.Uint16(start[2:])),
	}
	if ends != w.last {
		w.last = ends
		w.server.record(ends[0], ends[1], w.transport)
	}
	return !IsOwn(ends[0], ends[1])
}

// watchIPv4 records each connection, and then refuses it as its destination would.
func (s *Server) watchIPv4(conn *net.IPConn, t transport) error {
	raw, err := ipv4.NewRawConn(conn)
	if err != nil {
		return err
	}
	w := watch{server: s, transport: t}
	buf := make([]byte, maxPacketBytes)
	s.serve(conn, func() error {
		header, payload, _, err := raw.ReadFrom(buf)
		if err != nil || len(payload) < startBytes {
			return err
		}
		if !w.see(header.Src, header.Dst, payload) {
			return nil
		}

		answer := ipv4.Header{Version: ipv4.Version, Len: ipv4.HeaderLen, TTL: 64, Src: header.Dst, Dst: header.Src}
		var body []byte
		if t == tcp {
			answer.Protocol = int(tcp)
			body = reset(header, payload)
		} else {
			answer.Protocol = ipv4.ICMPTypeDestinationUnreachable.Protocol()
			body = portUnreachable(buf[:header.Len+startBytes])
		}
		answer.TotalLen = answer.Len + len(body)
		_ = raw.WriteTo(&answer, body, nil) // A client that gets no answer asks again.
		return nil
	})
	return nil
}

// watchIPv6 only records, since the kernel refuses these connections.
func (s *Server) watchIPv6(conn *net.IPConn, t transport) error {
	if conn == nil {
		return nil
	}
	raw := ipv6.NewPacketConn(conn)
	if err := raw.SetControlMessage(ipv6.FlagDst, true); err != nil {
		return err
	}
	w := watch{server: s, transport: t}
	buf := make([]byte, maxPacketBytes)
	s.serve(conn, func() error {
		n, control, source, err := raw.ReadFrom(buf)
		if err == nil && n >= startBytes && control != nil {
			w.see(source.(*net.IPAddr).IP, control.Dst, buf)
		}
		return err
	})
	return nil
}

// reset returns the segment that refuses a SYN (RFC 9293, section 3.10.7.1). An ICMP error
// would not do, as the kernel ignores one that arrives while the client is still inside connect.
func reset(header *ipv4.Header, syn []byte) []byte {
	const (
		size   = 20
		rstAck = 0x14
	)
	segment := make([]byte, size)
	copy(segment[0:], syn[2:4])
	copy(segment[2:], syn[0:2])
	binary.BigEndian.PutUint32(segment[8:], binary.BigEndian.Uint32(syn[4:])+1)
	segment[12] = size / 4 << 4
	segment[13] = rstAck
	summed := slices.Concat(header.Dst.To4(), header.Src.To4(), []byte{0, byte(tcp), 0, size}, segment)
	binary.BigEndian.PutUint16(segment[16:], checksum(summed))
	return segment
}

// checksum is that of RFC 1071, for an even number of bytes.
func checksum(data []byte) uint16 {
	var sum uint32
	for word := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}

// portUnreachable returns the ICMP message that refuses a datagram.
func portUnreachable(datagram []byte) []byte {
	const code = 3
	message := icmp.Message{Type: ipv4.ICMPTypeDestinationUnreachable, Code: code, Body: &icmp.DstUnreach{Data: datagram}}
	packed, _ := message.Marshal(nil) // Only a message with extensions can fail.
	return packed
}
