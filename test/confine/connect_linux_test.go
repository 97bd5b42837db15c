package confine

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

// withFile returns the lines of a script that copy a file of testdata to its folder.
func (s shell) withFile(name string) string {
	return "cat >" + name + " <<'END'\n" + rig.ReadFile(s.t, "testdata/"+name) + "END\n"
}

func TestSocketsTakeNoDescriptorsFromTheRun(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		s.want(s.withFile("calls.py")+`ulimit -n 128; run -- python3 calls.py many 2>&1`,
			"closed: ECONNREFUSED\n")
	})
}

func TestConnectThatBlocksEndsAsOutside(t *testing.T) {
	t.Parallel()
	const interrupted = "caller: EINTR blocking: True\nbystander: connected\n"
	for check, output := range map[string]string{
		"interrupt unix": interrupted,
		"interrupt tcp":  interrupted,
		"restart unix":   "restarted: connected\n",
		"restart tcp":    "restarted: connected\n",
		"stop unix":      "continued: connected\n",
		"timeout unix":   "timed out: EAGAIN\n",
		"timeout tcp":    "timed out: EINPROGRESS\n",
		"kill unix":      "killed: nothing came\n",
		"kill tcp":       "killed: nothing came\n",
		"crowd":          "all connected\n",
	} {
		t.Run(check, func(t *testing.T) {
			if check == "restart tcp" || check == "kill tcp" {
				rig.Slow(t) // TCP takes a second to try again.
			}
			t.Parallel()
			asEachUser(t, func(s shell) {
				s.want(s.withFile("calls.py")+`run -- timeout -s KILL 20 python3 calls.py `+check+" 2>&1", output)
			})
		})
	}
}
