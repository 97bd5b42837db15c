package work

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

// layoutHelpers make stand-ins for programs, which start only if what they need is there.
//
//	tool FILE NEED...   makes a program that prints its name, if it can read each NEED
//	onpath FOLDER       adds a folder to PATH
const layoutHelpers = `
tool() {
	file=$1; shift
	for need; do put "$need" part; done
	program "$file" "cat $* </dev/null >/dev/null && echo ${file##*/}"
}
onpath() { PATH=$1:$PATH; }
`

// layouts install a program with the name of their key.
var layouts = map[string]string{
	"fnm": `p=~/.local/share/fnm
		tool $p/node-versions/v24/installation/bin/fnm $p/node-versions/v24/installation/lib/node_modules/x
		link $p/node-versions/v24/installation $p/aliases/default
		link $p/aliases/default ~/.local/state/fnm_multishells/12_34
		secret $p/node-versions/v24/installation/etc/npmrc
		onpath ~/.local/state/fnm_multishells/12_34/bin`,
	"volta": `tool ~/.volta/bin/volta ~/.volta/tools/image/node/24/bin/node ~/.volta/tools/user/platform.json
		onpath ~/.volta/bin`,
	"npm-global": `p=~/.npm-global
		tool $p/lib/node_modules/x/npm-global $p/lib/node_modules/y/index.js
		link ../lib/node_modules/x/npm-global $p/bin/npm-global
		secret $p/etc/npmrc
		onpath $p/bin`,
	"pnpm": `p=~/.local/share/pnpm
		tool $p/pnpm $p/global/5/.pnpm/x/index.js
		secret $p/store/v3/private $p/global/5/.npmrc
		onpath $p`,
	"bun": `tool ~/.bun/install/global/node_modules/x/bun
		link ../install/global/node_modules/x/bun ~/.bun/bin/bun
		secret ~/.bunfig.toml ~/.bun/install/cache/private
		onpath ~/.bun/bin`,
	"deno": `tool ~/.deno/bin/deno; onpath ~/.deno/bin`,
	"rbenv": `tool ~/.rbenv/shims/rbenv ~/.rbenv/version ~/.rbenv/versions/3/bin/ruby ~/.rbenv/libexec/rbenv
		tool ~/.gem/ruby/3/bin/rake
		secret ~/.gem/credentials
		onpath ~/.rbenv/shims`,
	"asdf": `tool ~/.asdf/shims/asdf ~/.tool-versions ~/.asdf/installs/maven/3/conf/logging/x
		secret ~/.asdf/installs/maven/3/conf/settings.xml
		onpath ~/.asdf/shims`,
	"mise": `export MISE_DATA_DIR=$TOP/mise
		tool $TOP/mise/installs/x/1.2/mise
		link ./1.2 $TOP/mise/installs/x/latest
		secret ~/.config/mise/config.toml
		onpath $TOP/mise/installs/x/latest`,
	"pipx": `p=~/.local/share/pipx/venvs/x
		tool $p/bin/pipx $p/pyvenv.cfg $p/lib/x.py
		link $p/bin/pipx ~/.local/bin/pipx
		secret $p/pipx_metadata.json`,
	"pip-user": `tool ~/.local/bin/pip-user ~/.local/lib/python3/site-packages/x.py
		secret ~/.local/share/keyrings/login ~/.local/state/history
		onpath ~/.local/bin`,
	"interpreted": `tool ~/python/bin/interpreted ~/python/lib/python3/os.py
		put ~/.local/bin/interpreted "#!$HOME/python/bin/interpreted"
		chmod +x ~/.local/bin/interpreted`,
	"venv": `tool ~/other/.venv/bin/venv ~/other/.venv/pyvenv.cfg ~/other/.venv/lib/x.py
		secret ~/other/.venv/pip.conf ~/other/main.py
		onpath ~/other/.venv/bin`,
	"conda": `p=$TOP/conda/envs/x
		tool $p/bin/conda $p/lib/libx.so $p/ssl/cacert.pem
		secret $p/.condarc $p/conda-meta/history $p/etc/npmrc $TOP/conda/envs/y/lib/x
		onpath $p/bin`,
	"brew": `p=$TOP/linuxbrew/.linuxbrew
		tool $p/Cellar/x/1/bin/brew $p/lib/ld.so
		link ../Cellar/x/1/bin/brew $p/bin/brew
		secret $p/etc/my.cnf $p/var/postgres/data
		onpath $p/bin`,
	"profile": `link /usr ~/.local/state/nix/profiles/profile-1-link
		link profile-1-link ~/.local/state/nix/profiles/profile
		link ~/.local/state/nix/profiles/profile ~/.nix-profile
		program ~/bin/profile 'exec ~/.nix-profile/bin/echo profile'
		PATH=$PATH:~/.nix-profile/bin`,
	"jdk": `export JAVA_HOME=$TOP/jdk
		tool $TOP/jdk-21/bin/jdk $TOP/jdk-21/lib/modules $TOP/jdk-21/conf/security
		link jdk-21 $TOP/jdk
		program ~/bin/jdk 'exec $JAVA_HOME/bin/jdk'`,
	"toolchain": `tool ~/go/bin/toolchain ~/go/pkg/mod/golang.org/toolchain@v0.0.1-go1/bin/go
		secret ~/go/pkg/mod/company.test/private@v1/main.go
		onpath ~/go/bin`,
	"playwright": `tool ~/bin/playwright ~/.cache/ms-playwright/chromium-1/chrome
		secret ~/.cache/ms-playwright/mcp-chrome-profile/Cookies`,
	"docker": `tool ~/.docker/bin/docker; secret ~/.docker/config.json; onpath ~/.docker/bin`,
	"project-bin": `tool ~/rails/bin/project-bin
		secret ~/rails/lib/app.rb ~/rails/config/master.key ~/rails/bin/.env
		onpath ~/rails/bin`,
	"checked-out": `tool ~/daemon/bin/checked-out
		secret ~/daemon/.git/config ~/daemon/libexec/x ~/daemon/lib/main.c
		onpath ~/daemon/bin`,
	"dependency": `tool ~/site/node_modules/x/dependency ~/site/node_modules/y/index.js
		link ../x/dependency ~/site/node_modules/.bin/dependency
		secret ~/site/index.js ~/site/.npmrc
		onpath ~/site/node_modules/.bin`,
	"loose": `tool ~/scripts/loose
		secret ~/scripts/notes.txt ~/scripts/executable.txt
		chmod +x ~/scripts/executable.txt
		onpath ~/scripts`,
	"linked": `tool ~/tools/bin/linked
		link ~/tools/bin/linked ~/bin/linked
		link ~/tools ~/bin/folder
		secret ~/tools/bin/neighbour ~/tools/lib/x
		onpath ~/bin`,
}

