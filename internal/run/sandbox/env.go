package sandbox

import (
	"fmt"
	"os"
	"strings"
)

// The command's own addresses. A server that listens on all of them prints 0.0.0.0 or [::].
const (
	ownHosts     = "localhost,127.0.0.1,::1,0.0.0.0,::"
	ownJavaHosts = "localhost|127.*|[::1]|0.0.0.0|[::]"
)

// mavenOption makes Maven 3.9 read Java's proxy properties.
const mavenOption = "-Daether.connector.http.useSystemProperties=true"

// environment adds the proxy's address to the variables that real clients read. Only the
// stage knows the port. inherited names no other proxy.
func environment(inherited []string, port int, level Level) (env []string) {
	java := ""
	for _, v := range inherited {
		if name, value, _ := strings.Cut(v, "="); name == "JAVA_TOOL_OPTIONS" {
			java = value
		} else {
			env = append(env, v)
		}
	}
	direct := ownHosts
	javaDirect := ownJavaHosts
	// Loopback is the command's own only in a namespace.
	if level == Unconfined {
		direct = ""
		javaDirect = ""
	}
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	for _, v := range [][2]string{{"https_proxy", url}, {"http_proxy", url}, {"all_proxy", url}, {"no_proxy", direct}} {
		env = append(env, v[0]+"="+v[1], strings.ToUpper(v[0])+"="+v[1])
	}
	// In Java the last value of a property wins.
	for _, scheme := range []string{"https", "http"} {
		java += fmt.Sprintf(" -D%[1]s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%[2]d", scheme, port)
	}
	java += " -Dhttp.nonProxyHosts=" + javaDirect + " " + mavenOption
	return append(env, "NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS="+strings.TrimSpace(java))
}

// NestedAdvice says what is wrong when Nested is true, and what to do.
const NestedAdvice = "this is inside another fetchgate run, which leaves it no network: " +
	"run the command directly, and allow its hosts in the outer policy"

// Nested reports whether this process has the variables of an isolated command.
// It is for messages only, since anyone can set them.
func Nested() bool {
	return strings.Contains(os.Getenv("JAVA_TOOL_OPTIONS"), ownJavaHosts+" "+mavenOption)
}
