package inspect

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/fetchgate/fetchgate/test/rig"
)

func eachProtocol(t *testing.T, test func(*testing.T, rig.Protocol)) {
	t.Helper()
	for _, proto := range []rig.Protocol{rig.HTTP1, rig.HTTP2} {
		t.Run(proto.Name(), func(t *testing.T) { t.Parallel(); test(t, proto) })
	}
}

// A request is sent as it is written, however wrong. The zero value is GET /.
type request struct {
	method, path, host string
	header             []string // like "Name: value"
	body               string
	unsized            bool // the body has no Content-Length
	unfinished         bool // in HTTP/2, the stream stays open after the body
}

// A session is one inspected tunnel, which takes small requests in turn.
type session struct {
	*rig.Conn
	authority string

	framer *http2.Framer // nil for HTTP/1.1
	stream uint32
}

func openSession(t *testing.T, p *rig.Proxy, proto rig.Protocol) *session {
	t.Helper()
	c := &session{Conn: tunnel(t, p).TLS(t, p.ClientConfig(t, proto)), authority: p.Site.Authority()}
	assert.Equal(t, "protocol", c.state().NegotiatedProtocol, string(proto))
	if proto == rig.HTTP2 {
		c.Send(t, http2.ClientPreface)
		c.framer = http2.NewFramer(c, c)
		c.framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
		assert.Must(t, c.framer.WriteSettings())
	}
	return c
}

func (c *session) state() tls.ConnectionState { return c.Conn.Conn.(*tls.Conn).ConnectionState() }

// ask returns the answer to r, whose Code is 0 if HTTP/2 reset the stream.
func (c *session) ask(t *testing.T, r request) rig.Reply {
	t.Helper()
	r.method, r.path, r.host = cmp.Or(r.method, "GET"), cmp.Or(r.path, "/"), cmp.Or(r.host, c.authority)
	if r.body != "" && !r.unsized {
		r.header = append([]string{"Content-Length: " + strconv.Itoa(len(r.body))}, r.header...)
	}
	if c.framer != nil {
		c.sendFrames(t, r)
		return c.readFrames(t)
	}
	if r.unsized {
		r.header = append([]string{"Transfer-Encoding: chunked"}, r.header...)
		r.body = fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(r.body), r.body)
	}
	lines := append([]string{r.method + " " + r.path + " HTTP/1.1", "Host: " + r.host}, r.header...)
	c.Send(t, strings.Join(lines, "\r\n")+"\r\n\r\n"+r.body)
	if r.method == "HEAD" {
		head := c.Head(t)
		return rig.Reply{Code: head.StatusCode, Header: head.Header}
	}
	return c.Reply(t)
}

func (c *session) sendFrames(t *testing.T, r request) {
	t.Helper()
	fields := []string{":method: " + r.method, ":authority: " + r.host}
	if r.method != "CONNECT" {
		fields = append(fields, ":scheme: https", ":path: "+r.path)
	}
	var block bytes.Buffer
	for _, line := range append(fields, r.header...) {
		name, value, _ := strings.Cut(line, ": ")
		assert.Must(t, hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: value, Sensitive: true}))
	}
	c.stream = (c.stream + 1) | 1
	assert.Must(t, c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: r.body == ""}))
	if r.body != "" {
		_ = c.framer.WriteData(c.stream, !r.unfinished, []byte(r.body)) // the answer may have come already
	}
}

func (c *session) readFrames(t *testing.T) rig.Reply {
	t.Helper()
	reply := rig.Reply{Header: http.Header{}}
	for ended := false; !ended; {
		frame, err := c.framer.ReadFrame()
		assert.Must(t, err)
		if frame.Header().StreamID != c.stream {
			continue
		}
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			reply.Code, _ = strconv.Atoi(f.PseudoValue("status"))
			for _, field := range f.RegularFields() {
				reply.Header.Add(field.Name, field.Value)
			}
			ended = f.StreamEnded()
		case *http2.DataFrame:
			reply.Body, ended = reply.Body+string(f.Data()), f.StreamEnded()
		case *http2.RSTStreamFrame:
			return rig.Reply{}
		}
	}
	return reply
}

// wantPage requires r to get the origin's greeting.
func (c *session) wantPage(t *testing.T, r request) {
	t.Helper()
	assert.Equal(t, "the answer to "+r.method+" "+r.path, c.ask(t, r).Body, rig.Greeting)
}
