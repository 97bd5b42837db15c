package proxy

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestRoleAtItsLimitEvictsOnlyItsOwn(t *testing.T) {
	limited := strings.Replace(twoRoles, "SCOUT_TOKEN", "SCOUT_TOKEN, limits: {connections: 1}", 1)
	s := newReuseServer(t, Config{HeaderTimeout: time.Hour}, limited)
	withoutHello := func(role string) net.Conn {
		conn := s.Dial(t)
		conn.Send(t, s.WithLogin(role, roleToken+role).Connect(s.Site.Authority()))
		conn.Expect(t, established)
		return conn
	}
	others := withoutHello("factory")
	withoutHello("scout")
	time.Sleep(time.Second) // Both are now slow enough to be evicted.
	withoutHello("scout")

	assert.Must(t, tls.Client(others, &tls.Config{RootCAs: rig.Roots(t, s.CAFile), ServerName: rig.Host}).Handshake())
}
