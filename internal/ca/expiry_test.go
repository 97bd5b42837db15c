package ca

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestExpiryIsAnnouncedThirtyDaysBefore(t *testing.T) {
	now := time.Now()
	for days, want := range map[int]string{31: "", 29: "warning", -1: "error"} {
		cert := &x509.Certificate{NotAfter: now.AddDate(0, 0, days)}
		if got, _, _ := strings.Cut(assert.Message(expiryTrouble(cert, now)), ":"); got != want {
			t.Errorf("with %d days left: got %q, want %q", days, got, want)
		}
	}
}

func TestExpiryIsRepeatedDaily(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		said := make(chan string, 1<<18)
		cert := &x509.Certificate{NotAfter: time.Now().Add(25 * time.Hour)}
		go WatchExpiry(t.Context(), cert, func(format string, args ...any) { said <- assert.Message(fmt.Errorf(format, args...)) })
		time.Sleep(26 * time.Hour)
		if len(said) != 3 {
			t.Errorf("got %d messages, want two warnings and an error", len(said))
		}
	})
}

func TestAnExpiredCAGivesNoLeaf(t *testing.T) {
	p, err := policy.Load(policy.Config{Allow: []string{"a.test"}})
	assert.Must(t, err)
	target, err := policy.ParseURL("https://a.test/")
	assert.Must(t, err)
	admitted, err := p.Admit("", target)
	assert.Must(t, err)
	synctest.Test(t, func(t *testing.T) {
		authority, err := create(&x509.Certificate{}, time.Hour)
		assert.Must(t, err)
		minter, err := NewMinter(authority)
		assert.Must(t, err)
		_, err = minter.Leaf(admitted)
		assert.Must(t, err)
		time.Sleep(2 * time.Hour)
		if _, err = minter.Leaf(admitted); err == nil {
			t.Error("an expired CA gave a leaf")
		}
	})
}
