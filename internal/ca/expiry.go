package ca

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const (
	warnBefore  = 30 * 24 * time.Hour
	remindEvery = 24 * time.Hour
	renewalHint = "make a new one with fetchgate ca init, have clients trust it, and restart"
)

// CheckExpiry returns an error if the CA has expired by now.
func CheckExpiry(cert *x509.Certificate, now time.Time) error {
	if !now.After(cert.NotAfter) {
		return nil
	}
	return hint.Add(fmt.Errorf("the CA expired on %s", cert.NotAfter.Format(time.DateOnly)), renewalHint)
}

// WatchExpiry tells say daily that the CA will soon expire, or that it has,
// until ctx ends.
func WatchExpiry(ctx context.Context, cert *x509.Certificate, say safetext.Printer) {
	// It polls the wall clock, because a long timer stops while the machine sleeps.
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var said string
	var saidAt time.Time
	for {
		now := time.Now().Round(0)
		trouble := expiryTrouble(cert, now)
		if trouble != nil && (trouble.Error() != said || now.Sub(saidAt) >= remindEvery) {
			say("%w", trouble)
			said = trouble.Error()
			saidAt = now
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
	}
}

func expiryTrouble(cert *x509.Certificate, now time.Time) error {
	if err := CheckExpiry(cert, now); err != nil {
		return fmt.Errorf("error: inspected hosts fail, because %w", err)
	}
	if cert.NotAfter.Sub(now) > warnBefore {
		return nil
	}
	expiry := cert.NotAfter.Format(time.RFC3339)
	return hint.Add(fmt.Errorf("warning: the CA expires at %s, and inspected hosts will then fail", expiry), renewalHint)
}
