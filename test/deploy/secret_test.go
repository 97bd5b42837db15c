package deploy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	apiHost    = "api.anthropic.com"
	sourceHost = "openai.com"
	apiKey     = "sk-test-only-the-proxy-has-this"
	agentToken = "token-of-the-agent"
)

// A view is what one container of an example is given. The folder root stands for its "/".
type view struct {
	root string
	env  map[string]string
}

// mount copies a file or a folder to its place in the container.
func (v view) mount(t *testing.T, source, target string) {
	t.Helper()
	info, err := os.Stat(source)
	assert.Must(t, err)
	if info.IsDir() {
		assert.Must(t, os.CopyFS(filepath.Join(v.root, target), os.DirFS(source)))
	} else {
		rig.Put(t, filepath.Join(v.root, target), rig.ReadFile(t, source))
	}
}

// localize points the example's paths at root, and its name for the proxy at loopback.
func (v view) localize(text string) string {
	return strings.NewReplacer("/etc/", v.root+"/etc/", "@fetchgate:", "@127.0.0.1:").Replace(text)
}

func (v view) environ() []string {
	var all []string
	for name, value := range v.env {
		all = append(all, name+"="+v.localize(value))
	}
	return all
}

// everything returns the text of all the container's variables and files.
func (v view) everything(t *testing.T) string {
	t.Helper()
	texts := v.environ()
	for _, name := range files(t, v.root) {
		texts = append(texts, rig.ReadFile(t, filepath.Join(v.root, name)))
	}
	return strings.Join(texts, "\n")
}

func composeViews(t *testing.T, private string) map[string]view {
	t.Helper()
	views := map[string]view{}
	for name, service := range readCompose(t, private).Services {
		views[name] = view{root: t.TempDir(), env: service.Environment}
		for _, volume := range service.Volumes {
			views[name].mount(t, volume.Source, volume.Target)
		}
	}
	return views
}

var variableReference = regexp.MustCompile(`\$\((\w+)\)`)

// manifestViews fills in the Secrets and the ConfigMap as docs/serve.md makes them.
func manifestViews(t *testing.T, manifest, private string) map[string]view {
	t.Helper()
	values := map[string]string{
		"agent-token/token":                   agentToken,
		"fetchgate-private/anthropic-api-key": apiKey,
		"fetchgate-private/ca-key.pem":        rig.ReadFile(t, filepath.Join(private, "ca-key.pem")),
	}
	views := map[string]view{}
	for name, c := range containers(t, manifest) {
		v := view{root: t.TempDir(), env: map[string]string{"FETCHGATE_SERVICE_HOST": "127.0.0.1"}}
		for _, e := range c.Env {
			// As in Kubernetes, a reference sees only the variables above it.
			v.env[e.Name] = os.Expand(variableReference.ReplaceAllString(e.Value, "$${$1}"),
				func(earlier string) string { return v.env[earlier] })
			if from := e.From.Secret; from.Name != "" {
				v.env[e.Name] = values[from.Name+"/"+from.Key]
			}
		}
		for path, text := range c.files {
			rig.Put(t, filepath.Join(v.root, path), text)
		}
		for folder, object := range c.mounted {
			switch object {
			case "fetchgate-private":
				v.mount(t, private, folder)
			case "fetchgate-ca":
				v.mount(t, filepath.Join(private, "ca.pem"), filepath.Join(folder, "ca.pem"))
			}
		}
		views[name] = v
	}
	return views
}

func TestOnlyTheProxyHasTheKeys(t *testing.T) {
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	private := rig.NewCADir(t)
	rig.Put(t, filepath.Join(private, "anthropic-api-key"), apiKey+"\n")
	originEnv := startAPI(t)

	for _, example := range append([]string{"compose.yaml"}, manifests...) {
		t.Run(example, func(t *testing.T) {
			var views map[string]view
			if example == "compose.yaml" {
				views = composeViews(t, private)
			} else {
				views = manifestViews(t, example, private)
			}
			for name, v := range views {
				all := v.everything(t)
				isProxy := name == "fetchgate"
				assert.Equal(t, name+" has the API key", strings.Contains(all, apiKey), isProxy)
				assert.Equal(t, name+" has the CA's key", strings.Contains(all, "PRIVATE KEY"), isProxy)
			}

			proxy := startProxyOf(t, views["fetchgate"], originEnv)
			curl := func(args string) string {
				r := rig.Run(t, rig.Cmd{
					Path: rig.Need(t, "sh"),
					Args: []string{"-c", `"$0" -sS ` + args, rig.Need(t, "curl")},
					Env:  views["agent"].environ(),
				})
				return r.Stdout + r.Stderr
			}
			call := `-H "X-Api-Key: $ANTHROPIC_API_KEY" https://` + apiHost + `/v1/messages --json `
			assert.Equal(t, "a model call", curl(call+`'{"model":"m","messages":[]}'`),
				"welcome, "+strings.Repeat("*", len(apiKey)))
			assert.Contains(t, "a call that fetches", curl(call+`'{"mcp_servers":[{"url":"https://a.test"}]}'`),
				"operation_not_allowed")
			assert.Equal(t, "a source", curl("https://"+sourceHost+"/news/"), "news")
			assert.Contains(t, "an upload", curl("--data x https://"+sourceHost+"/news/"), "method_not_allowed")
			assert.Lacks(t, "the proxy's messages", proxy.Stderr(), "warning")
		})
	}
}

// startAPI serves stand-ins for the API, which echoes the right key, and for a source.
// It returns the variables that lead there.
func startAPI(t *testing.T) []string {
	t.Helper()
	site := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") == apiKey {
			_, _ = io.WriteString(w, "welcome, "+apiKey)
		} else {
			_, _ = io.WriteString(w, "news")
		}
	}, apiHost, sourceHost)
	// The examples' policies refuse loopback, and any address of an interface.
	const addr = "192.88.98.1"
	tool(t, "", "ip", "route", "add", "local", addr, "dev", "lo")
	site.Origin.Listen(t, addr+":443")
	hosts := rig.WriteFile(t, "hosts", addr+" "+apiHost+" "+sourceHost+"\n")
	return append(site.Env(), "FETCHGATE_HOSTS_FILE="+hosts)
}

// startProxyOf serves the example's own policy.
func startProxyOf(t *testing.T, proxy view, originEnv []string) *rig.Process {
	t.Helper()
	path := proxy.env["FETCHGATE_POLICY"]
	policy := proxy.localize(rig.ReadFile(t, filepath.Join(proxy.root, path)))
	rig.Put(t, filepath.Join(proxy.root, path), policy)
	if proxy.env["FETCHGATE_LISTEN"] == "" {
		proxy.env["FETCHGATE_LISTEN"] = ":3128" // The image sets this.
	}
	return startServing(t, rig.Cmd{
		Path: rig.Binary(t, "fetchgate"),
		Args: []string{"serve"},
		Env:  append(proxy.environ(), originEnv...),
	})
}
