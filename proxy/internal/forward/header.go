package forward

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hopByHop are the headers that concern one connection only (RFC 9110, section 7.6.1).
var hopByHop = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

func removeHopByHop(header http.Header) {
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}

// cleanReplyHeader removes what HTTP/1.1 clients overlook in a reply, but for which HTTP/2
// clients reject it (RFC 9113, sections 8.1.1 and 8.2). The status of trailers is 0.
func cleanReplyHeader(status int, header http.Header) {
	removeHopByHop(header)
	if status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified {
		delete(header, "Content-Length")
	}
	for name, values := range header {
		// net/http would drop such a field itself, but if it is the only trailer, the
		// stream then never ends.
		if !httpguts.ValidHeaderFieldName(name) {
			delete(header, name)
		}
		// A folded line can leave white space at either end.
		for i, value := range values {
			values[i] = strings.Trim(value, " \t")
		}
	}
}

// requestHeader turns the header of r into the one for the origin. The request's
// trailers are never sent, since they come too late to be judged or counted.
func requestHeader(r *http.Request) http.Header {
	header := r.Header
	// After another upgrade, such as to h2c, the client could send requests unseen.
	upgrade := header["Upgrade"]
	upgrades := isWebSocket(header)
	takesTrailers := httpguts.HeaderValuesContainsToken(header["Te"], "trailers")

	removeHopByHop(header)
	delete(header, "Host")
	if upgrades {
		header.Set("Connection", "Upgrade")
		header["Upgrade"] = upgrade
	}
	if takesTrailers {
		header.Set("Te", "trailers")
	}
	return header
}

func isWebSocket(header http.Header) bool {
	upgrade := header["Upgrade"]
	return len(upgrade) == 1 &&
		strings.EqualFold(upgrade[0], "websocket") &&
		httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade")
}

// announceTrailers puts back the Trailer header, which net/http has taken out.
func announceTrailers(resp *http.Response) {
	if len(resp.Trailer) > 0 {
		resp.Header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(resp.Trailer)), ", "))
	}
}

// readByServer are the headers that net/http finds only under their canonical names.
var readByServer = map[string]bool{
	"Content-Encoding": true, "Content-Length": true, "Content-Type": true,
	"Date": true, "Trailer": true,
}

// copyHeader gives names the origin's spelling, since some clients make data of them.
func copyHeader(to, from http.Header, spelling map[string]string) {
	for name, values := range from {
		if spelt, differs := spelling[name]; differs && !readByServer[name] {
			name = spelt
		}
		to[name] = values
	}
}

func mayHaveBody(method string, resp *http.Response) bool {
	return method != http.MethodHead &&
		resp.StatusCode != http.StatusNoContent &&
		resp.StatusCode != http.StatusNotModified &&
		resp.ContentLength != 0
}

// queryOf returns the query of a request's target with its question mark, or "".
func queryOf(requestURI string) string {
	sent, _, _ := strings.Cut(requestURI, "#")
	if start := strings.IndexByte(sent, '?'); start >= 0 {
		return sent[start:]
	}
	return ""
}
