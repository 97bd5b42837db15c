package run

import (
	"regexp"
	"slices"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestLoginsAreTakenOutOfInheritedVariables(t *testing.T) {
	const same, withheld = "(the same)", "(withheld)"
	for _, c := range []struct{ name, value, want string }{
		{"GOPROXY", "https://a.test/go,direct", same},
		{"GOPROXY", "https://me:pw@a.test,https://b.test|https://tok@c.test/x,off",
			"https://a.test,https://b.test|https://c.test/x,off"},
		{"GOPROXY", "me:pw@a.test", "a.test"},
		{"PIP_INDEX_URL", "https://me@corp.test:p@ss/w,o rd@a.test/simple", "https://a.test/simple"},
		{"PIP_EXTRA_INDEX_URL", "https://a:b@a.test/ https://c:d@b.test/", "https://a.test/ https://b.test/"},
		{"UV_INDEX", "one=https://a:b@a.test/ my-two=https://c:d@b.test/", "one=https://a.test/ my-two=https://b.test/"},
		{"PIP_INDEX_URL", "https://me:fetchgate-placeholder-KEY@a.test/", same},
		{"PIP_INDEX_URL", "https://fetchgate-placeholder-KEY:hunter2@a.test/", "https://a.test/"},
		{"PIP_INDEX_URL", "https://a.test/Xk3v9QpL2mZt8RwB/org/simple/", withheld},
		{"PIP_INDEX_URL", "https://a.test/simple?token=x", withheld},
		{"npm_config_registry", "https://a123456789012345678.test/repositoryofpackages/@scope/", same},
		{"MAVEN_OPTS", `-Xmx1g -Drepo.password="a b" -Dsonar.login=x -Dfile.encoding=UTF-8`, "-Xmx1g -Dfile.encoding=UTF-8"},
		{"JAVA_TOOL_OPTIONS", "-Xss1m -Dhttps.proxyUser=me -Ddb=pg://me:pw@a.test -javaagent:a.jar=apiKey=x", "-Xss1m"},
		{"GRADLE_OPTS", "-Dtoken=fetchgate-placeholder-KEY", same},
		{"GRADLE_OPTS", "-Dtoken=sk-fetchgate-placeholder-KEY", same},
		{"PIP_INDEX_URL", "https://me:pypi-fetchgate-placeholder-KEY@a.test/", same},
		{"NODE_OPTIONS", "--max-http-header-size=65536", same},
		{"GOFLAGS", "-mod=mod -buildvcs=false", same},
	} {
		got, isSafe := withoutLogins(c.name, c.value)
		if !isSafe {
			got = withheld
		} else if got == c.value {
			got = same
		}
		assert.Equal(t, c.name+"="+c.value, got, c.want)
	}
}

func TestNoDefaultVariableIsNamedLikeACredential(t *testing.T) {
	wrong := regexp.MustCompile(`(?i)\*|token|secret|passw|key|credential|auth($|[^o])`)
	for _, name := range slices.Concat(plainVariables, registryVariables, optionVariables) {
		assert.Equal(t, name, wrong.MatchString(name) || isProxySetting(name), false)
	}
}
