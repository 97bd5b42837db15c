package direct

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	clientFiles = "testdata/clients"
	clientToken = "real-5d0c7a91e3b86f24"
	// clientRequests is how many requests a client must have under way at once.
	clientRequests = 8
)

// A clientSite has three hosts on port 443. api.test needs the secret TOKEN, registry.test has
// the package "fetcher" for npm and for Python, and no entry allows refused.test.
type clientSite struct {
	*rig.Site
	crowds sync.Map // has a *clientCrowd for each path at api.test
}

// A clientCrowd holds requests until clientRequests of them have come.
type clientCrowd struct {
	arrived  chan struct{}
	complete chan struct{}
	once     sync.Once
}

// newClientSite is for use inside [rig.InNamespace].
func newClientSite(t *testing.T) *clientSite {
	t.Helper()
	s := &clientSite{}
	mux := http.NewServeMux()
	mux.Handle("api.test/", mock.RequireLogin(clientToken, http.HandlerFunc(s.greetTogether)))
	for path, content := range clientPackages(t) {
		mux.HandleFunc("registry.test"+path, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, content) // If this fails, the client does.
		})
	}
	s.Site = rig.NewSite(t, mux.ServeHTTP, "api.test", "registry.test", "refused.test")
	s.Port = s.Origin.Listen(t, "127.0.0.1:443")
	return s
}

func (s *clientSite) greetTogether(w http.ResponseWriter, r *http.Request) {
	stored, _ := s.crowds.LoadOrStore(r.URL.Path, &clientCrowd{
		arrived:  make(chan struct{}, clientRequests-1),
		complete: make(chan struct{}),
	})
	crowd := stored.(*clientCrowd)
	select {
	case crowd.arrived <- struct{}{}:
	default:
		crowd.once.Do(func() { close(crowd.complete) })
	}
	select {
	case <-crowd.complete:
		_, _ = io.WriteString(w, rig.Greeting) // If this fails, the client does.
	case <-r.Context().Done():
	}
}

// clientPackages returns the registry's files, by their paths.
func clientPackages(t *testing.T) map[string]string {
	t.Helper()
	var tarball, wheel bytes.Buffer
	compressed := gzip.NewWriter(&tarball)
	npm := tar.NewWriter(compressed)
	python := zip.NewWriter(&wheel)
	assert.Must(t, cmp.Or(
		npm.AddFS(os.DirFS(clientFiles+"/npm")), npm.Close(), compressed.Close(),
		python.AddFS(os.DirFS(clientFiles+"/wheel")), python.Close()))
	return map[string]string{
		"/fetcher": `{"name": "fetcher", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "fetcher",
			"version": "1.0.0", "bin": {"fetcher": "server.mjs"}, "dist": {"tarball": "https://registry.test/fetcher.tgz"}}}}`,
		"/fetcher.tgz":                  tarball.String(),
		"/simple/fetcher/":              `<!DOCTYPE html><a href="/fetcher-1.0-py3-none-any.whl">fetcher-1.0-py3-none-any.whl</a>`,
		"/fetcher-1.0-py3-none-any.whl": wheel.String(),
	}
}

// run runs a script under fetchgate run, as a user, among the clients' files. It returns the
// script's output and the log.
func (s *clientSite) run(t *testing.T, uid int, path string, flags []string, script string) (string, []rig.Record) {
	t.Helper()
	top := rig.PublicDir(t)
	work := filepath.Join(top, "work")
	home := filepath.Join(top, "home")
	log := filepath.Join(home, "audit.jsonl")
	assert.Must(t, cmp.Or(os.CopyFS(work, os.DirFS(clientFiles)), os.Mkdir(home, 0o755), os.Chown(home, uid, -1)))

	policy := "version: 1\nsecrets: {TOKEN: api.test}\nallow:\n" + s.Entry("api.test") + s.Entry("registry.test")
	options := rig.Options{
		PolicyFile: rig.Put(t, filepath.Join(top, "policy.yml"), policy),
		DNS:        s.DNS.Addr,
		Args:       append([]string{"--audit-log", log}, flags...),
		Env: []string{
			"HOME=" + home, "PATH=" + path, "TOKEN=" + clientToken,
			"SSL_CERT_FILE=" + rig.Put(t, filepath.Join(top, "ca.pem"), rig.ReadFile(t, s.CA.File)),
		},
	}
	cmd := options.RunCmd(t, "--", "sh", "-ec", script)
	cmd.Dir = work
	if uid != os.Geteuid() {
		id := fmt.Sprint(uid)
		cmd = cmd.Under(rig.Need(t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups")
	}
	got := rig.Run(t, cmd)
	assert.Equal(t, "status", got.Code, 0)
	assert.Lacks(t, "the output and the log", got.Stdout+got.Stderr+rig.ReadFile(t, log), clientToken)
	return got.Stdout, rig.ReadRecords(t, log)
}

// received counts the requests for a URL that have reached the origin. It leaves out the query.
func (s *clientSite) received(url string) int {
	isOther := func(r *http.Request) bool { return "https://"+r.Host+r.URL.Path != url }
	return len(slices.DeleteFunc(s.Origin.Requests(), isOther))
}

// wantOnlyAllowedLookups requires that the name server has heard only of the allowed hosts.
func (s *clientSite) wantOnlyAllowedLookups(t *testing.T) {
	t.Helper()
	for _, query := range s.DNS.Queries() {
		if _, name, _ := strings.Cut(query, " "); name != "api.test" && name != "registry.test" {
			t.Errorf("the name server got the query %s", query)
		}
	}
}

// clientUsers is [rig.Users] for a test in a namespace, which may have only one user.
func clientUsers(t *testing.T) []int {
	t.Helper()
	if strings.Fields(rig.ReadFile(t, "/proc/self/uid_map"))[2] == "1" {
		return []int{os.Geteuid()}
	}
	return rig.Users()
}

// clientTool returns a program that .ci/run installs in a prefix of its own.
func clientTool(t *testing.T, prefix, program string) string {
	t.Helper()
	return rig.Need(t, filepath.Join(cmp.Or(os.Getenv("FETCHGATE_TOOLS"), "/opt/fetchgate-ci"), "envs", prefix, "bin", program))
}

// clientPath returns a PATH with the folders of some programs, and then the system's.
func clientPath(programs ...string) string {
	path := ""
	for _, program := range programs {
		path += filepath.Dir(program) + ":"
	}
	return path + "/usr/bin:/bin"
}
