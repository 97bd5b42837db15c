package confine

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

// Each trial stops at a count of its own, so that a broken bound harms nothing.

// smallMemory makes fetchgate believe that its cgroups allow 16 MiB.
const smallMemory = `
	mount -t tmpfs none /sys/fs/cgroup
	` + standInCgroups + `
	echo 16777216 >/sys/fs/cgroup/memory.max
	exec "$FETCHGATE" $RUN --policy policy.yml`

func TestPrivateFoldersShareOneBound(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		for script, output := range map[string]string{
			`for folder in /tmp ~ /dev/shm . /var/tmp /run; do
				head -c 2500000 /dev/zero >$folder/file && echo fits || echo full
			done`: "fits\nfits\nfits\nfull\nfull\nfull\n",
			`cd; seq 2000 | xargs touch 2>/dev/null; touch /tmp/one || echo full`: "full\n",
		} {
			result := s.script(smallMemory + ` --scratch . -- sh -c '` + script + `'`)
			assert.Equal(s.t, "output", result.Stdout, output)
			assert.Contains(s.t, "message", result.Stderr, "bound of 8 MiB and 1024 files", "--write")
		}
	})
}

func TestPrivateFoldersGetAtMostHalfOfTheMemory(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(`
			run -- sh -c 'stat -f -c %i /tmp ~ /dev/shm | uniq | wc -l
				test $(($(stat -f -c "%b * %S" /tmp) / 1024)) -le $(($(grep MemTotal /proc/meminfo | tr -dc 0-9) / 2 + 4)) &&
				echo half' 2>&1`,
			"1\nhalf\n")
	})
}

// The connections make the first process work while no thread can be started.
const startThreads = `python3 -c 'import socket, threading
threading.stack_size(1 << 16)
go = threading.Event()
server = socket.create_server(("127.0.0.1", 0), backlog=2000)
def connect():
    go.wait()
    socket.create_connection(server.getsockname()).close()
    threading.Event().wait()
try:
    for count in range(1000): threading.Thread(target=connect, daemon=True).start()
except RuntimeError:
    print("bounded" if count > 400 else count, flush=True)
go.set()
for _ in range(count): server.accept()[0].close()
print("served", flush=True)
threading.Event().wait(0.3)'`

func TestProcessesAreBounded(t *testing.T) {
	t.Parallel()
	rig.Need(t, "prlimit")
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "the limit that this sets would count all of this user's other processes")
	}
	asEachUser(t, func(s shell) {
		if s.uid == 0 && s.script(`printf '6.14\n%s\n' $(uname -r) | sort -CV`).Code != 0 {
			s.t.Skip("nothing binds root before Linux 6.14")
		}
		result := s.script(`prlimit --nproc=1200: "$FETCHGATE" $RUN --policy policy.yml -- ` + startThreads)
		assert.Equal(s.t, "output", result.Stdout, "bounded\nserved\n")
		assert.Contains(s.t, "message", result.Stderr, "bound of 600 processes and threads", "hint: ")
	})
}

func TestPIDMaxStaysAsItIsOnAnOlderKernel(t *testing.T) {
	t.Parallel()
	rig.Need(t, "setarch")
	asEachUser(t, func(s shell) {
		s.want(`
			look='cat /proc/sys/kernel/pid_max'
			fresh=$(unshare --map-root-user --pid --fork $look)
			inside=$(setarch --uname-2.6 "$FETCHGATE" $RUN --policy policy.yml -- $look)
			test $inside = $fresh && echo same`,
			"same\n")
	})
}
