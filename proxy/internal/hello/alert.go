package hello

// An AlertCode says why a handshake is refused.
type AlertCode byte

// The codes, from RFC 8446.
const (
	AccessDenied  AlertCode = 49
	InternalError AlertCode = 80
)

// Alert returns the record that answers a ClientHello with a fatal alert.
func Alert(code AlertCode) []byte {
	const minorVersion, size, fatal = 3, 2, 2
	return []byte{recordAlert, majorVersion, minorVersion, 0, size, fatal, byte(code)}
}
