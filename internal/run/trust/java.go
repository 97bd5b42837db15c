package trust

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/fetchgate/fetchgate/internal/file"
)

const (
	javaVariable  = "JAVA_TOOL_OPTIONS"
	storeProperty = "-Djavax.net.ssl.trustStore"
)

// A store that one of these names wins over that of JAVA_TOOL_OPTIONS.
var strongerJavaVariables = []string{
	"JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS",
}

func (t *Installation) addJava() error {
	for _, variable := range append([]string{javaVariable}, strongerJavaVariables...) {
		if variable != javaVariable && javaOption(t.getenv(variable), storeProperty) == "" {
			continue
		}
		if err := t.addJavaStore(variable); err != nil {
			return err
		}
	}
	return nil
}

// addJavaStore appends a store to the options in variable. In Java the last value wins.
func (t *Installation) addJavaStore(variable string) error {
	options := t.getenv(variable)
	roots, builtIn, err := t.javaRoots(options)
	if err != nil {
		t.options.Say("warning: Java will trust only inspected hosts, since the store in %s "+
			"cannot be read: %w; name a JKS or PKCS#12 store of certificates", variable, err)
	}
	var entries []pkcs12.TrustStoreEntry
	for i, der := range append(roots, t.authority.Certificate[0]) {
		// Only the bytes are stored, and parsing every root would slow each start.
		cert := &x509.Certificate{Raw: der}
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: cert, FriendlyName: strconv.Itoa(i)})
	}
	// With no password there is no key to derive, and Java ignores one that it is given.
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	if err != nil {
		return fmt.Errorf("cannot make a trust store for Java: %w", err)
	}
	path := filepath.Join(t.options.Dir, strings.ToLower(variable)+".p12")
	if builtIn != "" {
		t.JavaStores[builtIn] = path
	}
	if javaOption(options, storeProperty+"Type") != "" {
		options += " " + storeProperty + "Type=PKCS12"
	}
	t.Vars[variable] = strings.TrimSpace(options + " " + storeProperty + "=" + quoteForJava(path))
	return os.WriteFile(path, store, 0o644)
}

// javaRoots returns the certificates that Java trusts with these options, and their
// store if it is the one that Java came with.
func (t *Installation) javaRoots(options string) (roots [][]byte, builtIn string, err error) {
	if named := javaOption(options, storeProperty); named != "" {
		roots, err = readJavaStore(named, javaOption(options, storeProperty+"Password"))
		return roots, "", err
	}
	if home := cmp.Or(t.getenv("JAVA_HOME"), installedAt("java")); home != "" {
		for _, name := range []string{
			"lib/security/jssecacerts", "lib/security/cacerts", "jre/lib/security/cacerts",
		} {
			path := filepath.Join(home, name)
			if roots, err := readJavaStore(path, ""); err == nil {
				return roots, path, nil
			}
		}
	}
	// The command may bring a Java of its own.
	text, err := t.readRoots(t.system)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			roots = append(roots, block.Bytes)
		}
	}
	return roots, "", err
}

// javaWord is one option. Quotes may enclose any part of it.
var javaWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)

var javaQuotes = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)

// javaOption returns the last value that options give to name, or "".
func javaOption(options, name string) string {
	last := ""
	for _, word := range javaWord.FindAllString(options, -1) {
		word = javaQuotes.ReplaceAllString(word, "$1$2")
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			last = value
		}
	}
	return last
}

func quoteForJava(path string) string {
	if !strings.ContainsAny(path, " \t\n'\"") {
		return path
	}
	return `"` + strings.ReplaceAll(path, `"`, `"'"'"`) + `"`
}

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
