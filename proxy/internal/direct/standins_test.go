package direct

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestForgottenAddressStandsForNoOtherName(t *testing.T) {
	s := NewStandIns()
	forgotten, _ := s.addressOf("forgotten.test")
	inUse, _ := s.addressOf("in-use.test")
	given := map[netip.Addr]bool{forgotten: true, inUse: true}
	for i := range 3 * maxNames {
		addr, _ := s.addressOf(fmt.Sprint("h", i))
		assert.Equal(t, "given twice", given[addr], false)
		given[addr] = true
		name, _ := s.Name(inUse)
		assert.Equal(t, "a name in use", name, "in-use.test")
	}
	assert.Equal(t, "names and addresses", len(s.byName)+len(s.byAddr), 2*maxNames)
	name, isStandIn := s.Name(forgotten)
	assert.Equal(t, "a forgotten name", name, "")
	assert.Equal(t, "its address is a stand-in", isStandIn, true)
}

func TestLastAddressStandsForNoName(t *testing.T) {
	s := NewStandIns()
	s.given = lastNumber - 1
	for _, tt := range []struct{ asked, remembered string }{{"a.test", "a.test"}, {"b.test", ""}} {
		addr, _ := s.addressOf(tt.asked)
		name, isStandIn := s.Name(addr)
		assert.Equal(t, "name", name, tt.remembered)
		assert.Equal(t, "the address is a stand-in", isStandIn, true)
	}
}
