package direct

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A clientCase is a real program that uses no proxy.
type clientCase struct {
	name  string
	path  string
	flags []string
	// script fetches the URLs in "$@" at once, with $TOKEN. It prints their pages in order, and
	// "failed" for one that it cannot get.
	script string
	// download is what it must first get from the registry, if anything.
	download string
}

// testClients holds each client, as each user, to all that one which uses the proxy is held to.
func testClients(t *testing.T, clients ...clientCase) {
	s := newClientSite(t)
	t.Cleanup(func() { s.wantOnlyAllowedLookups(t) })
	for _, c := range clients {
		for _, uid := range clientUsers(t) {
			t.Run(fmt.Sprintf("%s as %d", c.name, uid), func(t *testing.T) {
				t.Parallel()
				c.test(t, s, uid)
			})
		}
	}
}

func (c clientCase) test(t *testing.T, s *clientSite, uid int) {
	path := "/" + t.Name()
	allowed := "https://api.test" + path
	refused := "https://refused.test" + path
	urls := strings.Repeat(allowed+" ", clientRequests) + refused

	output, records := s.run(t, uid, c.path, c.flags, "set -- "+urls+"\n"+c.script)

	// The origin greets only those who have the real token.
	assert.Equal(t, "output", output, strings.Repeat(rig.Greeting, clientRequests)+"failed\n")
	assert.Equal(t, "allowed requests at the origin", s.received(allowed), clientRequests)
	assert.Equal(t, "refused requests at the origin", s.received(refused), 0)
	var passed, refusals []string
	for _, r := range records {
		switch {
		case r.Summary() == "request allow":
			passed = append(passed, strings.TrimSpace(r.Host+r.Path+" "+r.Secret))
		case r.Decision == "deny":
			refusals = append(refusals, r.Summary()+" "+r.Host)
		case r.Event == "connect" && strings.HasPrefix(r.Client, "127."):
			t.Errorf("the client used the proxy for %s, so this test shows nothing", r.Host)
		}
	}
	if c.download != "" {
		assert.Contains(t, "allowed records", strings.Join(passed, "\n"), "registry.test"+c.download)
	}
	swapped := slices.DeleteFunc(passed, func(record string) bool { return record != "api.test"+path+" TOKEN" })
	assert.Equal(t, "records with the secret", len(swapped), clientRequests)
	slices.Sort(refusals)
	assert.Equal(t, "refusals", strings.Join(slices.Compact(refusals), ", "),
		"connect deny not_allowlisted refused.test, direct deny not_allowlisted refused.test")
}

func TestClientCurlWithNoVariables(t *testing.T) {
	t.Parallel()
	curl := rig.Need(t, "curl")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	// One curl would read the roots for each connection in turn, and keep the last waiting too long.
	testClients(t, clientCase{name: "curl", path: clientPath(curl), script: `
		for url; do
			env -i ` + curl + ` -sS -H "Authorization: Bearer $TOKEN" "$url" || echo failed &
		done | sort -r`})
}

func TestClientLibrariesThatIgnoreTheProxy(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	node20 := clientPath(clientTool(t, "node20", "node"))
	python := rig.Need(t, "/usr/bin/python3")
	if rig.Run(t, rig.Cmd{Path: python, Args: []string{"-c", "import aiohttp"}}).Code != 0 {
		rig.Unavailable(t, "python3-aiohttp is not installed")
	}
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	const fetch = `node fetch.mjs "$@"`
	const aiohttp = `python3 aiohttp-fetch.py "$@"`
	unconfined := []string{"--confine=false"}
	testClients(t,
		clientCase{name: "Node 20", path: node20, script: fetch},
		clientCase{name: "Node 20 unconfined", path: node20, script: fetch, flags: unconfined},
		clientCase{name: "aiohttp", path: clientPath(), script: aiohttp},
		clientCase{name: "aiohttp unconfined", path: clientPath(), script: aiohttp, flags: unconfined})
}

func TestClientStdioMCPServers(t *testing.T) {
	t.Parallel()
	sdk := rig.Install(t, "@modelcontextprotocol/sdk@1.32.3")
	node := rig.Need(t, "node")
	node20 := clientTool(t, "node20", "node")
	uvx := rig.Need(t, "uvx")
	python := clientTool(t, "python", "python3")
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	flags := []string{"--read", sdk, "--env", "SDK=" + sdk}
	const npx = `node mcp-client.mjs npx --yes --registry https://registry.test fetcher "$SDK" -- "$@"`
	const plain = `node mcp-client.mjs node npm/package/server.mjs "$SDK" -- "$@"`
	const tarball = "/fetcher.tgz"
	testClients(t,
		clientCase{name: "npx", path: clientPath(node), flags: flags, script: npx, download: tarball},
		clientCase{name: "npx of Node 20", path: clientPath(node20), flags: flags, script: npx, download: tarball},
		clientCase{
			name: "npx under a version manager", path: clientPath(node20), flags: flags, download: tarball,
			// Volta, asdf and nodenv put the chosen version first on the PATH of what they start.
			script: "PATH=" + clientPath(node20) + ":$PATH " + npx,
		},
		clientCase{name: "node", path: clientPath(node), flags: flags, script: plain},
		clientCase{name: "Node 20", path: clientPath(node20), flags: flags, script: plain},
		clientCase{
			name: "uvx", path: clientPath(uvx, node, python), flags: flags, download: "/fetcher-1.0-py3-none-any.whl",
			script: `node mcp-client.mjs uvx --python ` + python + ` --default-index https://registry.test/simple fetcher -- "$@"`,
		})
}
