package work

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

const wheel = "plover-1.0-py3-none-any.whl"

func pythonIndex(t *testing.T) http.HandlerFunc {
	index := files{
		"/simple/plover/": `<!DOCTYPE html><a href="/` + wheel + `">` + wheel + "</a>",
		"/" + wheel: files{
			"plover.py":                             "import sys\ndef main(): print('answer 42 from', sys.base_prefix)\n",
			"plover-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: plover\nVersion: 1.0\n",
			"plover-1.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"plover-1.0.dist-info/entry_points.txt": "[console_scripts]\nplover = plover:main\n",
			"plover-1.0.dist-info/RECORD":           "",
		}.zip(t),
	}
	return index.ServeHTTP
}

// installPython copies the system's Python, which finds its library beside itself.
func (d *desk) installPython(prefix string) {
	python := realPath(d.t, needSystems(d.t, "python3"))
	name := filepath.Base(python)
	d.transplant(python, prefix+"/bin/"+name)
	d.transplant("/usr/lib/"+name, prefix+"/lib/"+name)
	d.do("home/"+prefix, "link "+name+" bin/python3; secret pip.conf ~/.config/pip/pip.conf ~/.pypirc")
}

func TestPipUnderPyenvInstallsIntoAVenv(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	d := newDesk(t, pythonIndex(t))
	d.installPython(".pyenv/versions/3")
	d.do("home/.pyenv", `put version 3
		program shims/python3 'exec ~/.pyenv/libexec/pyenv python3 "$@"'
		program libexec/pyenv 'name=$1; shift; exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/$name "$@"'`)
	d.setPath(".pyenv/shims")

	d.works(`run python3 -m venv .venv
		run .venv/bin/pip install --index-url "$SITE/simple" plover
		. .venv/bin/activate
		run plover`,
		"answer 42 from "+d.path("home/.pyenv/versions/3"))
}

func TestUvInstallsIntoAVenvAndItsToolsStart(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	d := newDesk(t, pythonIndex(t))
	const python = ".local/share/uv/python/cpython-3-linux"
	d.installPython(python)
	d.transplantProgram(rig.Need(t, "uv"), ".local")
	d.setPath(".local/bin")
	d.do("home", "secret .local/share/uv/credentials/credentials.toml .local/share/keyrings/login")

	// The venv is made outside, and its Python is not on PATH.
	d.works(`uv venv --offline --python ~/`+python+`/bin/python3
		run uv pip install --index-url "$SITE/simple" plover
		run .venv/bin/plover`,
		"answer 42 from "+d.path("home/"+python))

	d.do("checkout", `run curl -sSfO "$SITE/`+wheel+`"
		uv tool install --offline --python ~/`+python+`/bin/python3 ./`+wheel)
	d.works("run sh -c plover", "answer 42 from "+d.path("home/"+python))
}
