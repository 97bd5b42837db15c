package quota

import "syscall"

const (
	// spareDescriptors are left for the log, reloads, probes, pipes and the runtime.
	spareDescriptors      = 32
	maxDefaultConnections = 65_536
)

// Descriptors is the process's limit on file descriptors.
type Descriptors int

// ReadDescriptors returns the limit in force, which Go has raised as far as it may.
func ReadDescriptors() Descriptors {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024
	}
	return Descriptors(min(limit.Cur, 1<<24))
}

// Sockets returns how many sockets clients and origins may have between them.
func (d Descriptors) Sockets() int { return max(int(d)-spareDescriptors, 4) }

// Connections returns how many tunnels fit. Each takes two sockets, and a tenth
// of the sockets are left for DNS and for clients that are to be refused.
func (d Descriptors) Connections() int { return d.Sockets() * 45 / 100 }

// DefaultConnections returns the bound on connections if the user gives none.
func (d Descriptors) DefaultConnections() int { return min(d.Connections(), maxDefaultConnections) }
