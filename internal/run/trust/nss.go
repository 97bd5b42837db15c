package trust

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// NSSPath is where, in the home folder, Chromium looks for the user's roots. It reads no variable.
const NSSPath = ".pki/nssdb/cert9.db"

// An attribute is a property of a PKCS#11 object. NSS's table has a column for each.
type attribute uint32

const (
	attrClass           attribute = 0x0
	attrToken           attribute = 0x1
	attrPrivate         attribute = 0x2
	attrLabel           attribute = 0x3
	attrValue           attribute = 0x11
	attrCertificateType attribute = 0x80
	attrIssuer          attribute = 0x81
	attrSerialNumber    attribute = 0x82
	attrSubject         attribute = 0x101
	attrID              attribute = 0x102
	attrModifiable      attribute = 0x170
	attrEmail           attribute = 0xce534352
	attrServerAuth      attribute = 0xce536358
	attrClientAuth      attribute = 0xce536359
	attrCodeSigning     attribute = 0xce53635a
	attrEmailProtection attribute = 0xce53635b
	attrStepUpApproved  attribute = 0xce536360
	attrSHA1            attribute = 0xce5363b4
	attrMD5             attribute = 0xce5363b5
)

// These are values of attributes.
const (
	classCertificate = 0x1
	classTrust       = 0xce534353
	typeX509         = 0x0
	trustedAsRoot    = 0xce534352
	notTrusted       = 0xce534353
)

type object map[attribute][]byte

// NSSStore returns the file for [NSSPath] in which authority is a root for servers.
// certutil would make the same, but few machines have it, and it would slow each start.
func NSSStore(authority *tls.Certificate) ([]byte, error) {
	root, err := withoutConstraints(authority)
	if err != nil {
		return nil, fmt.Errorf("cannot make a trust store for Chromium: %w", err)
	}
	serial, err := asn1.Marshal(root.SerialNumber)
	if err != nil {
		return nil, err
	}
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	sumSHA1 := sha1.Sum(root.Raw)
	sumMD5 := md5.Sum(root.Raw)
	certificate := object{
		attrClass:           number(classCertificate),
		attrCertificateType: number(typeX509),
		attrValue:           root.Raw,
		attrSubject:         root.RawSubject,
		attrID:              root.SubjectKeyId,
	}
	trust := object{
		attrClass:           number(classTrust),
		attrServerAuth:      number(trustedAsRoot),
		attrClientAuth:      number(notTrusted),
		attrCodeSigning:     number(notTrusted),
		attrEmailProtection: number(notTrusted),
		attrStepUpApproved:  {0},
		attrSHA1:            sumSHA1[:],
		attrMD5:             sumMD5[:],
	}
	both := object{
		attrToken:        {1},
		attrPrivate:      {0},
		attrLabel:        []byte("fetchgate"),
		attrIssuer:       root.RawIssuer,
		attrSerialNumber: serial,
	}
	maps.Copy(certificate, both)
	maps.Copy(trust, both)
	return nssFile(certificate, trust)
}

// withoutConstraints signs authority's name and key again, since its list of hosts may be too
// long for a page. Nothing is lost: only the proxy has the key, and the store ends with the run.
func withoutConstraints(authority *tls.Certificate) (*x509.Certificate, error) {
	leaf := authority.Leaf
	template := &x509.Certificate{
		RawSubject:            leaf.RawSubject,
		SubjectKeyId:          leaf.SubjectKeyId,
		NotBefore:             leaf.NotBefore,
		NotAfter:              leaf.NotAfter,
		KeyUsage:              leaf.KeyUsage,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, leaf.PublicKey, authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// nssFile has only the columns that are in use, and those that certutil needs to add a certificate.
func nssFile(objects ...object) ([]byte, error) {
	used := object{attrModifiable: nil, attrEmail: nil}
	for _, o := range objects {
		maps.Copy(used, o)
	}
	attributes := slices.Sorted(maps.Keys(used))
	columns := []string{"id INTEGER PRIMARY KEY"}
	for _, a := range attributes {
		columns = append(columns, fmt.Sprintf("a%x", a))
	}
	var rows [][]field
	for _, o := range objects {
		row := []field{blobField(nil)} // The row's id stands in for this one.
		for _, a := range attributes {
			row = append(row, blobField(o[a]))
		}
		rows = append(rows, row)
	}
	const table = "nssPublic"
	return sqliteFile(table, "CREATE TABLE "+table+" ("+strings.Join(columns, ", ")+")", rows...)
}
