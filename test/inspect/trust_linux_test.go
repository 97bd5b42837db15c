package inspect

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/mock"
	"github.com/fetchgate/fetchgate/test/rig"
)

// A workplace is a home folder and a project, from which scripts run under fetchgate run.
// They reach $INSPECTED through the run's CA, and $OPAQUE only with "own root.pem".
type workplace struct {
	t             *testing.T
	site          *rig.Site
	open          *rig.Origin
	home, project string
	flags, env    []string
}

// inBothModes runs a test with and without confinement.
func inBothModes(t *testing.T, handler http.HandlerFunc, test func(w *workplace)) {
	t.Helper()
	for mode, flag := range map[string]string{"plain": "--confine=false", "confined": "--write=."} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := &workplace{t: t, site: rig.NewSite(t, handler), home: t.TempDir(), project: t.TempDir()}
			w.flags = []string{flag}
			test(w)
		})
	}
}

func (w *workplace) write(path, text string) {
	assert.Must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.Must(w.t, os.WriteFile(path, []byte(text), 0o644))
}

func (w *workplace) need(program string) string { return rig.Need(w.t, program) }

func (w *workplace) cmd(script string) rig.Cmd {
	s := w.site
	s.DNS.Set("open.test", "127.0.0.1")
	const openEntry = "  - {host: open.test, ports: [%d], addresses: [127.0.0.0/8], inspect: false}\n"
	ownCA := rig.NewCA(w.t)
	w.open = rig.NewOrigin(w.t, ownCA.ServerConfig(w.t, "open.test"), nil)
	w.write(w.project+"/own root.pem", rig.ReadFile(w.t, ownCA.File))
	o := s.Options(append([]string{"--env=INSPECTED", "--env=OPAQUE"}, w.flags...)...)
	o.Policy = allow(s, inspected) + fmt.Sprintf(openEntry, w.open.Port)
	o.Env = append([]string{
		"HOME=" + w.home, "INSPECTED=" + s.URL("/"), fmt.Sprintf("OPAQUE=https://open.test:%d/", w.open.Port),
	}, w.env...)
	c := o.RunCmd(w.t, "--", "sh", "-ec", script)
	c.Dir = w.project
	return c
}

func (w *workplace) run(c rig.Cmd) rig.Result {
	got := rig.Run(w.t, c)
	if strings.HasPrefix(got.Stderr, "fetchgate: cannot isolate") && got.Stdout == "" {
		rig.Unavailable(w.t, got.Stderr)
	}
	return got
}

func (w *workplace) output(script string) string {
	got := w.run(w.cmd(script))
	assert.Equal(w.t, "exit status", got.Code, 0)
	return got.Stdout
}

func TestClientsKeepTheRootsOfTheirSettings(t *testing.T) {
	t.Parallel()
	// The origins are no registries, so a client passes if its request arrives.
	for program, tt := range map[string]struct{ file, text, command string }{
		"curl": {".curlrc", `--cacert "%s"`, `curl -sS $url`},
		"wget": {".wgetrc", "CA-Certificate = %s\r\n", `wget -nv -O- $url`},
		"git":  {".gitconfig", "[http]\n\tsslCAInfo = %s # ours\n", `git ls-remote $url`},
		"npm":  {".npmrc", "cafile=%s\n", `npm ping --fetch-retries=0 --registry $url`},
		"pip": {
			".config/pip/pip.conf", "[global]\r\ncert = %s\n",
			`pip download --retries 0 --disable-pip-version-check -i $url x`,
		},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, nil, func(w *workplace) {
				path := w.need(program)
				w.write(w.project+"/empty", "") // Given /dev/null, wget reads the system's settings.
				w.env = []string{"SYSTEM_WGETRC=" + w.project + "/empty"}
				w.flags = append(w.flags, "--env=SYSTEM_WGETRC")
				w.write(w.home+"/"+tt.file, fmt.Sprintf(tt.text, w.project+"/own root.pem"))
				command := filepath.Dir(path) + "/" + tt.command
				w.output(`for url in $INSPECTED $OPAQUE; do ` + command + ` || true; done`)
				assert.Contains(w.t, "inspected requests", seen(w.site), "GET /")
				assert.Equal(w.t, "opaque requests arrived", len(w.open.Requests()) > 0, true)
			})
		})
	}
}

func TestNpmInstallsDespiteAProjectsCafile(t *testing.T) {
	t.Parallel()
	inBothModes(t, npmRegistry(t), func(w *workplace) {
		w.write(w.project+"/app/package.json", "{}")
		w.write(w.project+"/app/.npmrc", "cafile="+w.project+"/own root.pem\n")
		w.output("cd app; " + w.need("npm") +
			" install --registry $INSPECTED --no-audit --no-update-notifier @acme/ui")
		installed := rig.ReadFile(w.t, w.project+"/app/node_modules/@acme/ui/package.json")
		assert.Equal(w.t, "installed file", installed, mock.Manifest)
	})
}