func TestProgramsOnPathStartWithoutTheirCredentials(t *testing.T) {
	t.Parallel()
	names := slices.Sorted(maps.Keys(layouts))
	script := layoutHelpers + `program ~/deploy.sh '# hunter2'; PATH=$PATH:~:$TOP:/:.::..:../home` + "\n"
	for _, name := range names {
		script += layouts[name] + "\n"
	}
	script += "run sh -c '" + strings.Join(names, "; ") + "'; secrets"
	assert.Equal(t, "output", newDesk(t, nil).do("checkout", script), strings.Join(names, "\n")+"\n")
}

func TestProgramsAreReadOnly(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).script("checkout", layoutHelpers+layouts["docker"]+"\nrun touch ~/.docker/bin/git")
	assert.Contains(t, "error", got.Stderr, "Read-only file system")
}

func TestCommandGivenByPathStarts(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).do("checkout", layoutHelpers+`
		tool ~/sdk1/bin/installed ~/sdk1/lib/libx.so
		put ~/other/plain 'echo plain'
		chmod +x ~/other/plain
		run ~/sdk1/bin/installed
		run ../home/other/plain`)
	assert.Equal(t, "output", got, "installed\nplain\n")
}

func TestFoldersThatVariablesNameAreWritableAndPrivate(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).do("checkout", layoutHelpers+`
		export CARGO_HOME=$TOP/cargo GOPATH=/data/a:/data/b XDG_CACHE_HOME=/data/cache GOCACHE=$PWD/cache
		export npm_config_cache=/usr/share/doc XDG_DATA_HOME=/usr/share
		tool $TOP/cargo/bin/cargo
		secret $TOP/cargo/credentials.toml
		onpath $TOP/cargo/bin
		run sh -ec 'cargo
			mkdir -p $CARGO_HOME/new /data/a/new /data/b/new $XDG_CACHE_HOME/new $GOCACHE/new $npm_config_cache/new
			ls $npm_config_cache
			test ! -w $XDG_DATA_HOME'
		ls cache $TOP/cargo
		secrets`)
	assert.Contains(t, "output", got, "cargo\nnew\n", "cache:\nnew\n", "cargo:\nbin\ncredentials.toml\n")
	assert.Equal(t, "the credential was read", strings.Contains(got, "cargo/credentials"), false)
}

func TestInstallationAmongTheSystemsFoldersLosesItsLogins(t *testing.T) {
	t.Parallel()
	got := newDesk(t, nil).do("checkout", `mkdir -p ../opt/node/bin
		put ../opt/node/etc/npmrc login
		put ../opt/node/etc/other setting
		unshare --map-root-user --mount sh -c 'mount --bind ../opt /opt
			PATH=/opt/node/bin:$PATH
			$FETCHGATE $RUN -- sh -c "cat /opt/node/etc/*"
			$FETCHGATE $RUN --read /opt/node/etc/npmrc -- cat /opt/node/etc/npmrc'`)
	assert.Equal(t, "output", got, "setting\nlogin\n")
}
