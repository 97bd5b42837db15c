package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

var manifests = []string{"sidecar.yaml", "fleet.yaml"}

func TestManifestsHangTogether(t *testing.T) {
	for _, manifest := range manifests {
		t.Run(manifest, func(t *testing.T) {
			all := containers(t, manifest)
			proxy := all["fetchgate"]
			wantGoodPolicy(t, rig.WriteFile(t, "policy.yml", proxy.files[proxy.env["FETCHGATE_POLICY"]]))
			agent := all["agent"].Security
			if agent.User == 0 || agent.User == proxy.Security.User || agent.Escalation == nil || *agent.Escalation ||
				len(agent.Capabilities.Add) > 0 || strings.Join(agent.Capabilities.Drop, " ") != "ALL" {
				t.Errorf("the agent could become root or the proxy's user: %+v", agent)
			}
		})
	}
}

func TestAPIServerAcceptsManifests(t *testing.T) {
	rig.Slow(t)
	if !rig.InNamespace(t) {
		return
	}
	kubectl := startAPIServer(t)
	apply := func(text string) rig.Result {
		return kubectl(text, "apply", "--validate=strict", "--warnings-as-errors", "-f", "-")
	}
	for _, manifest := range manifests {
		text := rig.ReadFile(t, inRepo(t, "configs/kubernetes/"+manifest))
		r := apply(text)
		assert.Equal(t, manifest+": errors", r.Stderr, "")
		assert.Equal(t, manifest+": objects", strings.Count(r.Stdout, " created\n"), strings.Count(text, "\nkind: "))
		assert.Contains(t, "the answer to a typo", apply(strings.ReplaceAll(text, "runAsUser", "runAsUsr")).Stderr, "unknown field")
	}
}

// startAPIServer starts a control plane with no nodes, and returns its kubectl.
func startAPIServer(t *testing.T) func(stdin string, args ...string) rig.Result {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	assert.Must(t, err)
	keyFile := rig.WriteFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	certs, token := t.TempDir(), rand.Text()
	rig.Start(t, rig.Cmd{Path: rig.Need(t, "etcd"), Args: []string{
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
	}})
	server := rig.Start(t, rig.Cmd{Path: rig.Need(t, "kube-apiserver"), Args: []string{
		"--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24", "--cert-dir=" + certs,
		"--service-account-issuer=https://cluster.test", "--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		"--token-auth-file=" + rig.WriteFile(t, "tokens.csv", token+",admin,1,system:masters\n"),
	}})
	kubectl := func(stdin string, args ...string) rig.Result {
		args = append(args, "--server=https://127.0.0.1:6443", "--certificate-authority="+certs+"/apiserver.crt", "--token="+token)
		return rig.Run(t, rig.Cmd{Path: rig.Need(t, "kubectl"), Args: args, Stdin: stdin})
	}
	rig.Eventually(t, "the API server to listen", func() bool {
		return server.Exited() || strings.Contains(server.Stderr(), "Serving securely")
	})
	rig.Eventually(t, "the API server to be ready", func() bool {
		if server.Exited() {
			t.Fatal("the API server exited")
		}
		return kubectl("", "get", "namespace", "default").Code == 0 && kubectl("", "get", "service", "kubernetes").Code == 0
	})
	return kubectl
}
