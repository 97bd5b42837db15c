package sandbox

import (
	"fmt"
	"os"
	"sync"
)

const maxCgroupNamespaces = "/proc/sys/user/max_cgroup_namespaces"

// explainCgroupNamespaces speaks for the kernel, which refuses one with a bare ENOSPC.
var explainCgroupNamespaces = sync.OnceFunc(func() {
	limit, _ := os.ReadFile(maxCgroupNamespaces) // A kernel without it has nothing to explain.
	if string(limit) == "0\n" {
		fmt.Fprintln(os.Stderr, "fetchgate: cgroup namespaces are off, since one could reach your other processes\n"+
			"hint: give bwrap --unshare-user --unshare-ipc --unshare-pid --unshare-net --unshare-uts "+
			"in place of --unshare-all")
	}
})
