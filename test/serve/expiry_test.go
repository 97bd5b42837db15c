package serve

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/internal/ca"
	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestACAThatExpiresWhileServing(t *testing.T) {
	t.Parallel()
	rig.Binary(t, "fetchgate") // The build must not use up the CA's life.
	dir := t.TempDir()
	assert.Must(t, ca.Init(dir))
	authority, err := ca.Load(dir)
	assert.Must(t, err)
	cert := authority.Leaf
	cert.NotAfter = time.Now().Add(6 * time.Second)
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, cert.PublicKey, authority.PrivateKey)
	assert.Must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	assert.Must(t, os.WriteFile(filepath.Join(dir, ca.CertFile), text, 0o600))

	p := rig.Serve(t, rig.Options{Policy: oldPolicy, CADir: dir, Args: []string{rig.WithAdmin}})
	status, _ := p.Admin(t, "/readyz")
	assert.Equal(t, "/readyz", status, 200)
	p.AwaitStderr(t, "warning: the CA expires at", 1)
	awaitUnready(t, p, "the CA expired")
	p.AwaitStderr(t, "inspected hosts fail, because the CA expired", 1)
}
