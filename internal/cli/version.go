package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by the linker, in a release and in the image.
var version string

// Version describes this build, like "v1.2.3 (go1.26.0 linux/amd64)".
func Version() string {
	return fmt.Sprintf("%s (%s %s/%s)", release(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func release() string {
	if version != "" {
		return version
	}
	// The go command records the module's version, or derives one from git.
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
