package direct

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// testClientsWithNoVariables runs each command under env -i, and requires that it reaches
// $url, or a path below that. The registry has nothing there, so a command may then fail.
func testClientsWithNoVariables(t *testing.T, path string, commands map[string]string) {
	s := newClientSite(t)
	script := ""
	for name, command := range commands {
		script += "url=https://registry.test/" + name + "; env -i " + command + " >&2 || true\n"
	}
	s.run(t, slices.Max(clientUsers(t)), path, nil, script)

	arrived := map[string]bool{}
	for _, r := range s.Origin.Requests() {
		arrived[strings.Split(r.URL.Path, "/")[1]] = true
	}
	assert.Equal(t, "clients that arrived",
		strings.Join(slices.Sorted(maps.Keys(arrived)), " "), strings.Join(slices.Sorted(maps.Keys(commands)), " "))
	s.wantOnlyAllowedLookups(t)
}

const clientPythonGet = ` -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])' $url`

func TestClientsFindTheCAAmongTheSystemsRoots(t *testing.T) {
	t.Parallel()
	commands := map[string]string{
		"python": rig.Need(t, "/usr/bin/python3") + clientPythonGet,
		"git":    rig.Need(t, "/usr/bin/git") + " ls-remote $url",
		"wget":   rig.Need(t, "/usr/bin/wget") + " -nv --tries 1 -O- $url",
	}
	if rig.InNamespace(t, "fetchgate") {
		testClientsWithNoVariables(t, clientPath(), commands)
	}
}

func TestClientToolchainsFindTheCAAmongTheirRoots(t *testing.T) {
	t.Parallel()
	rig.Slow(t)
	python := clientTool(t, "python", "python3")
	java := rig.Need(t, "java")
	uv := rig.Need(t, "uv")
	commands := map[string]string{
		// Git LFS is written in Go, and uv in Rust.
		"go": "sh -c 'cd /tmp; git init -q; git -c lfs.url=$0 lfs locks' $url",
		"rust": uv + " pip install --system-certs --no-cache --target /tmp/rust --python " + python +
			" --default-index $url x",
		"conda": python + clientPythonGet,
		"java":  java + " Get.java $url",
	}
	rig.Need(t, "/usr/bin/git-lfs")
	if rig.InNamespace(t, "fetchgate") {
		testClientsWithNoVariables(t, clientPath(java, uv, python), commands)
	}
}

// clientLayoutHelpers build a system's stores, each with the root in ./old.pem.
//
//	bundle FILE         makes a file of roots
//	folder FOLDER       makes a hashed folder
//	link TARGET PATH    makes a symbolic link
const clientLayoutHelpers = `
bundle() { mkdir -p "${1%/*}"; cp old.pem "$1"; }
folder() { bundle "$1/old.pem"; ln -s old.pem "$1/$OLD_HASH.0"; }
link() { mkdir -p "${2%/*}"; ln -s "$1" "$2"; }
`

