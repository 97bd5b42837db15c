package confine

import "testing"

func TestOnlyItsOwnUnixSocketsAreInReach(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`python3 probe.py listen "$FETCHGATE" $RUN --policy policy.yml \
			--write . -- python3 probe.py sockets`,
			"tried\nnothing arrived\n")
	})
}

func TestSignalsToTheGroupStayInside(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			trap 'echo outside' USR1
			run -- sh -c "trap 'echo inside' USR1; kill -USR1 0; kill -USR1 $$"
			before=$(nice)
			run -- python3 probe.py group
			[ $(nice) = $before ] || echo changed the priority outside`,
			"inside\ntried\n")
	})
}

func TestATerminalCannotBeMadeToSendSignals(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`run -- python3 probe.py terminal`, "tried\n")
	})
}

func TestTheFirstProcessIsClosedToTheCommand(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`run -- python3 probe.py first`, "tried\n")
	})
}

// Each process holds the pipe, so cat ends only when all of them have.
func TestNoProcessOutlivesTheRun(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			run -- sh -c 'setsid sh -c "sleep 10; echo outlived" & echo started' | cat`,
			"started\n")
		s.want(`
			sh -c 'echo $$; exec "$@"' sh "$FETCHGATE" $RUN --policy policy.yml \
				-- sh -c 'echo started; sleep 10; echo outlived' |
				{ read pid; read line; echo $line; kill -KILL $pid; cat; }`,
			"started\n")
	})
}
