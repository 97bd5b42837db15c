package sandbox

import (
	"strings"
	"testing"
)

func TestDiagnoseNamesTheFix(t *testing.T) {
	for want, settings := range map[string]map[string]string{
		"apparmor_restrict_unprivileged_userns=0": {"sys/kernel/apparmor_restrict_unprivileged_userns": "1", "self/status": "Seccomp:\t0"},
		"user.max_mnt_namespaces=15000":           {"sys/user/max_mnt_namespaces": "0"},
		"seccomp=unconfined":                      {"sys/kernel/apparmor_restrict_unprivileged_userns": "1", "self/status": "Seccomp:\t2"},
		"unprivileged_userns_clone=1":             {"sys/kernel/unprivileged_userns_clone": "0"},
		"max_user_namespaces=":                    {"sys/user/max_user_namespaces": "0"},
	} {
		if got := diagnose(func(name string) string { return settings[name] }); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q in it", settings, got, want)
		}
	}
}
