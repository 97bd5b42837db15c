package confine

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestTheRunEndsIfAProtectedPathIsReplacedFromOutside(t *testing.T) {
	asEachUser(t, func(s shell) {
		for _, c := range []struct{ change, lost string }{
			{"cp a/policy.yml new; mv new a/policy.yml", "a/policy.yml"},
			{"mv a/policy.yml a/old", "a/policy.yml"},
			{"mv a old; cp -r old a", "a"},
			{"rm log", "log"},
			{"rmdir shown", "shown"},
		} {
			result := s.script(`
				mkdir a shown; mv policy.yml a
				{ POLICY=a/policy.yml run --write . --read shown --audit-log log -- \
					sh -c 'echo started; sleep 20; echo went on'; echo $?; } |
					{ read line; ` + c.change + `; cat; }`)
			assert.Equal(s.t, "output after "+c.change, result.Stdout, "125\n")
			assert.Contains(s.t, "error", result.Stderr, "/work/"+c.lost+" was replaced or moved", "hint: ")
		}
	})
}

func TestACommandThatEndsAtOnceCannotHideAReplacement(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkfifo go
			{ run --write . -- sh -c 'echo started; read line <go'; echo $?; } |
				{ read line; exec 3>go; mv policy.yml old; exec 3>&-; cat; }`,
			"125\n")
	})
}

func TestAProtectedSettingMayBeRemovedFromOutsideButNotReplaced(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(s shell) {
		for change, output := range map[string]string{
			"rm sub/.envrc":                   "0\n",
			"rm -r sub; mkdir sub":            "0\n",
			"rm sub/.envrc; touch sub/.envrc": "125\n",
		} {
			s.want(`
				mkdir sub; echo true >sub/.envrc; mkfifo go
				{ run --write . -- sh -c 'echo started; read line <go'; echo $?; } |
					{ read line; exec 3>go; `+change+`; (echo >&3); cat; }`,
				output)
		}
	})
}

func TestHonestChangesDoNotEndTheRun(t *testing.T) {
	asEachUser(t, func(s shell) {
		s.want(`
			mkdir a; mv policy.yml a; mkfifo go
			{ POLICY=a/policy.yml run --write . -- sh -c 'echo started; read line <go; chmod 0 a'; echo $?; } |
				{ read line; echo '# edited' >>a/policy.yml; touch a/x; mv a/x a/y; echo >go; cat; }
			chmod 700 a`,
			"0\n")
	})
}
