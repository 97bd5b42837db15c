package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/resolver"
)

// The namespace's own addresses are the dummies of RFC 7600 and RFC 9780, which no host has.
// Under AI_ADDRCONFIG, glibc looks up only the families in which it has more than loopback.
var (
	ownIPv4 = netip.MustParseAddr("192.0.0.8")
	ownIPv6 = netip.MustParseAddr("100:0:0:1::1")
)

const loopbackIndex = 1

// routeIPv4 delivers every packet inside the namespace. The route is not of the local type, so
// only a transparent socket can answer from an outside address. A server of the command's on
// 0.0.0.0 cannot, and nor can the kernel, which leaves each refusal to the wrapper.
func routeIPv4() error {
	if err := addAddress(ownIPv4); err != nil {
		return err
	}
	return addDefaultRoute(unix.AF_INET, unix.RTN_UNICAST, unix.RT_SCOPE_LINK)
}

// routeIPv6 makes every address local, as IPv6 takes no other kind of route to loopback. The
// kernel refuses the connections itself.
func routeIPv6() error {
	if err := addAddress(ownIPv6); err != nil {
		return err
	}
	return addDefaultRoute(unix.AF_INET6, unix.RTN_LOCAL, unix.RT_SCOPE_HOST)
}

// addHostnameAddresses gives the namespace the addresses that /etc/hosts has for the machine's
// name. Programs bind and connect to that name to reach their own servers, and in a container
// it is no loopback address.
func addHostnameAddresses() {
	hostname, _ := os.Hostname() // A machine without a name has no such address.
	for _, addr := range resolver.SystemAddresses(hostname) {
		if addr.IsGlobalUnicast() {
			_ = addAddress(addr) // It then counts as an outside address.
		}
	}
}

func addAddress(addr netip.Addr) error {
	family := uint8(unix.AF_INET6)
	if addr.Is4() {
		family = unix.AF_INET
	}
	head := unix.IfAddrmsg{Family: family, Prefixlen: uint8(addr.BitLen()), Flags: unix.IFA_F_NODAD, Index: loopbackIndex}
	if err := askKernel(unix.RTM_NEWADDR, encode(head), attribute(unix.IFA_LOCAL, addr.AsSlice())); err != nil {
		return fmt.Errorf("adding the address %s: %w", addr, err)
	}
	return nil
}

func addDefaultRoute(family, kind, scope uint8) error {
	head := unix.RtMsg{Family: family, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: scope, Type: kind}
	if err := askKernel(unix.RTM_NEWROUTE, encode(head), attribute(unix.RTA_OIF, encode(uint32(loopbackIndex)))); err != nil {
		return fmt.Errorf("adding a default route: %w", err)
	}
	return nil
}

// askKernel makes one change over netlink.
func askKernel(request uint16, parts ...[]byte) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	body := slices.Concat(parts...)
	head := unix.NlMsghdr{
		Len:   uint32(unix.SizeofNlMsghdr + len(body)),
		Type:  request,
		Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK | unix.NLM_F_CREATE,
	}
	if _, err := unix.Write(fd, slices.Concat(encode(head), body)); err != nil {
		return err
	}
	reply := make([]byte, unix.SizeofNlMsghdr+unix.SizeofNlMsgerr)
	if _, err := unix.Read(fd, reply); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}

// attribute takes a value whose length is a multiple of four, which so needs no padding.
func attribute(kind uint16, value []byte) []byte {
	return slices.Concat(encode(unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(value)), Type: kind}), value)
}

func encode[T unix.NlMsghdr | unix.IfAddrmsg | unix.RtMsg | unix.RtAttr | uint32](value T) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, value) // Each of these types has a fixed size.
	return encoded
}
