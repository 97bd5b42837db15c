package check

import (
	"net/url"

	"github.com/fetchgate/fetchgate/internal/protocol"
	"github.com/fetchgate/fetchgate/policy"
)

// NeedsBody reports whether the proxy would still have to read a request whose
// head has been admitted.
func NeedsBody(admitted policy.Admitted, method string) bool {
	api := protocol.Named(admitted.API())
	if api == nil {
		return false
	}
	path, err := url.PathUnescape(admitted.Target().Path())
	if err != nil {
		return true
	}
	route := api.Route(method, path)
	return route == nil || route.Read != nil
}
