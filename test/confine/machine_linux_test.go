package confine

import (
	"os"
	"testing"

	"github.com/fetchgate/fetchgate/test/rig"
)

func TestAnyTMPDIRWorks(t *testing.T) {
	asEachUser(t, func(s shell) {
		// An inspected host makes run write files of its own.
		s.policy = "version: 1\nallow: [{host: site.test, methods: [GET]}]\n"
		s.want(`
			mkdir closed; chmod 555 closed; ln -s ../outside planted
			for TMPDIR in /no/such policy.yml closed planted; do
				export TMPDIR
				run -- sh -c 'test -s $SSL_CERT_FILE && test -f "$(mktemp)" && echo confined'
				run --confine=false -- sh -c 'test -s $SSL_CERT_FILE && echo plain; ls ../outside'
			done`,
			"confined\nplain\nconfined\nplain\nconfined\nplain\nconfined\nplain\n")
	})
}

func TestProcMayRecordAccessTimesInAnyWay(t *testing.T) {
	rig.Slow(t)
	if os.Geteuid() != 0 {
		rig.Unavailable(t, "only root can mount /proc with other flags")
	}
	s := shell{t: t, uid: 0, policy: plainPolicy}
	s.want(`
		for flags in noatime strictatime relatime,nodiratime; do
			unshare --mount --pid --fork sh -c 'umount -l /proc; mount -t proc -o $0 proc /proc; exec "$@"' $flags \
				"$FETCHGATE" $RUN --policy policy.yml -- echo works
		done`,
		"works\nworks\nworks\n")
}
