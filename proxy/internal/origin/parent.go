package origin

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/hint"
	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/proxy/internal/httpconn"
)

const (
	maxParentHeadBytes = 64 << 10
	// maxParentAttempts is how many of a target's addresses the parent is asked for.
	maxParentAttempts = 3
)

// A Parent is a proxy through which origins are reached. It is only ever sent CONNECT.
type Parent struct {
	scheme string
	host   string
	port   uint16
	login  string        // the value of Proxy-Authorization, or ""
	lookup parentLookup  // may be nil
	name   policy.Target // zero if host is not for lookup to resolve
}

// A parentLookup finds the addresses of the parent itself.
type parentLookup = func(context.Context, policy.Target) ([]netip.Addr, error)

var errParentURL = hint.Add(
	errors.New("the parent proxy is not an http:// or https:// URL of a host and a port"),
	"write it like http://USER:PASSWORD@proxy.example:3128, with the login percent-encoded",
)

// NewParent checks the URL of a parent, and returns nil if there is none. Its errors quote
// nothing, since the URL may hold a password. lookup, if set, is asked first for its addresses.
func NewParent(u *url.URL, lookup parentLookup) (*Parent, error) {
	if u == nil {
		return nil, nil
	}
	defaultPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	hasMore := u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != ""
	if defaultPort == "" || u.Hostname() == "" || err != nil || port == 0 || hasMore {
		return nil, errParentURL
	}

	p := &Parent{scheme: u.Scheme, host: u.Hostname(), port: uint16(port), lookup: lookup}
	if u.User != nil {
		password, _ := u.User.Password()
		p.login = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
	}
	// A name that no policy could hold, such as a short one, is left to the system.
	name, err := policy.ParseAuthority(p.host + ":443")
	if err == nil && !name.Addr().IsValid() && p.host != "localhost" {
		p.name = name
	}
	return p, nil
}

// String returns the parent's URL without its login, or "" if p is nil.
func (p *Parent) String() string {
	if p == nil {
		return ""
	}
	return p.scheme + "://" + net.JoinHostPort(p.host, strconv.Itoa(int(p.port)))
}

// addresses returns where the parent is. No policy judges that.
func (p *Parent) addresses(ctx context.Context) ([]netip.AddrPort, error) {
	var found []netip.Addr
	var err error
	if p.lookup != nil && p.name.Host() != "" {
		found, err = p.lookup(ctx, p.name)
	}
	// A proxy often has a short name, which needs the system's hosts file or search domains.
	if len(found) == 0 && ctx.Err() == nil {
		found, err = lookUpParent(ctx, p.host)
	}
	var addrs []netip.AddrPort
	for _, addr := range found {
		addrs = append(addrs, netip.AddrPortFrom(addr.Unmap(), p.port))
	}
	return addrs, err
}

// dialThroughParent asks for the name, or for each address until one can be reached.
func (d *Dialer) dialThroughParent(
	ctx context.Context, admitted policy.Admitted, addrs []netip.AddrPort,
) (Socket, error) {
	target := admitted.Target()
	if admitted.DialMode() == policy.ByName {
		conn, err := d.tunnel(ctx, net.JoinHostPort(target.Host(), strconv.Itoa(int(target.Port()))))
		if err != nil {
			return Socket{}, parentFailed(err, false)
		}
		return Socket{Conn: conn}, nil
	}

	err := errNothingVetted
	for _, addr := range addrs[:min(len(addrs), maxParentAttempts)] {
		var conn net.Conn
		conn, err = d.tunnel(ctx, addr.String())
		if err == nil {
			return Socket{Conn: conn, Addr: addr}, nil
		}
		answer, answered := errors.AsType[parentAnswer](err)
		if !answered || answer.status < http.StatusInternalServerError {
			break
		}
	}
	return Socket{}, parentFailed(err, !target.Addr().IsValid())
}

// tunnel returns a connection to authority, through the parent.
func (d *Dialer) tunnel(ctx context.Context, authority string) (net.Conn, error) {
	addrs, err := d.Parent.addresses(ctx)
	if err != nil {
		// As text, the resolver's refusal cannot be taken for one of the target.
		return nil, errors.New("its name was not resolved: " + err.Error())
	}
	result := d.connectAny(ctx, addrs)
	if result.err != nil {
		return nil, result.err
	}
	socket := result.socket.Conn
	conn := socket
	if d.Parent.scheme == "https" {
		config := &tls.Config{ServerName: d.Parent.host, RootCAs: d.Roots, MinVersion: tls.VersionTLS12}
		conn = httpconn.TLSConn{Conn: tls.Client(socket, config)}
	}

	stop := context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })
	err = d.Parent.connect(conn, authority)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

// A parentAnswer is a parent's answer that is not a success.
type parentAnswer struct {
	status int
	reason string // if the parent is a fetchgate
}

func (a parentAnswer) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the parent proxy answered %d %s", a.status, a.reason))
}

var fetchgateReason = regexp.MustCompile(`^fetchgate;.* details="([a-z_]{1,32})"`)

// connect asks the parent for a tunnel. No text of the parent's is kept, since it
// could repeat the login.
func (p *Parent) connect(conn net.Conn, authority string) error {
	request := "CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n"
	if p.login != "" {
		request += "Proxy-Authorization: " + p.login + "\r\n"
	}
	if _, err := io.WriteString(conn, request+"\r\n"); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(io.LimitReader(conn, maxParentHeadBytes), 1024)
	if _, err := reader.Peek(1); err != nil {
		return fmt.Errorf("it gave no answer: %w", err)
	}
	answer, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect})
	if err != nil {
		return errors.New("its answer is not HTTP; if it listens with TLS, write https://")
	}
	if answer.StatusCode/100 != 2 {
		refused := parentAnswer{status: answer.StatusCode}
		if match := fetchgateReason.FindStringSubmatch(answer.Header.Get("Proxy-Status")); match != nil {
			refused.reason = match[1]
		}
		return refused
	}
	if reader.Buffered() > 0 {
		return errors.New("it sent data before the TLS handshake")
	}
	return nil
}

// parentFailed names the parent's part, for the log and for the client.
func parentFailed(err error, askedForAddress bool) error {
	answer, answered := errors.AsType[parentAnswer](err)
	if !answered {
		const note = "the parent proxy failed"
		return blameParent(fmt.Errorf("%s: %w", note, err), note, true)
	}
	mayRetry := answer.status >= http.StatusInternalServerError || answer.status == http.StatusTooManyRequests
	failed := blameParent(answer, answer.Error(), mayRetry)
	switch {
	case answer.status == http.StatusBadRequest:
		failed.Detail += "; if it listens with TLS, write https:// in --upstream-proxy"
	// tinyproxy answers a wrong login with 401.
	case answer.status == http.StatusProxyAuthRequired, answer.status == http.StatusUnauthorized:
		failed.Detail += "; check the login in --upstream-proxy"
	case answer.status == http.StatusForbidden && askedForAddress:
		failed.Detail += "; a parent that allows by name needs --upstream-names"
	}
	return failed
}

func blameParent(err error, note string, mayRetry bool) *policy.Refusal {
	outlook := ", so a retry will not help"
	if mayRetry {
		outlook = "; a later retry may help"
	}
	failed := ConnectFailed(err)
	failed.Setting = policy.ParentProxySetting
	failed.Response.Note = note
	failed.Response.Advice = "It was not reached, as " + note + outlook
	return failed
}
