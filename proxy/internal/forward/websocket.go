package forward

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/fetchgate/fetchgate/proxy/internal/origin"
	"github.com/fetchgate/fetchgate/proxy/internal/relay"
)

// switchProtocols passes on a 101, and then carries the WebSocket until it ends.
func (x *Exchange) switchProtocols(resp *origin.Response) error {
	server, writable := resp.Body.(io.ReadWriteCloser)
	if !writable || !isWebSocket(x.r.Header) || !isWebSocket(resp.Header) {
		return origin.ConnectFailed(errors.New("the origin switched to a protocol that was not asked for"))
	}
	if x.replies.readBody() {
		return errUnreadable
	}
	x.replies.filterHeader(resp.StatusCode, resp.Header)
	client, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()

	header := http.Header{}
	copyHeader(header, resp.Header, resp.Spelling)
	// The writer keeps its first error, which Flush returns.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if err := buffered.Flush(); err == nil {
		x.carry(client, buffered.Reader, server)
	}
	return nil
}

// carry copies both ways, and passes on a half-close. A failure ends both directions.
func (x *Exchange) carry(client net.Conn, fromClient *bufio.Reader, server io.ReadWriteCloser) {
	copyTo := func(dst io.Writer, src io.Reader) {
		_, err := io.Copy(struct{ io.Writer }{dst}, src)
		if err == nil {
			err = relay.CloseWrite(dst)
		}
		if err != nil {
			server.Close()
			client.Close()
		}
	}
	var up sync.WaitGroup
	up.Go(func() { copyTo(server, &upload{flow: x.flow, source: fromClient, length: -1}) })
	copyTo(client, download{server, x})
	up.Wait()
}

// A download counts the bytes that the origin sends in a WebSocket.
type download struct {
	origin   io.Reader
	exchange *Exchange
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.origin.Read(p)
	d.exchange.flow.Down.Add(int64(n))
	if errors.Is(err, syscall.ECONNRESET) {
		d.exchange.noteBrokenBody(err)
	}
	return n, err
}
