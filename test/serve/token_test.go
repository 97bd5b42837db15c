package serve

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	// The scout's tokens are in a file, and the factory's is in a variable.
	twoRoles = "roles:\n  scout: {token_file: %q}\n  factory: {token_env: FACTORY_TOKEN}\n"

	factoryToken = "the-token-of-the-factory"
	scoutShutOut = "warning: role scout has no token"
)

// A roleProxy is a proxy with twoRoles.
type roleProxy struct {
	*rig.Proxy
	tokenFile string
}

func serveRoles(t *testing.T, s *rig.Site, tokenFile string, args ...string) roleProxy {
	t.Helper()
	o := s.Options(args...)
	o.Policy += fmt.Sprintf(twoRoles, tokenFile)
	o.Tokens = map[string]string{"factory": factoryToken}
	return roleProxy{Proxy: rig.Serve(t, o), tokenFile: tokenFile}
}

func serveTokens(t *testing.T, tokens string, args ...string) roleProxy {
	t.Helper()
	return serveRoles(t, rig.TLSSite(t, rig.Echo), rig.WriteFile(t, "tokens", tokens), args...)
}

func (p roleProxy) connectAs(role, token string) string {
	return p.WithLogin(role, token).Connect(p.Site.Authority())
}

// tunnelAs returns a tunnel in which nothing has been sent.
func (p roleProxy) tunnelAs(t *testing.T, role, token string) *rig.Conn {
	t.Helper()
	return p.WithLogin(role, token).Tunnel(t, p.Site.Authority())
}

// streamAs returns a tunnel that has carried an echo.
func (p roleProxy) streamAs(t *testing.T, role, token string) *rig.Conn {
	t.Helper()
	c := p.tunnelAs(t, role, token).TLS(t, p.Site.CA.ClientConfig(rig.Host))
	rig.WantEcho(t, c)
	return c
}

func (p roleProxy) statusOf(t *testing.T, role, token string) int {
	t.Helper()
	c := p.Dial(t)
	defer c.Close()
	c.Send(t, p.connectAs(role, token))
	return c.Head(t).StatusCode
}

// fetchAs fetches the site's page through a new tunnel.
func (p roleProxy) fetchAs(role, token string) error {
	reply, err := p.WithLogin(role, token).Client(p.Site.CA).Get(p.Site.URL("/"))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.ReadAll(reply.Body)
	return err
}

// overwriteSlowly leaves the file empty, and then half written, for longer than a poll.
func overwriteSlowly(t testing.TB, path, text string) {
	t.Helper()
	for _, part := range []string{"", text[:len(text)/2]} {
		overwrite(t, path, part)
		time.Sleep(300 * time.Millisecond)
	}
	overwrite(t, path, text)
}

func TestTokenIsRotatedUnderLoad(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(testing.TB, string, string){
		"by rename": rig.ReplaceFile,
		"in place":  overwriteSlowly,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rotateUnderLoad(t, write)
		})
	}
}

