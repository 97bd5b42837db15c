package work

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// rustupProxy stands in for rustup, which no distribution here packages, and reads the same files.
const rustupProxy = `bin=~/.rustup/toolchains/$(cut -d\" -f2 ~/.rustup/settings.toml)/bin
PATH=$bin:$PATH exec "$bin/${0##*/}" "$@"`

func TestCargoUnderRustupBuildsAndTests(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	crate := files{
		"plover-1.0.0/Cargo.toml": "[package]\nname = 'plover'\nversion = '1.0.0'\n",
		"plover-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;",
	}.tarball(t)
	d := newDesk(t, files{
		"/config.json": `{"dl": "https://HOST/crates"}`,
		"/pl/ov/plover": fmt.Sprintf(`{"name": "plover", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`,
			sha256.Sum256([]byte(crate))),
		"/crates/plover/1.0.0/download": crate,
	}.ServeHTTP)
	found := rig.Run(t, rig.Cmd{Path: rig.Need(t, "rustc"), Args: []string{"--print", "sysroot"}})
	if found.Code != 0 {
		rig.Unavailable(t, "rustc does not start without its home folder")
	}
	sysroot := strings.TrimSpace(found.Stdout)
	const toolchain = ".rustup/toolchains/stable"
	d.transplantProgram(sysroot+"/bin/cargo", toolchain)
	d.transplantProgram(sysroot+"/bin/rustc", toolchain)
	d.transplant(sysroot+"/lib/rustlib", toolchain+"/lib/rustlib")
	d.env = append(d.env, "PROXY="+rustupProxy)
	d.do("home", `put .rustup/settings.toml 'default_toolchain = "stable"'
		program .cargo/bin/rustup "$PROXY"
		link rustup .cargo/bin/cargo
		secret .cargo/credentials.toml .cargo/config.toml`)
	d.setPath(".cargo/bin")

	d.works(`put Cargo.toml 'package = {name = "app", edition = "2021"}
			dependencies.plover = {version = "1", registry = "site"}'
		put .cargo/config.toml "registries.site.index = 'sparse+$SITE/'"
		put src/main.rs 'fn main() { println!("answer {}", plover::ANSWER) } #[test] fn runs() { main() }'
		run sh -ec 'cargo build; cargo test'
		target/debug/app`,
		"1 passed", "answer 42")
}
