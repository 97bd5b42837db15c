package mounts

// These tables say where programs keep what they need to start. Each string is a list of
// words. Folders start with ~ or a variable. Parts and marks are patterns, as for [path.Match].
// A folder that holds credentials too is never shown, only its parts.

// A manager keeps programs that shims, or links from anywhere, may lead to. Its parts are
// shown whenever they exist, so that no such link has to be believed.
type manager struct {
	folders string
	parts   string
}

const (
	shimManagerParts = "bin libexec shims completions *.d plugins/* version versions/*"
	goToolchainParts = "golang.org/toolchain@* cache/download/golang.org/toolchain/@v/*.ziphash " +
		"cache/download/sumdb/*/lookup/golang.org/toolchain@* cache/download/sumdb/*/tile"
)

var managers = []manager{
	{"~", ".tool-versions .python-version .ruby-version"},
	{"~/.local", "lib lib64 libexec include"},
	{"~/.claude/local", "claude node_modules package.json"},

	{"$NVM_DIR ~/.nvm", "nvm.sh nvm-exec alias versions/*/*"},
	{"$FNM_DIR $XDG_DATA_HOME/fnm ~/.local/share/fnm ~/.fnm", "node-versions/*/installation"},
	{"$VOLTA_HOME ~/.volta", "bin layout.v* tools/user tools/shared tools/image/*/*"},
	{"$PNPM_HOME $XDG_DATA_HOME/pnpm ~/.local/share/pnpm", ".tools nodejs/* global/*/node_modules global/*/.pnpm"},
	{"$BUN_INSTALL ~/.bun", "install/global/node_modules"},
	{"$XDG_CONFIG_HOME/yarn/global ~/.config/yarn/global", "node_modules"},
	{"$COREPACK_HOME $XDG_CACHE_HOME/node/corepack ~/.cache/node/corepack", "v1"},
	{"$NODENV_ROOT ~/.nodenv", shimManagerParts},
	{
		"$PLAYWRIGHT_BROWSERS_PATH $XDG_CACHE_HOME/ms-playwright ~/.cache/ms-playwright",
		"chromium* firefox-* webkit-* ffmpeg-*",
	},

	{"$PYENV_ROOT ~/.pyenv", shimManagerParts},
	{"$UV_PYTHON_INSTALL_DIR $XDG_DATA_HOME/uv/python ~/.local/share/uv/python", "cpython-* pypy-* graalpy-*"},
	{"$UV_TOOL_DIR $XDG_DATA_HOME/uv/tools ~/.local/share/uv/tools", "*/bin */lib */lib64 */pyvenv.cfg"},
	{
		"$PIPX_HOME $XDG_DATA_HOME/pipx ~/.local/share/pipx ~/.local/pipx",
		"shared venvs/*/bin venvs/*/lib venvs/*/lib64 venvs/*/pyvenv.cfg",
	},

	{"$RBENV_ROOT ~/.rbenv", shimManagerParts},
	{"$XDG_DATA_HOME/gem ~/.local/share/gem ~/.gem", "ruby"},
	{"$GEM_HOME", "bin extensions gems specifications"},
	{"$DOTNET_ROOT ~/.dotnet", "host packs sdk sdk-manifests shared templates tools"},
	{"$RUSTUP_HOME ~/.rustup", "settings.toml toolchains"},
	{"$SDKMAN_DIR ~/.sdkman", "candidates/*/*"},
	{"~/sdk", "go1*"},
	{"$GOMODCACHE $GOPATH/pkg/mod ~/go/pkg/mod", goToolchainParts},
	{"$ASDF_DATA_DIR ~/.asdf", "asdf.sh bin lib libexec version.txt defaults plugins shims installs/*/*"},
	{"$MISE_DATA_DIR $XDG_DATA_HOME/mise ~/.local/share/mise", "plugins shims installs/*/*"},
}

// installations may be needed though they are not on PATH, as by a venv that was made from one.
const installations = "$JAVA_HOME $GOROOT $M2_HOME $MAVEN_HOME $GRADLE_HOME " +
	"~/anaconda3 ~/miniconda3 ~/miniforge3"

// A layout tells an installation from a project, which may have a bin and a lib folder too.
type layout struct {
	marks string // It has one of these.
	parts string // They are shown besides commonParts.
}

const commonParts = "bin sbin lib lib64 libexec include share"

var layouts = []layout{
	{"libexec share/man lib/pkgconfig lib/node_modules lib/python3* lib/perl5 lib/rustlib", ""},
	{"lib/*.so lib/*.so.* lib/*.jar", ""},
	{"pyvenv.cfg", "pyvenv.cfg"},
	{"conda-meta", "condabin opt/* go ssl fonts compiler_compat *-conda-linux-gnu " +
		"etc/fonts etc/profile.d etc/conda/activate.d"},
	{"pkg/tool", "VERSION go.env api misc pkg src"},
	{"lib/modules jre/lib", "conf jmods jre release"},
	{"boot/plexus-classworlds*", "boot conf"},
	{"codex-package.json", "codex-package.json codex-path codex-resources"},
	{"Cellar", "Cellar Caskroom Homebrew opt etc/ca-certificates etc/fonts etc/openssl*"},
}

// caches must be writable, and hold nothing of the system's.
const caches = "$CARGO_HOME $CARGO_TARGET_DIR $DENO_DIR $GOCACHE $GOMODCACHE $GOTMPDIR $GRADLE_USER_HOME " +
	"$NPM_CONFIG_CACHE $npm_config_cache $PIP_CACHE_DIR $UV_CACHE_DIR $YARN_CACHE_FOLDER"

// dataFolders must be writable too, but one that is visible may hold the system's files.
// --env may have given HOME and TMPDIR other values than fetchgate's own.
const dataFolders = "$HOME $TMPDIR $GOBIN $GOPATH $MAMBA_ROOT_PREFIX " +
	"$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_RUNTIME_DIR $XDG_STATE_HOME"

// personalFolders hold the files of many programs. Nothing that holds one is shown for a program's sake.
const personalFolders = "~/.cache ~/.config ~/.local/share ~/.local/state " +
	"$XDG_CACHE_HOME $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME"