// clientLayouts have the script that makes each system's stores, and the paths that clients read.
var clientLayouts = map[string]struct{ script, stores string }{
	"Debian, Ubuntu and Alpine": {
		`folder /etc/ssl/certs
		bundle /etc/ssl/certs/ca-certificates.crt
		link certs/ca-certificates.crt /etc/ssl/cert.pem`,
		"/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem",
	},
	"RHEL": {
		`top=/etc/pki/ca-trust
		bundle $top/extracted/pem/tls-ca-bundle.pem
		bundle $top/extracted/openssl/ca-bundle.trust.crt
		folder $top/source/anchors
		link $top/extracted/pem/tls-ca-bundle.pem /etc/pki/tls/cert.pem
		link $top/extracted/pem/tls-ca-bundle.pem /etc/pki/tls/certs/ca-bundle.crt
		link $top/extracted/openssl/ca-bundle.trust.crt /etc/pki/tls/certs/ca-bundle.trust.crt
		link ../pki/tls/certs /etc/ssl/certs`,
		"/etc/pki/tls/cert.pem /etc/ssl/certs/ca-bundle.crt /etc/ssl/certs/ca-bundle.trust.crt /etc/pki/ca-trust/source/anchors",
	},
	"Fedora without its old links": {
		`bundle /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
		folder /etc/pki/tls/certs
		folder /etc/ssl/certs`,
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/pki/tls/certs /etc/ssl/certs",
	},
	"Arch": {
		`bundle /etc/ca-certificates/extracted/tls-ca-bundle.pem
		folder /etc/ca-certificates/trust-source/anchors
		folder /etc/ssl/certs
		link ../ca-certificates/extracted/tls-ca-bundle.pem /etc/ssl/cert.pem
		link ../../ca-certificates/extracted/tls-ca-bundle.pem /etc/ssl/certs/ca-certificates.crt`,
		"/etc/ssl/cert.pem /etc/ssl/certs /etc/ssl/certs/ca-certificates.crt /etc/ca-certificates/trust-source/anchors",
	},
	"SUSE": {
		`top=/var/lib/ca-certificates
		bundle $top/ca-bundle.pem
		folder $top/pem
		folder $top/openssl
		folder /etc/pki/trust/anchors
		link $top/ca-bundle.pem /etc/ssl/ca-bundle.pem
		link $top/pem /etc/ssl/certs`,
		"/etc/ssl/ca-bundle.pem /etc/ssl/certs /var/lib/ca-certificates/openssl /etc/pki/trust/anchors",
	},
	"installations on PATH": {
		`bundle /opt/conda/ssl/cacert.pem
		link cacert.pem /opt/conda/ssl/cert.pem
		bundle /opt/brew/etc/ca-certificates/cert.pem
		link ../ca-certificates/cert.pem /opt/brew/etc/openssl@3/cert.pem
		bundle /opt/openssl/ssl/cert.pem
		PATH=/opt/conda/bin:/opt/brew/bin:/opt/openssl/bin:$PATH`,
		"/opt/conda/ssl/cert.pem /opt/brew/etc/openssl@3/cert.pem /opt/openssl/ssl/cert.pem",
	},
}

func TestClientStoresOfEachSystemGainTheCAAndKeepTheirRoots(t *testing.T) {
	t.Parallel()
	openssl := rig.Need(t, "/usr/bin/openssl")
	old := rig.NewCA(t).File
	hash := rig.Run(t, rig.Cmd{Path: openssl, Args: []string{"x509", "-hash", "-noout", "-in", old}}).Stdout
	const check = `for store in $STORES; do
		option=-CAfile
		if [ -d $store ]; then option=-CApath; fi
		openssl verify -no-CAfile -no-CApath -no-CAstore $option $store $NODE_EXTRA_CA_CERTS old.pem | grep -c OK
		if touch $store || touch $store/* || rm $store; then echo changed $store; fi 2>/dev/null
	done`
	for name, layout := range clientLayouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shell := rig.Shell{UID: os.Geteuid(), OwnMounts: true, Env: []string{
				"OLD_HASH=" + strings.TrimSpace(hash), "STORES=" + layout.stores, "CHECK=" + check,
			}}
			got := shell.Run(t, "set -e; cat "+old+" >old.pem"+clientLayoutHelpers+`
				for folder in /etc /opt /var/lib; do mount -t tmpfs tmpfs $folder; done
				`+layout.script+`
				describe() { find /etc /opt /var/lib -printf '%p %s %C@\n'; }
				before=$(describe)
				"$FETCHGATE" $RUN --allow a.test --env STORES -- sh -c "$CHECK"
				[ "$(describe)" = "$before" ]`)
			assert.Equal(t, "roots in each store", got, rig.Result{Stdout: strings.Repeat("2\n", len(strings.Fields(layout.stores)))})
		})
	}
}

func TestClientStoresInTheWorkAreLeftAlone(t *testing.T) {
	t.Parallel()
	got := rig.Shell{UID: os.Geteuid()}.Run(t, "set -e; mkdir work; cd work; cat "+rig.NewCA(t).File+" >old.pem"+clientLayoutHelpers+`
		bundle writable/ssl/cacert.pem
		echo notes >notes
		link ../../notes planted/ssl/cacert.pem
		mkfifo planted/ssl/cert.pem
		PATH=$PWD/writable/bin:$PWD/planted/bin:$PATH
		"$FETCHGATE" $RUN --allow a.test --write writable -- sh -ec '
			cmp old.pem writable/ssl/cacert.pem
			rm writable/ssl/cacert.pem
			cat notes'`)
	assert.Equal(t, "result", got, rig.Result{Stdout: "notes\n"})
}
