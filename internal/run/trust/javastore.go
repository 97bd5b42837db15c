package trust

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/fetchgate/fetchgate/internal/file"
)

// jksHeader is the format's mark, and version 2.
var jksHeader = []byte{0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2}

var errJKS = errors.New("the JKS store is cut short, or holds more than certificates")

// readJavaStore returns the certificates in a JKS or PKCS#12 trust store.
func readJavaStore(path, password string) ([][]byte, error) {
	data, err := file.ReadThroughLinks(path, maxBundleMiB)
	if err != nil {
		return nil, err
	}
	if entries, ok := bytes.CutPrefix(data, jksHeader); ok {
		return decodeJKS(entries)
	}
	certs, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var roots [][]byte
	for _, cert := range certs {
		roots = append(roots, cert.Raw)
	}
	return roots, nil
}

// decodeJKS needs no password, which in this format only guards a checksum.
func decodeJKS(data cryptobyte.String) ([][]byte, error) {
	const certificateTag = 2
	const dateBytes = 8
	var count uint32
	if !data.ReadUint32(&count) {
		return nil, errJKS
	}
	var roots [][]byte
	for range count {
		var tag, size uint32
		var alias, format cryptobyte.String
		var der []byte
		complete := data.ReadUint32(&tag) &&
			data.ReadUint16LengthPrefixed(&alias) &&
			data.Skip(dateBytes) &&
			data.ReadUint16LengthPrefixed(&format) &&
			data.ReadUint32(&size) &&
			data.ReadBytes(&der, int(size))
		if !complete || tag != certificateTag {
			return nil, errJKS
		}
		roots = append(roots, der)
	}
	return roots, nil
}
