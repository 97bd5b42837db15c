package links

import (
	"net/http"
	"net/http/cookiejar"
	neturl "net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/fetchgate/fetchgate/internal/text/weburl"
)

const (
	maxRedirects = 10
	// chainLife leaves time for a redirect that a client hands to its model.
	chainLife = 2 * time.Minute
	maxChains = 128

	// These bound what a whole chain may set.
	maxCookies     = 50
	maxCookieBytes = 8 << 10
)

// A redirectChain is the redirects in a row that have led to a URL. The zero value is none.
//
// Only an origin's answer may change a chain, and it does so whether or not the client
// is still there. So the cookies that an origin gets follow from the fetches before, and
// the agent has no further choice.
type redirectChain struct {
	redirects int
	expires   time.Time
	// A client that hides redirects shows its model one of these as the page's address.
	first, firstOnHost weburl.URL

	cookies     []setCookie // in the order in which they came
	cookieBytes int
}

// A setCookie is a cookie, with the URL whose answer set it.
type setCookie struct {
	from   *neturl.URL
	cookie *http.Cookie
}

// extend returns the chain that leads to target, given the header of the redirect at url.
func (c redirectChain) extend(url, target weburl.URL, header http.Header) redirectChain {
	if c.redirects == 0 {
		c.first = url
		c.firstOnHost = url
	}
	if target.Authority() != url.Authority() {
		c.firstOnHost = target
	}
	c.redirects++
	c.expires = time.Now().Add(chainLife)
	c.keepCookies(url, header["Set-Cookie"])
	return c
}

func (c *redirectChain) keepCookies(url weburl.URL, lines []string) {
	// Two fetches at once may extend one chain, so appending must make a copy.
	c.cookies = slices.Clip(c.cookies)
	from := cookieScope(url)
	for _, line := range lines {
		cookie, err := http.ParseSetCookie(line)
		if err == nil && len(c.cookies) < maxCookies && c.cookieBytes+len(line) <= maxCookieBytes {
			c.cookies = append(c.cookies, setCookie{from, cookie})
			c.cookieBytes += len(line)
		}
	}
}

// addCookies gives the header of a request for url the cookies that a browser would send.
func (c redirectChain) addCookies(url weburl.URL, header http.Header) {
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // It cannot fail.
	for _, set := range c.cookies {
		jar.SetCookies(set.from, []*http.Cookie{set.cookie})
	}
	request := http.Request{Header: header}
	for _, cookie := range jar.Cookies(cookieScope(url)) {
		request.AddCookie(cookie)
	}
}

func cookieScope(url weburl.URL) *neturl.URL {
	path, _, _ := strings.Cut(url.RequestURI(), "?")
	return &neturl.URL{Scheme: "https", Host: url.Authority(), Path: path}
}

// chainTo returns the chain that is waiting for a request for a URL.
func (m *memory) chainTo(key weburl.Key) redirectChain {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, _ := m.chains.get(key)
	if time.Now().After(c.expires) {
		return redirectChain{}
	}
	return c
}

func (m *memory) setChainTo(key weburl.Key, c redirectChain) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.chains.put(key, c)
}

func (m *memory) endChainTo(key weburl.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.chains.remove(key)
}
