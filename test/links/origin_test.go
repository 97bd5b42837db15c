package links

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// startMirror starts an origin that answers with what it got: the name and protocols of
// the TLS hello, and the bytes of the request's head. Its front page has one link.
func (s *web) startMirror(link string) {
	listener := rig.Listen(s.t, "127.0.0.1:0")
	s.site.Port = listener.Addr().(*net.TCPAddr).Port
	config := s.site.ServerConfig(s.t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go mirror(conn, config, anchors(link))
		}
	}()
}

func mirror(raw net.Conn, config *tls.Config, frontPage string) {
	defer raw.Close()
	var hello string
	conn := tls.Server(raw, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = fmt.Sprintln(h.ServerName, h.SupportedProtos)
			return config, nil
		},
	})
	lines := bufio.NewScanner(conn)
	var head string
	for lines.Scan() {
		head += lines.Text() + "\n"
		if lines.Text() != "" {
			continue
		}
		body := hello + head
		if strings.HasPrefix(head, "GET / ") {
			body = frontPage
		}
		_, _ = io.WriteString(conn, fmt.Sprintf(
			"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s",
			len(body), body))
		head = ""
	}
}

// respell returns another spelling of https://a.test:PORT/Story~1/caf%C3%A9?id=7&to=a%2Fb.
func respell(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	escapeSome := func(text string) string {
		var spelt string
		for _, c := range text {
			spelt += pick(string(c), fmt.Sprintf("%%%02x", c), fmt.Sprintf("%%%02X", c))
		}
		return spelt
	}
	return "https://" + pick("a.test", "A.TEST", "a.Test") + ":PORT/" +
		escapeSome("Story~1") + "/" + escapeSome("caf") + pick("%C3%A9", "%c3%a9", "%C3%a9") +
		"?" + escapeSome("id") + "=" + escapeSome("7") + "&to=a" + pick("%2F", "%2f") + "b"
}

func randomHeader(random *rand.Rand) http.Header {
	header := http.Header{}
	for _, name := range []string{
		"Accept", "Accept-Encoding", "Accept-Language", "User-Agent", "Cookie", "Referer", "Range",
		"Authorization", "If-None-Match", "Cache-Control", "X-Forwarded-For", "Via", "x-data",
	} {
		if random.IntN(2) == 0 {
			header[name] = []string{fmt.Sprint(random.Uint64())}
		}
	}
	if random.IntN(4) == 0 {
		header.Set("Te", "trailers")
	}
	if random.IntN(4) == 0 {
		header.Set("Connection", "close")
	}
	return header
}

func TestRequestsForOneURLAreIdenticalAtTheOrigin(t *testing.T) {
	const link = "/Story%7e1/caf%c3%A9?id=7&to=a%2Fb"
	const want = "a.test []\nGET " + link + " HTTP/1.1\nHost: a.test:PORT\n"
	const exact = "  - {host: a.test, HERE, links: 1}\n"
	for name, more := range map[string]string{
		"alone":                "",
		"beside an api":        exact + "  - {host: a.test, HERE, api: git}\n",
		"beside a plain entry": exact + "  - {host: a.test, HERE, methods: [GET], paths: [/x]}\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := newWeb(t)
			s.startMirror(link)
			s.startProxy(anyHost(1) + more)
			var agents []agent
			for _, w := range rig.Protocols {
				agents = append(agents, s.agent(w, ""))
			}
			agents[0].wantAdmitted(home + "/")
			first := agents[0].send(request{url: home + link}).Body
			assert.Contains(t, "the request", first, s.expand(want),
				"\nAccept: text/html", "\nAccept-Encoding: gzip\n", "\nUser-Agent: Mozilla/5.0")
			assert.Equal(t, "lines of the request", strings.Count(first, "\n"), 7)

			random := rand.New(rand.NewPCG(1, 2))
			for i := range 150 {
				r := request{url: respell(random), header: randomHeader(random)}
				a := agents[i%len(agents)]
				if got := a.send(r).Body; got != first {
					t.Fatalf("%s, %v: the origin got\n%s\nwant\n%s", a.way, r, got, first)
				}
			}
			old := s.Ask(t, s.expand("GET "+home+link+" HTTP/1.0\r\n\r\n"))
			assert.Equal(t, "the request of an HTTP/1.0 client", old.Body, first)
		})
	}
}

func TestSpellingsThatChangeTheMeaning(t *testing.T) {
	a := serve(t, anyHost(1), pages{"/": anchors("/a/b?x=1&y=2#top")}.serve).agent(rig.HTTP1, "")
	a.wantAdmitted(home+"/?", home+"/a/b?x=1&y=2")
	assert.Equal(t, "the front page at the origin", a.site.Origin.Requests()[0].RequestURI, "/")
	for _, uri := range []string{"/a%2Fb?x=1&y=2", "/a//b?x=1&y=2", "/a/b?x=1%26y=2", "/a/b"} {
		a.wantNotLinked(home + uri)
	}
	for _, uri := range []string{"/A/b?x=1&y=2", "/a/b/?x=1&y=2", "/a/b?y=2&x=1", "/a/b?x=1&y=2&"} {
		a.wantRedirected(home+uri, home+"/a/b?x=1&y=2")
	}
}

func TestUserAgentOfTheEntry(t *testing.T) {
	policy := anyHost(1) + "  - {host: b.test, HERE, links: 1, user_agent: Reader/2 (news)}\n"
	a := serve(t, policy, pages{"/": anchors(elsewhere + "/")}.serve).agent(rig.HTTP2, "")
	a.wantAdmitted(home + "/")
	assert.Contains(t, "the default", a.lastAtOrigin().UserAgent(), "fetchgate")
	a.wantAdmitted(elsewhere + "/")
	assert.Equal(t, "the entry's", a.lastAtOrigin().UserAgent(), "Reader/2 (news)")
}
