package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// SplitAddr splits HOST:PORT, where the port must be a number.
func SplitAddr(addr string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(addr)
	if err != nil {
		return "", "", err
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", "", fmt.Errorf("%q is not a port", port)
	}
	return host, port, nil
}

// listen listens on the address that was given to flag.
func listen(ctx context.Context, flag, addr string) (net.Listener, error) {
	if _, _, err := SplitAddr(addr); err != nil {
		return nil, hint.Add(fmt.Errorf("%s: %w", flag, err), "write it like 127.0.0.1:3128")
	}
	config := net.ListenConfig{KeepAlive: -1} // The proxy turns it on for the tunnels that last.
	config.SetMultipathTCP(false)             // It costs each connection time, and no client here gains.
	ln, err := config.Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, &Failure{err}
	}
	return ln, nil
}

func withTLS(ln net.Listener, certificate *ca.KeyPair) net.Listener {
	return tls.NewListener(ln, &tls.Config{
		GetCertificate: certificate.Certificate,
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"},
		// Small records at the start would each take a system call.
		DynamicRecordSizingDisabled: true,
	})
}

func loadCertificate(certFile, keyFile string, say safetext.Printer) (*ca.KeyPair, error) {
	if certFile == "" || keyFile == "" {
		return nil, hint.Add(errors.New("TLS needs a certificate and its key"),
			"give both --tls-cert and --tls-key")
	}
	return ca.LoadKeyPair(certFile, keyFile, say)
}
