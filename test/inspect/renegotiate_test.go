package inspect

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// An opensslServer is a TLS 1.2 origin that sends what a test types. Go's server
// cannot renegotiate.
type opensslServer struct {
	input  io.Writer
	output string // the file that gets its handshake messages, and what it receives
}

func startOpenSSL(t *testing.T, s *rig.Site) opensslServer {
	t.Helper()
	leaf := s.ServerConfig(t).Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	assert.Must(t, err)
	keyPair := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf.Leaf.Raw})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	server := opensslServer{output: rig.WriteFile(t, "output", "")}
	output, err := os.OpenFile(server.output, os.O_WRONLY, 0)
	assert.Must(t, err)
	defer output.Close()
	cmd := exec.CommandContext(t.Context(), rig.Need(t, "openssl"), "s_server", "-tls1_2", "-msg",
		"-accept", "127.0.0.1:0", "-cert", rig.WriteFile(t, "origin.pem", keyPair))
	cmd.Stdout = output
	cmd.Stderr = output
	server.input, err = cmd.StdinPipe()
	assert.Must(t, err)
	assert.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test kills it.

	server.await(t, "ACCEPT", 1)
	port := regexp.MustCompile(`ACCEPT \S+:(\d+)`).FindStringSubmatch(rig.ReadFile(t, server.output))
	s.Port, err = strconv.Atoi(port[1])
	assert.Must(t, err)
	return server
}

// await waits until the server has printed text n times.
func (o opensslServer) await(t *testing.T, text string, n int) {
	t.Helper()
	rig.Eventually(t, "openssl to print "+text, func() bool {
		output := rig.ReadFile(t, o.output)
		if strings.Contains(output, "no_renegotiation") {
			t.Fatal("the proxy refused to renegotiate")
		}
		return strings.Count(output, text) >= n
	})
}

func (o opensslServer) send(t *testing.T, text string) {
	t.Helper()
	_, err := io.WriteString(o.input, text)
	assert.Must(t, err)
}

func TestOriginMayRenegotiate(t *testing.T) {
	t.Parallel()
	s := rig.SiteAt(t, 0)
	origin := startOpenSSL(t, s)
	c := openSession(t, serve(t, s, allow(s, inspected)), rig.HTTP1)
	for round := 1; round <= 2; round++ {
		c.Send(t, "GET /page HTTP/1.1\r\nHost: "+s.Authority()+"\r\n\r\n")
		origin.await(t, "GET /page", round)
		origin.send(t, "r\n") // This is s_server's command to renegotiate.
		origin.await(t, ", Finished", 2*(round+1))
		origin.send(t, okReply("", rig.Greeting))
		assert.Equal(t, "page", c.Reply(t).Body, rig.Greeting)
	}
}