func rotateUnderLoad(t *testing.T, write func(testing.TB, string, string)) {
	s := rig.NewSite(t, nil)
	p := serveRoles(t, s, rig.WriteFile(t, "tokens", "old\nkept\n"))
	stream := func(token string) *rig.Conn {
		c := p.tunnelAs(t, "scout", token).TLS(t, s.CA.ClientConfig(rig.Host))
		c.Send(t, "GET / HTTP/1.1\r\n") // The request stays unfinished during the rotation.
		return c
	}
	var inUse sync.RWMutex
	token := "old"
	var stop atomic.Bool
	var fetches atomic.Int64
	var clients sync.WaitGroup
	finish := func() {
		stop.Store(true)
		clients.Wait()
	}
	defer finish()
	for range 4 {
		clients.Go(func() {
			for !stop.Load() && !t.Failed() {
				inUse.RLock()
				if err := p.fetchAs("scout", token); err != nil {
					t.Errorf("a fetch with the %s token failed: %v", token, err)
				}
				inUse.RUnlock()
				fetches.Add(1)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}

	streams := []*rig.Conn{stream("kept")}
	write(t, p.tokenFile, "old\nnew\nkept\n")
	streams = append(streams, stream("new"))
	inUse.Lock()
	token = "new"
	inUse.Unlock()
	write(t, p.tokenFile, "new\nkept\n")
	rig.Eventually(t, "the old token to be refused", func() bool {
		return p.statusOf(t, "scout", "old") == 407
	})
	before := fetches.Load()
	rig.Eventually(t, "more fetches", func() bool { return t.Failed() || fetches.Load() > before+8 })
	finish()

	for _, c := range streams {
		c.Send(t, "Host: "+s.Authority()+"\r\n\r\n")
		assert.Equal(t, "page", c.Reply(t).Body, rig.Greeting)
	}
	assert.Lacks(t, "output", p.Stdout()+p.Stderr(), "revoked", scoutShutOut)
	t.Logf("%d fetches", fetches.Load())
}

func TestTokenRemovalCutsOnlyItsConnections(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "leaked\nkept\n")
	cut := []*rig.Conn{p.streamAs(t, "scout", "leaked"), p.streamAs(t, "scout", "leaked")}
	kept := p.streamAs(t, "scout", "kept")
	other := p.streamAs(t, "factory", factoryToken)
	p.Reload(t, rig.ReadFile(t, p.PolicyFile)+"# The file is still followed.\n", rig.Reloaded)
	rig.ReplaceFile(t, p.tokenFile, "kept\n")
	for _, c := range cut {
		c.Rest(t)
	}
	rig.WantEcho(t, kept)
	rig.WantEcho(t, other)
	assert.Equal(t, "the removed token", p.statusOf(t, "scout", "leaked"), 407)
	assert.Equal(t, "another role's token", p.statusOf(t, "factory", "kept"), 407)
	p.Stop(t)
	assert.Equal(t, "cuts", strings.Count(p.Stdout(), `"reason":"revoked"`), len(cut))
	assert.Lacks(t, "output", p.Stdout()+p.Stderr(), "leaked", "kept")
}

func TestTokenIsRemovedFromAFileThatKeepsChanging(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "leaked\nkept\n")
	cut := p.streamAs(t, "scout", "leaked")
	kept := p.streamAs(t, "scout", "kept")
	rig.Eventually(t, "the removed token to be refused", func() bool {
		rig.ReplaceFile(t, p.tokenFile, "kept")
		time.Sleep(100 * time.Millisecond)
		return p.statusOf(t, "scout", "leaked") == 407
	})
	cut.Rest(t)
	rig.WantEcho(t, kept)
}

func TestTokenFileReadsLikeACleanOne(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"BOM":            "\ufeffone\nt#wo\n",
		"CRLF":           "one\r\nt#wo\r\n",
		"comments":       "\ufeff# note\n#retired\none # note\nt#wo\t#note\n",
		"blank lines":    "\n \t\r\n  one  \n\nt#wo\n\n",
		"UTF-16":         "\xff\xfeo\x00n\x00e\x00\n\x00t\x00#\x00w\x00o\x00\n\x00",
		"no end of line": "one\nt#wo",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := serveTokens(t, text)
			for _, token := range []string{"one", "t#wo"} {
				assert.Equal(t, token, p.statusOf(t, "scout", token), 200)
			}
			for _, wrong := range []string{"", "t", "#", "# note", "note", "#retired", "retired"} {
				assert.Equal(t, "the token "+wrong, p.statusOf(t, "scout", wrong), 407)
			}
		})
	}
}

func TestTokenFileWithoutTokensShutsOutOnlyItsRole(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(path string) error{
		"missing": os.Remove,
		"empty":   func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			running := serveTokens(t, "first\n")
			scout := running.streamAs(t, "scout", "first")
			factory := running.streamAs(t, "factory", factoryToken)
			assert.Must(t, spoil(running.tokenFile))
			scout.Rest(t)
			rig.WantEcho(t, factory)

			both := []roleProxy{running, serveRoles(t, running.Site, running.tokenFile)}
			for _, p := range both {
				p.AwaitStderr(t, scoutShutOut, 1)
				assert.Contains(t, "warning", p.Stderr(), p.tokenFile)
				assert.Equal(t, "the old token", p.statusOf(t, "scout", "first"), 407)
				assert.Equal(t, "an empty token", p.statusOf(t, "scout", ""), 407)
				p.streamAs(t, "factory", factoryToken)
			}
			rig.ReplaceFile(t, running.tokenFile, "second\n")
			for _, p := range both {
				p.streamAs(t, "scout", "second")
				assert.Equal(t, "warnings", strings.Count(p.Stderr(), scoutShutOut), 1)
			}
		})
	}
}

func TestTokenVariableThatIsMissingDoesNotBlockAReload(t *testing.T) {
	t.Parallel()
	p := serveTokens(t, "first\n")
	stream := p.streamAs(t, "scout", "first")
	policy := rig.ReadFile(t, p.PolicyFile) + "  late: {token_env: LATE_TOKEN}\n"
	p.Reload(t, policy, rig.Reloaded)
	assert.Contains(t, "messages", p.Stderr(), "warning: role late has no token: LATE_TOKEN")
	assert.Equal(t, "the new role", p.statusOf(t, "late", ""), 407)
	rig.WantEcho(t, stream)

	p.Reload(t, policy+"deny: ["+rig.Host+"]\n", rig.Reloaded)
	stream.Rest(t)
	assert.Equal(t, "after the deny", p.statusOf(t, "factory", factoryToken), 403)

	o := rig.Options{PolicyFile: p.PolicyFile, Tokens: map[string]string{"factory": factoryToken}}
	atStart := rig.Run(t, o.ServeCmd(t))
	assert.Equal(t, "exit status at start", atStart.Code, 2)
	assert.Contains(t, "error at start", atStart.Stderr, "LATE_TOKEN", "hint: ")
}
