package soak

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/test/rig"
)

// An outcome is one of these, the reason of a refusal, or an unexpected error.
type outcome string

const (
	served  outcome = "served"
	cut     outcome = "cut"
	stalled outcome = "stalled"
)

var bulk = strings.Repeat("0123456789abcdef", 1<<20/16)

func ended(err error) outcome {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return stalled
	}
	return cut
}

// dial sends the start of a request that is due a decision on host.
func (s *testbed) dial(host, request string) (net.Conn, error) {
	conn, err := net.DialTimeout("tcp", s.Addr, rig.Patience)
	if err != nil {
		return nil, err
	}
	s.expectDecision(host)
	_ = conn.SetDeadline(time.Now().Add(rig.Patience))
	_, _ = io.WriteString(conn, request) // the next read fails too
	return conn, nil
}

// ask calls then if the answer is a 200, and leaves the connection to it.
func (s *testbed) ask(host, request string, then func(net.Conn, *http.Response) outcome) outcome {
	conn, err := s.dial(host, request)
	if err != nil {
		return outcome(err.Error())
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err == nil && response.StatusCode == http.StatusOK {
		return then(conn, response)
	}
	conn.Close()
	if err != nil {
		return ended(err)
	}
	_, reason, _ := strings.Cut(response.Status, "fetchgate: ")
	return outcome(reason)
}

func (s *testbed) connect(host string, port int, then func(net.Conn) outcome) outcome {
	return s.ask(host, rig.Connect(fmt.Sprint(host, ":", port)), func(conn net.Conn, _ *http.Response) outcome { return then(conn) })
}

// tunnel sends first through a new tunnel to the origin, then has data echoed.
func (s *testbed) tunnel(host, first, data string) outcome {
	return s.connect(host, s.origin.port, func(conn net.Conn) outcome {
		defer conn.Close()
		if o := exchange(conn, first, serverHello); o != served {
			return o
		}
		return exchange(conn, data, data)
	})
}

func (s *testbed) ping(host string) outcome { return s.tunnel(host, s.helloFor(host), host) }

func exchange(conn net.Conn, send, want string) outcome {
	_ = conn.SetDeadline(time.Now().Add(rig.Patience))
	go func() { _, _ = io.WriteString(conn, send) }() // the read fails too
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil {
		return ended(err)
	}
	if string(got) != want {
		return "wrong bytes"
	}
	return served
}

// fetch gets a page over real TLS.
func (s *testbed) fetch(host string) outcome {
	return s.connect(host, s.web.Port, func(raw net.Conn) outcome {
		defer raw.Close()
		conn := tls.Client(raw, &tls.Config{RootCAs: s.trust.RootCAs, ServerName: host})
		_, _ = io.WriteString(conn, s.get("", host)) // the read fails too
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return outcome(err.Error())
		}
		return readPage(conn, response)
	})
}

func (s *testbed) get(prefix, host string) string {
	return fmt.Sprintf("GET %s/ HTTP/1.1\r\nHost: %s:%d\r\n\r\n", prefix, host, s.web.Port)
}

func readPage(conn net.Conn, response *http.Response) outcome {
	defer conn.Close()
	if page, err := io.ReadAll(response.Body); err != nil || string(page) != rig.Greeting {
		return outcome(fmt.Sprintf("page %q (%v)", page, err))
	}
	return served
}
