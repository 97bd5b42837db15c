package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fetchgate/fetchgate/internal/text/hint"
)

// bounds keep a command from using up the machine's memory through its private folders, or
// the machine's process table. Each is half of what there is.
type bounds struct {
	bytes uint64
	files uint64
	tasks uint64 // processes and threads
}

const (
	// bytesPerFile suits package caches, and keeps the kernel's own memory for the files to
	// about an eighth of the bound.
	bytesPerFile = 8 << 10
	maxTasks     = 8192
	// reservedPIDs are those that the kernel gives out only once.
	reservedPIDs = 300
	pidMax       = "/proc/sys/kernel/pid_max"
)

// findBounds takes the memory that the cgroups allow.
func findBounds(cgroupMemory uint64) (bounds, error) {
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return bounds{}, err
	}
	var own unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &own); err != nil {
		return bounds{}, err
	}
	b := bounds{
		bytes: min(machine.Totalram*uint64(machine.Unit), cgroupMemory) / 2,
		tasks: min(maxTasks, own.Cur/2),
	}
	b.files = b.bytes / bytesPerFile
	for _, setting := range []string{pidMax, "/proc/sys/kernel/threads-max"} {
		text, _ := os.ReadFile(setting) // A setting that this kernel lacks is no limit.
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			b.tasks = min(b.tasks, limit/2)
		}
	}
	return b, nil
}

// limitTasks binds every user but the machine's root. From Linux 5.14 the kernel counts only
// the tasks in this user namespace, and in those below it.
func (b bounds) limitTasks() error {
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: b.tasks, Max: b.tasks})
}

// limitPIDs binds root too. Before Linux 6.14 the setting is the whole machine's, and stays as it is.
func (b bounds) limitPIDs() error {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return err
	}
	if !hasOwnPIDMax(unix.ByteSliceToString(system.Release[:])) {
		return nil
	}
	return os.WriteFile(pidMax, strconv.AppendUint(nil, reservedPIDs+b.tasks, 10), 0)
}

func hasOwnPIDMax(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 6 || major == 6 && minor >= 14)
}

// reserveThreads starts the threads that the stage may come to need, since they count against
// the command's bound. Go keeps an idle thread, and would crash if it could not start one.
func reserveThreads(pipes int) {
	const maxProcessors, others = 8, 8
	processors := min(runtime.GOMAXPROCS(0), maxProcessors)
	runtime.GOMAXPROCS(processors)
	count := processors + receivers + maxCallsAtOnce + min(pipes, maxReadablePipes) + others
	var started sync.WaitGroup
	started.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		}()
	}
}

// A boundsWatch notes which bounds the command has come near. A program that meets one says
// only "no space left" or "cannot fork", and often tidies up before it ends.
type boundsWatch struct {
	bounds
	store int // a descriptor in the file system of the private folders

	mu        sync.Mutex
	nearSpace bool
	nearTasks bool
}

func (w *boundsWatch) start() {
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			w.sample()
		}
	}()
}

func isNear(used, bound uint64) bool { return used >= bound-bound/10 }

func (w *boundsWatch) sample() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var store unix.Statfs_t
	if unix.Fstatfs(w.store, &store) == nil {
		w.nearSpace = w.nearSpace ||
			isNear(store.Blocks-store.Bfree, store.Blocks) || isNear(store.Files-store.Ffree, store.Files)
	}
	// The machine's count is much cheaper to get than the namespace's.
	var machine unix.Sysinfo_t
	if !w.nearTasks && unix.Sysinfo(&machine) == nil && isNear(uint64(machine.Procs), w.tasks) {
		w.nearTasks = isNear(countTasks(), w.tasks)
	}
}

func countTasks() (count uint64) {
	folders, _ := filepath.Glob("/proc/[0-9]*/task") // The pattern is valid.
	for _, folder := range folders {
		// The folder has a link for each thread, besides its own two.
		var stat unix.Stat_t
		if unix.Stat(folder, &stat) == nil && stat.Nlink > 2 {
			count += uint64(stat.Nlink) - 2 //nolint:unconvert // It is narrower on arm64.
		}
	}
	return count
}

// report says which bounds the command has come near.
func (w *boundsWatch) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.nearSpace {
		err := fmt.Errorf("the command reached or came near the bound of %d MiB and %d files that its home, "+
			"its temporary folders and --scratch share", w.bytes>>20, w.files)
		say("%w", hint.Add(err, "to keep a large cache on disk, give its folder to --write"))
	}
	if w.nearTasks {
		err := fmt.Errorf("the command reached or came near its bound of %d processes and threads", w.tasks)
		say("%w", hint.Addf(err, "run fewer jobs at once; the bound is half of ulimit -u, and at most %d", maxTasks))
	}
}
