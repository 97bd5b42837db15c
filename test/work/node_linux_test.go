package work

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestNpmUnderNvmInstallsAndAudits(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const manifest = `"name": "plover", "version": "1.0.0"`
	const audit = "/-/npm/v1/security/advisories/bulk"
	d := newDesk(t, files{
		audit: "{}",
		"/plover": `{"name": "plover", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{` + manifest + `, "hasInstallScript": true, "dist": {"tarball": "https://HOST/plover.tgz"}}}}`,
		"/plover.tgz": files{
			"package/package.json": "{" + manifest + `, "scripts": {"postinstall": "echo 42 >index.json"}}`,
		}.tarball(t),
	}.ServeHTTP)
	const prefix = ".nvm/versions/node/v24.0.0"
	d.transplantProgram(rig.Need(t, "node"), prefix)
	d.transplant(prefixOf(t, "npm"), prefix+"/lib/node_modules/npm")
	d.do("home/"+prefix, `link ../lib/node_modules/npm/bin/npm-cli.js bin/npm; secret ~/.npmrc etc/npmrc`)
	d.setPath(prefix + "/bin")

	d.works(`put package.json '{"scripts": {"test": "node -p \"process.execPath + require(process.argv[1])\" plover"}}'
		run npm install --registry "$SITE" plover
		run npm test`,
		"added 1 package", "found 0 vulnerabilities", prefix+"/bin/node42")
	isAudit := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Path == audit }
	assert.Equal(t, "the audit arrived", slices.ContainsFunc(d.site.Origin.Requests(), isAudit), true)
}

func TestClaudeCodeStartsFromTheHome(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const version = rig.ClaudeVersion
	claude := rig.InstallClaude(t)
	name := "@anthropic-ai/" + filepath.Base(filepath.Dir(claude))

	for way, tt := range map[string]struct{ binary, install, command string }{
		"by its installer": {
			binary:  ".local/share/claude/versions/" + version,
			install: "link ~/.local/share/claude/versions/" + version + " ~/.local/bin/claude",
			command: "claude",
		},
		"by npm": {
			binary: ".claude/local/node_modules/" + name + "/claude",
			install: "link ../" + name + `/claude ~/.claude/local/node_modules/.bin/claude
				program ~/.claude/local/claude 'exec ~/.claude/local/node_modules/.bin/claude "$@"'`,
			command: "~/.claude/local/claude",
		},
	} {
		t.Run(way, func(t *testing.T) {
			d := newDesk(t, nil)
			d.transplant(claude, tt.binary)
			d.do(".", tt.install+"\nsecret ~/.claude/.credentials.json ~/.claude.json ~/.local/share/claude/state")
			d.setPath(".local/bin")
			d.works("run "+tt.command+" --version; run "+tt.command+" mcp list",
				version+" (Claude Code)", "No MCP servers")
		})
	}
}
