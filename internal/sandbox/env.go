package sandbox

import (
	"fmt"
	"regexp"
	"strings"
)

// proxyVariable matches what could point a client at another proxy, or at none.
var proxyVariable = regexp.MustCompile(`(?i)^((\w+_)?(https?|ftp|all|no|socks|grpc)_proxy|npm_config_(no)?proxy|(pip|yarn)_proxy|node_use_env_proxy)$`)

// environment returns inherited with the variables that real clients read.
func environment(inherited []string, port int, level Level) (env []string) {
	java := ""
	for _, v := range inherited {
		if name, value, _ := strings.Cut(v, "="); name == "JAVA_TOOL_OPTIONS" {
			java = value
		} else if !proxyVariable.MatchString(name) {
			env = append(env, v)
		}
	}
	// Loopback is the command's own only in a namespace.
	direct, javaDirect := "localhost,127.0.0.1,::1", "localhost|127.*|[::1]"
	if level == Unconfined {
		direct, javaDirect = "", ""
	}
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	for _, v := range [][2]string{{"https_proxy", url}, {"http_proxy", url}, {"all_proxy", url}, {"no_proxy", direct}} {
		env = append(env, v[0]+"="+v[1], strings.ToUpper(v[0])+"="+v[1])
	}
	// In Java the last value of a property wins.
	java += fmt.Sprintf(" -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%[1]d -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%[1]d -Dhttp.nonProxyHosts=%s", port, javaDirect)
	return append(env, "NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS="+strings.TrimSpace(java))
}
