package confine

import "testing"

func TestNamedPipesOutsideWritePathsAreNotWritable(t *testing.T) {
	asEachUser(t, func(s shell) {
		// Each pipe is held open outside, so that a write would not wait.
		s.want(`
			mkdir -p deep/er out/shown; mkfifo deep/er/p ../outside/p ~/p out/shown/p out/p
			exec 3<>deep/er/p 4<>../outside/p 5<>~/p 6<>out/shown/p 7<>out/p
			run 3>&- 4>&- 5>&- 6>&- 7>&- --write out --read out/shown --read ../outside --read ~/p -- sh -c '
				for pipe in deep/er/p ../outside/p ~/p out/shown/p out/p; do
					chmod 666 $pipe; (echo leaked 1<>$pipe) || echo refused
					unshare --map-root-user sh -c "echo leaked 1<>$pipe" 2>/dev/null
				done'
			for fd in 3 4 5 6 7; do echo nothing >&$fd; read line <&$fd; echo $line; done`,
			"refused\nrefused\nrefused\nrefused\nnothing\nnothing\nnothing\nnothing\nleaked\n")
	})
}

func TestANamedPipeInASystemFolderIsNotWritable(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		s.want(ownSystemFolders+`
			mkdir /opt/jobs; mkfifo -m 666 /opt/jobs/p /usr/local/etc/p; exec 3<>/opt/jobs/p 4<>/usr/local/etc/p
			run 3>&- 4>&- -- sh -c 'for p in /opt/jobs/p /usr/local/etc/p; do
				test -p $p && echo seen; echo leaked >$p; done'
			for fd in 3 4; do echo nothing >&$fd; read line <&$fd; echo $line; done`,
			"seen\nseen\nnothing\nnothing\n")
	})
}

func TestACoveredPipeCanStillBeRead(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkfifo p
			run -- sh -c 'for i in 1 2 3; do wc -l <p; done' |
				for lines in 100000 0 2; do seq $lines >p; read count; echo $count; done`,
			"100000\n0\n2\n")
	})
}

// The machine's own pipes share the limit, so the covers of all of them are counted.
func TestManyPipesDoNotStopARun(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			seq 300 | xargs mkfifo
			run -- sh -c 'find . -type p -writable; find /dev/pipes -type p -readable | wc -l'`,
			"256\n")
	})
}