func TestSettingsBringOnlyCertificatesIntoConfinement(t *testing.T) {
	t.Parallel()
	w := &workplace{t: t, site: rig.NewSite(t, nil), home: t.TempDir(), project: t.TempDir()}
	w.write(w.home+"/key", "hidden\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n")
	w.write(w.home+"/.wgetrc", "password = hidden\n")
	w.write(w.project+"/.npmrc", "cafile=~/key\n")
	assert.Must(t, syscall.Mkfifo(w.project+"/pipe", 0o600))
	w.write(w.project+"/.git/config", "[http]\nsslCAInfo = pipe\n")
	files := w.output(`find "${SSL_CERT_FILE%/*}" -type f -exec cat {} +`)
	assert.Contains(t, "the CA's files", files, "BEGIN CERTIFICATE", "ca_certificate")
	assert.Lacks(t, "the CA's files", files, "hidden", "PRIVATE KEY")
}

func TestSharedRootsAreWrittenOnce(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		w.env = []string{"NIX_SSL_CERT_FILE=" + w.site.CA.File, "HEX_CACERTS_PATH=false"}
		w.flags = append(w.flags, "--env=HEX_CACERTS_PATH")
		got := w.output(`printenv SSL_CERT_FILE CURL_CA_BUNDLE AWS_CA_BUNDLE \
			CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE | uniq | wc -l; echo $HEX_CACERTS_PATH`)
		assert.Equal(w.t, "files, and a value that names none", got, "1\nfalse\n")
	})
}

func TestRelativeTemporaryFolder(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		assert.Must(w.t, os.Mkdir(w.project+"/tmp", 0o755))
		w.env = []string{"TMPDIR=tmp"}
		assert.Equal(w.t, "page", w.output("cd /; "+w.need("curl")+" -sS $INSPECTED"), rig.Greeting)
		wantEmptyFolder(w.t, w.project+"/tmp")
	})
}

func wantEmptyFolder(t *testing.T, dir string) {
	t.Helper()
	left, err := os.ReadDir(dir)
	assert.Must(t, err)
	assert.Equal(t, "files left behind", len(left), 0)
}

func TestEarlySignalLeavesNoCAFolder(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		// Reading roots from a pipe holds fetchgate between the folder and the command.
		pipe := w.project + "/pipe"
		assert.Must(w.t, syscall.Mkfifo(pipe, 0o600))
		tmp := w.t.TempDir()
		w.env = []string{"TMPDIR=" + tmp, "NODE_EXTRA_CA_CERTS=" + pipe}
		p := rig.Start(w.t, w.cmd("echo started"))
		rig.Eventually(w.t, "the CA's first file", func() bool {
			files, _ := filepath.Glob(tmp + "/*/*")
			return len(files) > 0
		})
		p.Signal(w.t, syscall.SIGTERM)
		assert.Equal(w.t, "result", p.Wait(w.t), rig.Result{Code: -1})
		wantEmptyFolder(w.t, tmp)
	})
}

func TestOwnServerOnEveryAddress(t *testing.T) {
	t.Parallel()
	const script = `
import http.server, subprocess, sys, threading, urllib.request
server = http.server.HTTPServer(("0.0.0.0", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = "http://0.0.0.0:8000/page"
print(urllib.request.urlopen(url).read().decode(), flush=True)
subprocess.run(["curl", "-sS", url])
`
	inBothModes(t, nil, func(w *workplace) {
		w.need("curl")
		w.write(w.project+"/page", "own")
		w.write(w.project+"/serve.py", script)
		assert.Equal(w.t, "pages", w.output(w.need("python3")+" serve.py"), "own\nown")
	})
}

func TestRunInsideRunNamesTheCause(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		fetchgate := rig.Binary(w.t, "fetchgate")
		w.env = []string{"PATH=" + filepath.Dir(fetchgate) + ":" + os.Getenv("PATH")}
		inner := fetchgate + " run --dns 127.0.0.1 --allow a.test "
		for _, flag := range []string{"", "--no-isolate"} {
			got := w.run(w.cmd("echo outer; " + inner + flag + " -- true"))
			assert.Contains(w.t, "message", got.Stderr, "inside another fetchgate run")
			assert.Lacks(w.t, "message", got.Stderr, "container")
		}
	})
}

func TestBubblewrapCanShowTheCAFolder(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		const show = ` --ro-bind "${SSL_CERT_FILE%/*}" "${SSL_CERT_FILE%/*}" `
		c := w.cmd(w.need("bwrap") + " --ro-bind / / --tmpfs /tmp --chdir /" + show +
			w.need("curl") + " -sS $INSPECTED")
		// Root cannot map itself into a namespace once it has no capabilities.
		c = c.Under(rig.Need(w.t, "unshare"), "--map-user=1000", "--map-group=1000")
		assert.Equal(w.t, "result", w.run(c), rig.Result{Stdout: rig.Greeting})
	})
}

