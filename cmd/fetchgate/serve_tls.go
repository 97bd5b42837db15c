package main

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/spf13/cobra"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// withTLS returns ln as it is, unless the flags ask for TLS.
func (o *serveOptions) withTLS(cmd *cobra.Command, ln net.Listener) (net.Listener, error) {
	if o.tlsCert == "" && o.tlsKey == "" {
		return ln, nil
	}
	if o.tlsCert == "" || o.tlsKey == "" {
		return nil, hint.Add(errors.New("TLS needs a certificate and its key"),
			"give both --tls-cert and --tls-key")
	}
	pair, err := ca.LoadKeyPair(o.tlsCert, o.tlsKey, sayTo(cmd))
	if err != nil {
		return nil, err
	}
	o.followers = append(o.followers, pair)
	return tls.NewListener(ln, &tls.Config{
		GetCertificate: pair.Certificate,
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"},
		// Small records at the start would each take a system call.
		DynamicRecordSizingDisabled: true,
	}), nil
}
