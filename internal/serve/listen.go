package serve

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/fetchgate/fetchgate/internal/cli"
	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const maxPEMMiB = 1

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
	return ln, cli.Fail(err)
}

func withTLS(ln net.Listener, certificate *file.Live[*tls.Certificate]) net.Listener {
	return tls.NewListener(ln, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate.TakeReplaced()
			return certificate.Value(), nil
		},
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"},
		// Small records at the start would each take a system call.
		DynamicRecordSizingDisabled: true,
	})
}

// loadCertificate reads the certificate to listen with. While its two files later do not
// make a pair, the last one that did stays in use.
func loadCertificate(certFile, keyFile string, say safetext.Printer) (*file.Live[*tls.Certificate], error) {
	if certFile == "" || keyFile == "" {
		return nil, hint.New("TLS needs a certificate and its key", "give both --tls-cert and --tls-key")
	}
	certificate := &file.Live[*tls.Certificate]{
		Name: "TLS certificate",
		Load: func() (*tls.Certificate, error) { return readKeyPair(certFile, keyFile) },
		Equal: func(a, b *tls.Certificate) bool {
			return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
		},
		Say: say,
	}
	return certificate, certificate.Start(certFile, keyFile)
}

func readKeyPair(certFile, keyFile string) (*tls.Certificate, error) {
	cert, err := file.ReadText(certFile, maxPEMMiB)
	if err != nil {
		return nil, err
	}
	key, err := file.ReadText(keyFile, maxPEMMiB)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, hint.Add(fmt.Errorf("%s and %s: %w", certFile, keyFile, err),
			"give a certificate and its own key, both in PEM")
	}
	return &pair, nil
}
