package protocol

import "testing"

var (
	lockChecks = endpoint{git.Route("POST", "/a.git/info/lfs/locks/verify"), lfsType}
	batches    = endpoint{git.Route("POST", "/a.git/info/lfs/objects/batch"), lfsType}
)

func TestLargeFilesNeedThePermitOfTheirPush(t *testing.T) {
	batches.wantOperations(t, []reading{
		{`{"operation":"download","objects":[{"oid":"a","size":1}],"ref":{"name":"HEAD"}}`, ""},
		{`{"operation":"download","ref":null,"transfers":["basic"],"hash_algo":"sha256"}`, ""},
		{`{"ref":{"name":"refs/heads/a"},"operation":"upload"}`, "refs/heads/a"},
	})
	batches.wantRefusals(t, []reading{
		{`{"operation":"upload"}`, "no valid ref"},
		{`{"operation":"upload","ref":{"name":"refs/heads/a/../PRIVATE"}}`, "no valid ref"},
		{`{"operation":"upload","ref":{"name":"refs/heads/a","Name":"refs/heads/b"}}`, "not a download"},
		{`{"operation":"upload","operation":"download"}`, "repeats"},
		{`{"operation":"download","Operation":"upload"}`, "not a download"},
		{`{"operation":"PRIVATE"}`, "not a download"},
		{`{}`, "not a download"},
	})
}

func TestLocksCanBeCheckedButNotChanged(t *testing.T) {
	for _, path := range []string{"/a.git/info/lfs/locks", "/a.git/info/lfs/locks/1/unlock"} {
		if git.Route("POST", path) != nil {
			t.Errorf("POST %s is a route", path)
		}
	}
}