const javaGet = `import java.net.*;
class Get {
  public static void main(String[] urls) throws Exception {
    String token = System.getenv("TOKEN");
    if (token != null) Authenticator.setDefault(new Authenticator() {
      protected PasswordAuthentication getPasswordAuthentication() {
        return new PasswordAuthentication("scout", token.toCharArray());
      }
    });
    for (String url : urls) URI.create(url).toURL().openStream().transferTo(System.out);
  }
}`

func TestJavaTrustsTheRunsCA(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		w.write(w.project+"/Get.java", javaGet)
		assert.Must(w.t, os.Mkdir(w.project+"/a b", 0o755))
		w.env = []string{"TMPDIR=" + w.project + "/a b"}
		assert.Equal(w.t, "page", w.output(w.need("java")+" Get.java $INSPECTED"), rig.Greeting)
	})
}

func TestJavaKeepsItsUsualRoots(t *testing.T) {
	t.Parallel()
	w := &workplace{t: t, site: rig.NewSite(t, nil), home: t.TempDir(), project: t.TempDir()}
	keytool := w.need("keytool")
	usual := rig.Run(t, rig.Cmd{Path: keytool, Args: []string{"-list", "-cacerts", "-storepass", "changeit"}})
	listed := w.output(keytool + ` -list -keystore "${SSL_CERT_FILE%/*}"/*.p12 -storepass unused`)
	const entry = "trustedCertEntry"
	assert.Equal(t, "added certificates", strings.Count(listed, entry)-strings.Count(usual.Stdout, entry), 1)
}

func TestJavaKeepsTheRootsOfItsStore(t *testing.T) {
	t.Parallel()
	for format, variable := range map[string]string{"JKS": "JAVA_TOOL_OPTIONS", "PKCS12": "_JAVA_OPTIONS"} {
		w := &workplace{t: t, site: rig.NewSite(t, nil), home: t.TempDir(), project: t.TempDir()}
		w.write(w.project+"/Get.java", javaGet)
		const property = " -Djavax.net.ssl.trustStore"
		w.env = []string{
			variable + "=" + property + "=store" + property + "Password=secret" + property + "Type=" + format,
		}
		c := w.cmd(w.need("java") + " Get.java $INSPECTED $OPAQUE")
		made := rig.Run(t, rig.Cmd{Path: w.need("keytool"), Dir: w.project, Args: []string{
			"-importcert", "-noprompt", "-file", "own root.pem",
			"-keystore", "store", "-storetype", format, "-storepass", "secret",
		}})
		assert.Equal(t, "keytool's status", made.Code, 0)
		assert.Equal(t, format+": pages", w.run(c).Stdout, rig.Greeting+rig.Greeting)
	}
}

func TestUnreadableJavaStoreIsAWarning(t *testing.T) {
	t.Parallel()
	inBothModes(t, nil, func(w *workplace) {
		w.write(w.project+"/store", "\xfe\xed\xfe\xed\x00\x00\x00\x02\xff\xff\xff\xff")
		w.env = []string{"JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=store"}
		got := w.run(w.cmd("printenv JAVA_TOOL_OPTIONS"))
		assert.Contains(w.t, "warning", got.Stderr, "Java will trust only inspected hosts", "cut short")
		assert.Contains(w.t, "options", got.Stdout, ".p12", "-Dhttps.proxyHost")
	})
}

func TestJavaLogsInToARole(t *testing.T) {
	t.Parallel()
	java := rig.Need(t, "java")
	s := rig.NewSite(t, nil)
	p := serve(t, s, allow(s, opaque)+roles("", ""))
	// The client does not trust the site, and the tunnel is all that is asked of it.
	rig.Run(t, rig.Cmd{Path: java, Env: []string{"TOKEN=" + tokens["scout"]}, Args: []string{
		"-Dhttps.proxyHost=127.0.0.1", "-Dhttps.proxyPort=" + strings.TrimPrefix(p.Addr, "127.0.0.1:"),
		"-Djdk.http.auth.tunneling.disabledSchemes=", rig.WriteFile(t, "Get.java", javaGet), s.URL("/"),
	}})
	assert.Equal(t, "role", p.Await(t, "connect allow").Role, "scout")
}

func TestMavenUsesTheProxy(t *testing.T) {
	t.Parallel()
	const id = "<groupId>acme</groupId><artifactId>parent</artifactId><version>1</version>"
	const start = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>"
	repository := func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".pom") {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, start+id+"</project>")
	}
	inBothModes(t, repository, func(w *workplace) {
		w.write(w.project+"/settings.xml", "<settings/>")
		w.write(w.project+"/pom.xml", start+"<parent>"+id+"</parent><artifactId>app</artifactId>"+
			"<repositories><repository><id>central</id><url>"+w.site.URL("/")+
			"</url></repository></repositories></project>")
		w.output(w.need("mvn") + " -B -q -s settings.xml -gs settings.xml -Dmaven.repo.local=repository validate")
		assert.Contains(w.t, "requests", seen(w.site), "GET /acme/parent/1/parent-1.pom")
	})
}
