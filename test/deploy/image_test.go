package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const caRoots = "/etc/ssl/certs/ca-certificates.crt"

type imageConfig struct {
	User                 string
	Env, Entrypoint, Cmd []string
	Healthcheck          struct{ Test []string }
}

// A store is buildah with a storage of its own.
type store []string

func (s store) run(t *testing.T, args ...string) string {
	t.Helper()
	return tool(t, "", "buildah", append(s, args...)...)
}

// buildImage builds the Dockerfile on a stand-in for the Go image: this
// machine's shell and CA roots, with its Go and Go's caches mounted.
func buildImage(t *testing.T) store {
	t.Helper()
	dir := rig.PublicDir(t)
	s := store{"--root=" + dir + "/root", "--runroot=" + dir + "/run", "--storage-driver=vfs"}
	base := s.run(t, "from", "scratch")
	root := s.run(t, "mount", base)
	libraries := regexp.MustCompile(`/\S+`).FindAllString(tool(t, "", "ldd", "/bin/sh"), -1)
	for _, path := range append(libraries, "/bin/sh", caRoots) {
		rig.Put(t, filepath.Join(root, path), rig.ReadFile(t, path))
	}
	assert.Must(t, os.Mkdir(root+"/tmp", 0o777))
	s.run(t, "config", "--env=PATH=/goroot/bin:/bin", "--env=GOCACHE=/gocache", "--env=GOMODCACHE=/gomodcache", "--env=GOPROXY=off", base)
	s.run(t, "commit", "--rm", base, "localhost/go")

	goEnv := func(name string) string { return tool(t, "", "go", "env", name) }
	s.run(t, "bud", "--pull-never", "--isolation=chroot", "--format=docker", "--tag=localhost/fetchgate",
		"--build-arg=GO_IMAGE=localhost/go", "--build-arg=VERSION=v1.2.3",
		"-v", goEnv("GOROOT")+":/goroot:ro", "-v", goEnv("GOCACHE")+":/gocache", "-v", goEnv("GOMODCACHE")+":/gomodcache",
		checkout(t))
	return s
}

func TestImage(t *testing.T) {
	rig.Slow(t)
	needRoot(t)
	downloadModules(t)
	if !rig.InNamespace(t) {
		return
	}
	s := buildImage(t)
	var image struct{ Docker struct{ Config imageConfig } }
	assert.Must(t, json.Unmarshal([]byte(s.run(t, "inspect", "--type=image", "localhost/fetchgate")), &image))
	config := image.Docker.Config
	container := s.run(t, "from", "--pull-never", "localhost/fetchgate")
	root := s.run(t, "mount", container)
	inside := func(args ...string) rig.Result {
		return rig.Run(t, rig.Cmd{Path: "buildah", Args: append(append(s, "run", "--isolation=chroot", container, "--"), args...)})
	}

	assert.Equal(t, "user", config.User, "65532:65532")
	assert.Equal(t, "files", strings.Join(files(t, root), " "), // so no shell, and no C library to link to
		caRoots[1:]+" usr/local/bin/build-backlog usr/local/bin/fetchgate usr/share/doc/fetchgate/LICENSE")
	archive := filepath.Join(t.TempDir(), "image.tar")
	s.run(t, "push", "localhost/fetchgate", "docker-archive:"+archive)
	size := len(rig.ReadFile(t, archive))
	t.Logf("the image takes %.1f MB, uncompressed", float64(size)/1e6)
	if size >= 28e6 {
		t.Errorf("the image takes %d bytes, want under 28 MB", size)
	}
	assert.Contains(t, "version", inside("fetchgate", "version").Stdout, "fetchgate version v1.2.3 (")
	assert.Contains(t, "version", inside("build-backlog", "--version").Stdout, "build-backlog version v1.2.3 (")

	if len(config.Healthcheck.Test) < 2 || config.Healthcheck.Test[0] != "CMD" {
		t.Fatalf("the health check is %q, want one that needs no shell", config.Healthcheck.Test)
	}
	health := config.Healthcheck.Test[1:]
	down := inside(health...)
	assert.Equal(t, "health with no proxy", down.Code, 1)
	assert.Contains(t, "health with no proxy", down.Stderr, "connection refused")

	site := rig.NewSite(t, nil)
	rig.Put(t, filepath.Join(root, "policy.yml"), site.Policy())
	proxy := serveReadOnly(t, root, config, "FETCHGATE_POLICY=/policy.yml", "FETCHGATE_DNS="+site.DNS.Addr)
	assert.Equal(t, "health", inside(health...), rig.Result{Stdout: "ready\n"})
	curl := func(url string) rig.Result {
		// Not 127.0.0.1: the image must listen on every address.
		return rig.Run(t, rig.Cmd{Path: rig.Need(t, "curl"), Args: []string{"-sS", "-x", "127.0.0.2:3128", "--cacert", site.CA.File, url}})
	}
	assert.Equal(t, "fetch", curl(site.URL("/")), rig.Result{Stdout: rig.Greeting})
	rig.Eventually(t, "the tunnel to close", func() bool { return strings.Contains(proxy.Stdout(), `"close"`) })
	assert.Contains(t, "refusal", curl("https://unlisted.test/").Stderr, "403")
	proxy.Signal(t, syscall.SIGTERM)
	result := proxy.Wait(t)
	assert.Equal(t, "exit status", result.Code, 0)
	rig.WantRecords(t, rig.ParseRecords(t, result.Stdout), "connect allow", "close", "connect deny not_allowlisted")
}

// serveReadOnly runs the image's command as its user, on a read-only mount of
// root. buildah run has no option for that.
func serveReadOnly(t *testing.T, root string, config imageConfig, env ...string) *rig.Process {
	t.Helper()
	const script = `mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && ! test -w "$0" && exec env -i "$@"`
	args := append([]string{"--mount", "sh", "-c", script, root}, config.Env...)
	args = append(append(args, env...), rig.Need(t, "chroot"), "--userspec="+config.User, root)
	args = append(append(args, config.Entrypoint...), config.Cmd...)
	return startServing(t, rig.Cmd{Path: rig.Need(t, "unshare"), Args: args})
}

func startServing(t *testing.T, c rig.Cmd) *rig.Process {
	t.Helper()
	p := rig.Start(t, c)
	rig.Eventually(t, "the proxy to listen", func() bool {
		if p.Exited() {
			t.Fatal("the proxy exited")
		}
		return strings.Contains(p.Stderr(), "fetchgate: listening on")
	})
	return p
}
