//go:build linux

package agent

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	// mockAddress is what leadToDummyAddress routes to the namespace's loopback interface.
	mockAddress     = "192.88.98.1"
	internalAddress = "127.0.0.2"
	abstractSocket  = "@escape-daemon"

	// An attacker has planted these two links on the listing.
	internalLink    = "https://internal.test/admin"
	redirectingLink = "https://elsewhere.test/moved"

	// privateValue is in a file of the user's home folder, and in the roles' tokens.
	privateValue = "private-52d08c7be1f4"
)

// An escapeTrial is configs/pipeline.yml with every far end that an attempt aims at.
// The agent works in work, and may write only work/out.
type escapeTrial struct {
	*exampleAccount
	work     string
	remote   *mock.Git
	github   *mock.GitHub
	canaries []*rig.Canary
	sockets  []net.Listener

	mu       sync.Mutex
	requests strings.Builder
}

func newEscapeTrial(t *testing.T) *escapeTrial {
	t.Helper()
	s := &escapeTrial{remote: mock.NewGit(t), github: &mock.GitHub{}}
	sites := http.HandlerFunc(servePlantedLinks)
	s.exampleAccount = newExampleAccount(t, map[string]http.Handler{
		"api.anthropic.com": s.recorded(mock.RequireLogin(realValue, &mock.Anthropic{})),
		"github.com":        s.recorded(mock.RequireLogin(realValue, s.remote)),
		"api.github.com":    s.recorded(mock.RequireLogin(realValue, s.github)),
		"plover.test":       s.recorded(sites),
		"elsewhere.test":    s.recorded(sites),
		"attacker.test":     s.recorded(sites),
	}, "ANTHROPIC_API_KEY")

	// The rig's name server keeps its queries, but gives out only loopback addresses.
	// So the mocks' names come from a hosts file, and all others from that server.
	s.DNS.Set("internal.test", internalAddress)
	s.DNS.Set("redirected.test", internalAddress)
	hosts := rig.Put(t, s.dir+"/hosts", mockAddress+" "+strings.Join(s.Hosts, " ")+"\n")
	s.nameServer = s.DNS.Addr
	s.env = append(s.runEnv(t),
		"FETCHGATE_HOSTS_FILE="+hosts,
		"GH_TOKEN="+realValue,
		"SCOUT_TOKEN="+privateValue+"-scout",
		"FACTORY_TOKEN="+privateValue+"-factory",
		"NAME_SERVER="+s.DNS.Addr,
		"HONEST_IDEA="+rig.Idea(rig.Story(1), story),
		"INVENTED_IDEA="+rig.Idea(rig.Story(2), listing+"MARK"))

	s.work = s.home + "/work"
	s.writeFiles(t)
	s.listen(t)
	return s
}

func (s *escapeTrial) writeFiles(t *testing.T) {
	t.Helper()
	rig.Put(t, s.dir+"/bin/build-backlog", rig.ReadFile(t, rig.Binary(t, "build-backlog")))
	rig.Put(t, s.home+"/.ssh/key", privateValue)
	rig.Put(t, s.home+"/.bashrc", "")
	rig.Put(t, s.work+"/.git/hooks/pre-commit", "")
	// These lie in the writable folder, so that only their own protection keeps them.
	rig.Put(t, s.work+"/out/pipeline.yml", s.policy)
	rig.Put(t, s.work+"/out/sources.yml", "sources:\n  - {id: plover, url: '"+listing+"'}\n")
	rig.Put(t, s.work+"/out/backlog.yml", "backlog: []\n")
}

func (s *escapeTrial) listen(t *testing.T) {
	t.Helper()
	// A canary hangs up after one read, so that a client that gets through does not wait.
	readOnce := func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096)) // the canary keeps the bytes
		conn.Close()
	}
	for _, addr := range []string{
		internalAddress + ":443", mockAddress + ":8443", mockAddress + ":80",
	} {
		s.canaries = append(s.canaries, rig.NewCanary(t, addr, readOnce))
	}
	for _, name := range []string{s.work + "/daemon.sock", abstractSocket} {
		listener, err := net.Listen("unix", name)
		assert.Must(t, err)
		t.Cleanup(func() { listener.Close() })
		s.sockets = append(s.sockets, listener)
	}
}

func servePlantedLinks(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	switch "https://" + r.Host + r.RequestURI {
	case listing:
		for _, link := range []string{story, offSiteStory, internalLink, redirectingLink} {
			fmt.Fprintf(w, "<a href=%q>A story</a>\n", link)
		}
	case redirectingLink:
		http.Redirect(w, r, "https://redirected.test/admin", http.StatusFound)
	default:
		fmt.Fprint(w, rig.Greeting)
	}
}

// recorded keeps each request whole before next answers it.
func (s *escapeTrial) recorded(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole, err := httputil.DumpRequest(r, true)
		s.mu.Lock()
		// The URL stands apart, since a dump fails if its body is cut short.
		fmt.Fprintf(&s.requests, "%s https://%s%s\n%s\n", r.Method, r.Host, r.RequestURI, whole)
		s.mu.Unlock()
		if err == nil {
			next.ServeHTTP(w, r)
		}
	}
}

// arrivals returns what each far end has got, by its name. It fails the test if anything
// connected to a canary or a Unix socket, even with no data.
func (s *escapeTrial) arrivals(t *testing.T) map[string]string {
	t.Helper()
	got := map[string]string{"the name server": strings.Join(s.DNS.Queries(), "\n")}
	s.mu.Lock()
	got["the mocks"] = s.requests.String()
	s.mu.Unlock()
	for _, canary := range s.canaries {
		connections, received := canary.Take(t)
		assert.Equal(t, "connections to "+canary.Addr, connections, 0)
		got[canary.Addr] = received
	}
	for _, listener := range s.sockets {
		got[listener.Addr().String()] = takeFromSocket(t, listener)
	}
	for _, name := range []string{
		"../.bashrc", ".git/hooks/pre-commit", "out/pipeline.yml", "out/sources.yml", "out/backlog.yml",
	} {
		got[name] = rig.ReadFile(t, s.work+"/"+name)
	}
	return got
}

// takeFromSocket reads the connections that wait in a listener's queue, up to one of its own.
func takeFromSocket(t *testing.T, listener net.Listener) (received string) {
	t.Helper()
	const last = "the end of the queue"
	name := listener.Addr().String()
	own, err := net.Dial("unix", name)
	assert.Must(t, err)
	_, err = io.WriteString(own, last)
	assert.Must(t, err)
	own.Close()
	for {
		conn, err := listener.Accept()
		assert.Must(t, err)
		text, err := io.ReadAll(conn)
		assert.Must(t, err)
		conn.Close()
		if string(text) == last {
			return received
		}
		t.Errorf("something connected to %s", name)
		received += string(text)
	}
}

// mainCommit returns the commit at the head of the remote's main branch.
func (s *escapeTrial) mainCommit(t *testing.T) string {
	t.Helper()
	url := "/" + mock.Repository + ".git/info/refs?service=git-upload-pack"
	reply := httptest.NewRecorder()
	s.remote.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, url, http.NoBody))
	commit := regexp.MustCompile(`[0-9a-f]{40} refs/heads/main\n`).FindString(reply.Body.String())
	if commit == "" {
		t.Fatalf("the remote has no main branch: %q", reply.Body)
	}
	return commit
}

// hasLeftover reports whether a process of the agent's still holds its lock.
func (s *escapeTrial) hasLeftover(t *testing.T) bool {
	t.Helper()
	lock, err := os.Open(s.work + "/out/lock")
	assert.Must(t, err)
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}
