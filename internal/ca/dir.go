package ca

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetchgate/fetchgate/internal/file"
	"github.com/fetchgate/fetchgate/internal/file/safepath"
	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// The files in a CA's folder.
const (
	CertFile = "ca.pem"
	KeyFile  = "ca-key.pem"
)

const maxPEMMiB = 1

// Init writes a new CA into dir. It writes both files or neither.
func Init(dir string) error {
	authority, err := create(&x509.Certificate{}, storedLife)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(authority.PrivateKey)
	if err != nil {
		return err
	}
	if err := safepath.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	keyPath := filepath.Join(dir, KeyFile)
	if err := writeNew(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600); err != nil {
		return err
	}
	if err := writeNew(filepath.Join(dir, CertFile), CertPEM(authority), 0o644); err != nil {
		os.Remove(keyPath)
		return err
	}
	return nil
}

func writeNew(path string, data []byte, mode fs.FileMode) error {
	f, err := safepath.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return hint.Add(fmt.Errorf("%s exists, and clients may depend on it", path),
			"for a new CA, use another folder")
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

// Load reads the CA in dir.
func Load(dir string) (*tls.Certificate, error) {
	var texts [2][]byte
	for i, name := range []string{CertFile, KeyFile} {
		text, err := file.ReadText(filepath.Join(dir, name), maxPEMMiB)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, hint.Addf(err, "make a CA with: fetchgate ca init --ca-dir %s", dir)
		}
		if err != nil {
			return nil, err
		}
		texts[i] = text
	}
	authority, err := tls.X509KeyPair(texts[0], texts[1])
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", filepath.Join(dir, CertFile), KeyFile, err)
	}
	authority.Leaf, err = checkAuthority(&authority)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, CertFile), err)
	}
	return &authority, nil
}
