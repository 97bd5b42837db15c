package deploy

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// tagged returns a clone of the project at the tag v1.2.3.
func tagged(t *testing.T) string {
	t.Helper()
	downloadModules(t)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GOPROXY", "off")
	dir := checkout(t)
	for _, args := range []string{
		"init", "add .", "-c user.name=test -c user.email=test@example.com commit -m Release", "tag v1.2.3",
		"remote add origin https://git.test/owner/fetchgate",
	} {
		tool(t, dir, "git", strings.Fields(args)...)
	}
	return dir
}

// released returns a clone in which GoReleaser has run. A subtest that runs
// again in a namespace finds the same clone through a variable.
func released(t *testing.T) string {
	t.Helper()
	const variable = "DEPLOY_RELEASED_CLONE"
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	dir := tagged(t)
	tool(t, dir, "goreleaser", "check")
	tool(t, dir, "goreleaser", "release", "--skip=publish,announce")
	t.Setenv(variable, dir)
	return dir
}

func TestRelease(t *testing.T) {
	rig.Slow(t)
	dir := released(t)
	t.Run("archives", func(t *testing.T) { testArchives(t, dir) })
	for _, arch := range []string{"amd64", "arm64"} {
		t.Run("packages_"+arch, func(t *testing.T) { testPackages(t, dir, arch) })
	}
	t.Run("installed", func(t *testing.T) { testInstalled(t, dir) })
}

func testArchives(t *testing.T, dir string) {
	checksums := rig.ReadFile(t, dir+"/dist/checksums.txt")
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		name, unpacked := "fetchgate_1.2.3_"+platform+".tar.gz", t.TempDir()
		archive := filepath.Join(dir, "dist", name)
		assert.Contains(t, "checksums", checksums, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(rig.ReadFile(t, archive))), name))
		tool(t, unpacked, "tar", "-xzf", archive)
		assert.Contains(t, name, strings.Join(files(t, unpacked), " "), "LICENSE", "docs/policy.md", "configs/kubernetes/sidecar.yaml")
		goos, goarch, _ := strings.Cut(platform, "_")
		for _, command := range []string{"fetchgate", "build-backlog"} {
			binary := filepath.Join(unpacked, command)
			info, err := buildinfo.ReadFile(binary)
			assert.Must(t, err)
			assert.Contains(t, name, info.String(), "/cmd/"+command+"\n", "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
			if goos == runtime.GOOS && goarch == runtime.GOARCH {
				assert.Equal(t, "version", tool(t, "", binary, "--version"), versionLine(command, "v1.2.3"))
			}
		}
	}
}

func TestVersionFromSource(t *testing.T) {
	rig.Slow(t)
	dir, bin := tagged(t), t.TempDir()
	t.Setenv("GOBIN", bin)
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOFLAGS", "-buildvcs=auto -trimpath") // go's default, and the release's cache
	tool(t, dir, "go", "install", "./cmd/fetchgate")
	assert.Equal(t, "go install", tool(t, "", bin+"/fetchgate", "version"), versionLine("fetchgate", "v1.2.3"))
	assert.Equal(t, "go run", tool(t, dir, "go", "run", "./cmd/fetchgate", "version"), versionLine("fetchgate", "devel"))
	rig.Put(t, filepath.Join(dir, "README.md"), "changed")
	tool(t, dir, "go", "build", "-o", bin, "./cmd/fetchgate")
	assert.Equal(t, "go build", tool(t, "", bin+"/fetchgate", "version"), versionLine("fetchgate", "v1.2.3+dirty"))
}
