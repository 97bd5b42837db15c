package ca

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

const maxPEMMiB = 1

// A KeyPair is the certificate with which the proxy listens. It is a [file.Follower].
// While its two files do not make a pair, the last one that did stays in use.
type KeyPair struct {
	say safetext.Printer

	mu      sync.Mutex
	watcher file.Watcher[*tls.Certificate]
	current *tls.Certificate
	warned  bool // The last reading failed.
}

// LoadKeyPair reads a certificate and its key. say is told of each later change.
func LoadKeyPair(certFile, keyFile string, say safetext.Printer) (*KeyPair, error) {
	k := &KeyPair{say: say}
	k.watcher = file.Watcher[*tls.Certificate]{
		Load:  func() (*tls.Certificate, error) { return readKeyPair(certFile, keyFile) },
		Apply: k.use,
		Fail:  k.keepOld,
	}
	k.watcher.Watch(certFile, keyFile)
	var err error
	k.current, err = readKeyPair(certFile, keyFile)
	return k, err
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

func (k *KeyPair) use(pair *tls.Certificate) error {
	if k.warned || !slices.EqualFunc(pair.Certificate, k.current.Certificate, bytes.Equal) {
		go k.say("the new TLS certificate is in use") // Standard error may be blocked.
	}
	k.current = pair
	k.warned = false
	return nil
}

func (k *KeyPair) keepOld(err error) {
	k.warned = true
	go k.say("warning: the old TLS certificate stays in use: %w", err)
}

// Poll implements [file.Follower].
func (k *KeyPair) Poll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watcher.Poll()
}

// Reread implements [file.Follower].
func (k *KeyPair) Reread() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watcher.Reread()
}

// Certificate is for tls.Config's GetCertificate.
func (k *KeyPair) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.watcher.TakeReplaced()
	return k.current, nil
}
