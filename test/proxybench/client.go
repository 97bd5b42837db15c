package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

// stepTimeout bounds each step of a tunnel, so that a stall counts as a failure.
const stepTimeout = 10 * time.Second

var (
	dialer       = net.Dialer{Timeout: stepTimeout, KeepAlive: -1}
	smallRequest = newRequest(0)
	readBuffers  = sync.Pool{New: func() any { return new([chunkSize]byte) }}
)

// client opens tunnels through proxyAddr, or straight to the origin if it is empty.
type client struct {
	proxyAddr string
	hello     []byte
}

// open returns a tunnel that has carried the ClientHello and the origin's answer.
func (c client) open() (net.Conn, error) {
	conn, err := c.dialOrigin()
	if err != nil {
		return nil, err
	}
	if err := roundTrip(conn, c.hello, serverFlight); err != nil {
		conn.Close()
		return nil, fmt.Errorf("ClientHello: %w", err)
	}
	return conn, nil
}

func (c client) dialOrigin() (net.Conn, error) {
	if c.proxyAddr == "" {
		return dialer.Dial("tcp", originAddr)
	}
	conn, err := dialer.Dial("tcp", c.proxyAddr)
	if err != nil {
		return nil, err
	}
	status, err := sendConnect(conn, allowedHost)
	if err == nil && status != 200 {
		err = fmt.Errorf("status %d", status)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("CONNECT: %w", err)
	}
	return conn, nil
}

// expectRefusal requires a 4xx: a 5xx means the proxy tried to reach the host.
func (c client) expectRefusal(host string) error {
	conn, err := dialer.Dial("tcp", c.proxyAddr)
	if err != nil {
		return err
	}
	defer conn.Close()
	status, err := sendConnect(conn, host)
	if err == nil && status/100 != 4 {
		err = fmt.Errorf("status %d, want 4xx", status)
	}
	return err
}

func nextStep(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(stepTimeout)) // on a closed connection, the step fails too
}

// sendConnect reads to the end of the response header and returns its status.
func sendConnect(conn net.Conn, host string) (int, error) {
	nextStep(conn)
	if _, err := fmt.Fprintf(conn, "CONNECT %[1]s:443 HTTP/1.1\r\nHost: %[1]s:443\r\nUser-Agent: proxybench\r\n\r\n", host); err != nil {
		return 0, err
	}
	buf := readBuffers.Get().(*[chunkSize]byte)
	defer readBuffers.Put(buf)
	n := 0
	for !bytes.Contains(buf[:n], []byte("\r\n\r\n")) {
		m, err := io.ReadAtLeast(conn, buf[n:], 1)
		if err != nil {
			return 0, err
		}
		n += m
	}
	if n < len("HTTP/1.1 200") || !bytes.HasPrefix(buf[:n], []byte("HTTP/1.")) {
		return 0, errors.New("response is not HTTP/1")
	}
	return strconv.Atoi(string(buf[9:12]))
}

// exchange makes one small request on an open tunnel.
func exchange(conn net.Conn) error {
	if err := roundTrip(conn, smallRequest, smallResponse); err != nil {
		return fmt.Errorf("exchange: %w", err)
	}
	return nil
}

// download fetches mib MiB on an open tunnel and checks every byte.
func download(ctx context.Context, conn net.Conn, mib int) error {
	if _, err := conn.Write(newRequest(mib)); err != nil {
		return err
	}
	for range mib * chunksInMiB {
		if err := ctx.Err(); err != nil {
			return err
		}
		nextStep(conn)
		if err := expect(conn, bulkChunk); err != nil {
			return fmt.Errorf("download: %w", err)
		}
	}
	return nil
}

func roundTrip(conn net.Conn, send, want []byte) error {
	nextStep(conn)
	if _, err := conn.Write(send); err != nil {
		return err
	}
	return expect(conn, want)
}

func expect(r io.Reader, want []byte) error {
	buf := readBuffers.Get().(*[chunkSize]byte)
	defer readBuffers.Put(buf)
	got := buf[:len(want)]
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return errors.New("corrupted data")
	}
	return nil
}
