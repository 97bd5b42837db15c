package direct

import (
	"container/list"
	"encoding/binary"
	"net/netip"
	"sync"
)

// standInRange looks public, since guards against SSRF refuse every range that is set aside.
// Its holder offers no service there.
var standInRange = netip.MustParsePrefix("28.0.0.0/8")

const (
	// maxNames is how many names are remembered. The one that was used least lately makes way.
	maxNames = 8192
	// lastNumber is the last address that stands for a name. Any later name gets the one behind
	// it, which stands for none, and is good enough for a client that names its server.
	lastNumber = 1<<24 - 3
)

// StandIns gives each name an address. No address is given to a second name, so a client that
// keeps one for too long cannot reach another host with it.
type StandIns struct {
	mu     sync.Mutex
	given  uint32    // how many addresses have been given out
	recent list.List // of *standIn, with the last one used in front
	byName map[string]*list.Element
	byAddr map[netip.Addr]*list.Element
}

type standIn struct {
	name string
	addr netip.Addr
}

// NewStandIns returns StandIns that know no name.
func NewStandIns() *StandIns {
	return &StandIns{byName: map[string]*list.Element{}, byAddr: map[netip.Addr]*list.Element{}}
}

// Name returns the name for which addr stands in. It is "" if that has been forgotten.
func (s *StandIns) Name(addr netip.Addr) (name string, isStandIn bool) {
	addr = addr.Unmap()
	if !standInRange.Contains(addr) {
		return "", false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	element := s.byAddr[addr]
	if element == nil {
		return "", true
	}
	s.recent.MoveToFront(element)
	return element.Value.(*standIn).name, true
}

func (s *StandIns) knows(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name] != nil
}

// addressOf returns the stand-in for name, and whether the name was not remembered.
func (s *StandIns) addressOf(name string) (addr netip.Addr, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if element := s.byName[name]; element != nil {
		s.recent.MoveToFront(element)
		return element.Value.(*standIn).addr, false
	}
	if s.given == lastNumber {
		return numbered(lastNumber + 1), true
	}
	if s.recent.Len() == maxNames {
		oldest := s.recent.Remove(s.recent.Back()).(*standIn)
		delete(s.byName, oldest.name)
		delete(s.byAddr, oldest.addr)
	}
	s.given++
	addr = numbered(s.given)
	element := s.recent.PushFront(&standIn{name, addr})
	s.byName[name] = element
	s.byAddr[addr] = element
	return addr, true
}

func numbered(n uint32) netip.Addr {
	b := standInRange.Addr().As4()
	binary.BigEndian.PutUint32(b[:], binary.BigEndian.Uint32(b[:])+n)
	return netip.AddrFrom4(b)
}
