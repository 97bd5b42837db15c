package confine

import "testing"

type refusal struct{ script, cause, fix string }

func (s shell) wantRefusals(refusals []refusal) {
	s.t.Helper()
	for _, r := range refusals {
		s.wantRefusal(r.script, r.cause, r.fix)
	}
}

func TestUnsafeLayoutsAreRefused(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.wantRefusals([]refusal{
			{"run --write policy.yml", "it is a --write path", "remove that flag"},
			{"run --write log --audit-log log", "it is a --write path", "remove that flag"},
			{"ln policy.yml ../outside; run --write ../outside", "hard link", "a copy of itself"},
			{"ln -s . here; POLICY=here/policy.yml run --write .", "symbolic link", "name the file as"},
			{"ln -s /dev/null log; run --write . --audit-log log", "symbolic link", "as /dev/null"},
			{"run 5>>policy.yml", "inherit a descriptor", "name a file"},
			{"mkfifo ~/p; run 5<>~/p --audit-log /dev/fd/5", "a descriptor", "name a file"},
			{"mkfifo log; cat log & run --audit-log log", "named pipe", "ordinary file"},
			{"touch ~/rc; ln ~/rc out; run --write out", "hard link", "a copy of itself"},
			{"ln -s ~ in; run --read in", "symbolic link", "give --read /"},
			{"ln -s ~ ../outside/in; run --read ../outside/in", "symbolic link", "give --read /"},
			{"ln -s ~ ../outside/out; run --write ../outside/out/x", "symbolic link", "give --write /"},
			{"ln -s ../outside out; run --write out", "symbolic link", "give --write /"},
			{"mkdir w; ln -s ~ w/in; run --write w --read w/in", "symbolic link", "give --read /"},
			{"cp policy.yml ~; cd; run --write .", "a whole home folder", "start in a folder"},
			{"run --write ..", "a whole home folder", "name only"},
			{"run --write /home", "a whole home folder", "name only"},
			{"run --scratch ~", "a whole home folder", "name only"},
			{"mkfifo p; run --scratch p", "no ordinary file", "--read"},
			{"run --scratch missing", "no such file", "a path that exists"},
			{"ln -s ../outside in; run --scratch in", "symbolic link", "give --scratch /"},
			{"run --write ~/.local/state/fetchgate/x/", "own state folder", "a path outside"},
			{"run --no-isolate --scratch .", "cannot be used with", "leave out --no-isolate"},
			{"run --confine=false --read .", "cannot be used with", "leave out --confine=false"},
			{"run --write /", "would not be confined", "ordinary files"},
			{"run --write /sys/kernel", "would not be confined", "ordinary files"},
			{"run --read /proc", "would not be confined", "ordinary files"},
			{"run --read /dev", "would not be confined", "ordinary files"},
			{"run --read missing", "no such file", "a path that exists"},
			{"run --write ''", "the path is empty", "a file or a folder"},
			{"run --confine --no-isolate", "cannot be used with", "leave out --no-isolate"},
			{"run <.", "descriptor 0 is a folder", "a file or a pipe"},
		})
	})
}

func TestASocketThatCouldBeAimedElsewhereIsRefusedAsInput(t *testing.T) {
	const run = ` "$FETCHGATE" $RUN --policy policy.yml`
	asEachUser(t, func(s shell) {
		for _, kind := range []string{"datagram", "tcp", "unconnected"} {
			s.wantRefusal("python3 probe.py input "+kind+run, "aimed elsewhere", "a file or a pipe")
		}
		s.want("python3 probe.py input stream"+run+" -- echo started", "started\n")
	})
}

func TestLayoutsThatShowASecretAreRefused(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = secretPolicy
		s.wantRefusals([]refusal{
			{makeSecret + "run --write ../outside", "lies in --write", "move the file"},
			{makeSecret + "run --scratch ../outside/keys/key", "a --scratch path", "remove that flag"},
			{makeSecret + "(cd ../outside; mkdir ..1; mv keys ..1; ln -s ..1 ..data; ln -s ..data/keys keys)\n" +
				"run --scratch ../outside", "symbolic link in --scratch", "move the file"},
			{makeSecret + "run --read ../outside/keys/key", "a --read path", "remove that flag"},
			{makeSecret + "ln ../outside/keys/key .; run", "hard link", "a copy of itself"},
			{makeSecret + "run 5<../outside/keys/key", "a descriptor", "close that"},
		})
	})
}

func TestASecondMountOfAGuardedFileIsRefused(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.ownMounts = true
		for _, script := range []string{
			"mount --bind . ../outside; run --write ../outside",
			"mkdir '../outside/a b'; mount --bind . '../outside/a b'; run --write ../outside",
			"touch ../p.yml; mount --bind policy.yml ../p.yml; POLICY=../p.yml run --write .",
		} {
			s.wantRefusal(script, "another mount", "move it out")
		}
		s.wantRefusal("mount --bind ~ ../outside; run --write ../outside", "a whole home folder", "name only")
		s.policy = secretPolicy
		s.wantRefusal(makeSecret+"mkdir again; mount --bind ../outside again; run",
			"another mount", "move the file")
	})
}
