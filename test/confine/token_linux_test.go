package confine

import "testing"

func TestATokenFileStaysHidden(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.policy = plainPolicy +
			"roles:\n  mine:\n  other: {token_file: ../outside/keys/key}\n" +
			"  absent: {token_file: ../outside/missing/key}\n"
		s.want(makeSecret+`
			echo plain-value >../outside/note
			run --role mine --read ../outside -- grep -Rh value ../outside`, "plain-value\n")
		s.wantRefusal(makeSecret+"run --role mine --write ../outside", "lies in --write", "move the file")
	})
}
