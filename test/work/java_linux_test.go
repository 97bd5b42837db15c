package work

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

const parentPOM = "<groupId>test.kites</groupId><artifactId>plover</artifactId><version>1</version>"

// mavenProject needs no plugin, only a parent from the site.
const mavenProject = `put pom.xml "<project><modelVersion>4.0.0</modelVersion>
	<parent>` + parentPOM + `</parent><artifactId>app</artifactId><name>answer \${answer}</name>
	<repositories><repository><id>central</id><url>$SITE</url></repository></repositories></project>"
`

var mavenRepository = files{
	"/test/kites/plover/1/plover-1.pom": "<project><modelVersion>4.0.0</modelVersion>" + parentPOM +
		"<packaging>pom</packaging><properties><answer>42</answer></properties></project>",
}

func TestMavenUnderSdkmanResolves(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	d := newDesk(t, mavenRepository.ServeHTTP)
	d.transplant(prefixOf(t, "mvn"), ".sdkman/candidates/maven/3")
	d.transplant(prefixOf(t, needSystems(t, "java")), ".sdkman/candidates/java/17")
	d.do("home/.sdkman/candidates", "link $PWD/maven/3 maven/current; link 17 java/current; secret ~/.m2/settings.xml")
	d.setPath(".sdkman/candidates/maven/current/bin", ".sdkman/candidates/java/current/bin")
	d.env = append(d.env, "JAVA_HOME="+d.path("home/.sdkman/candidates/java/current"))

	d.works(mavenProject+"run mvn --batch-mode --show-version validate",
		"runtime: "+d.path("home/.sdkman/candidates/java/17"), "Building answer 42", "BUILD SUCCESS")
}

// Before 3.9, Maven has another HTTP client.
func TestSystemsMavenResolves(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	needSystems(t, "mvn")
	d := newDesk(t, mavenRepository.ServeHTTP)
	d.works(mavenProject+"run mvn --batch-mode validate", "Building answer 42", "BUILD SUCCESS")
}
