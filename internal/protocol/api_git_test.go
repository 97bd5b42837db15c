package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	noID     = "0000000000000000000000000000000000000000"
	commitID = "1111111111111111111111111111111111111111"
	// emptyPack has a header, no objects, and its checksum.
	emptyPack = "PACK\x00\x00\x00\x02\x00\x00\x00\x00" +
		"\x02\x9d\x08\x82\x3b\xd8\xa8\xea\xb5\x10\xad\x6a\xc7\x5c\x82\x3c\xfd\x3e\xd3\x1e"
)

func packets(lines ...string) string {
	var out strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&out, "%04x%s", len(line)+4, line)
	}
	return out.String()
}

func push(lines ...string) string { return packets(lines...) + "0000" + emptyPack }

func create(ref string) string { return noID + " " + commitID + " " + ref }

// certified is a push whose unsigned certificate holds a second command.
func certified(id string) string {
	first := noID + " " + id + " refs/heads/a\x00report-status"
	hidden := noID + " " + id + " refs/heads/hidden\n"
	return push(first, "push-cert", "certificate version 0.1\n", "\n", hidden, "push-cert-end\n")
}

var admittedPushes = []reading{
	{"0000", ""},
	{packets("shallow "+commitID) + "0000", ""},
	{push(create("refs/heads/a\x00 report-status agent=git/2")), "refs/heads/a"},
	{push(create("refs/heads/a\n"), create("refs/tags/é")), "refs/heads/a refs/tags/é"},
	{push("shallow "+commitID+"\n", create("refs/heads/a\x00")), "refs/heads/a"},
	{push(create("refs/heads/a\x00report-status\n" + create("refs/heads/b"))), "refs/heads/a"},
	{packets(create("refs/heads/a")) + "0000" + push(create("refs/heads/b")), "refs/heads/a"},
	{push(create("refs/heads/a")) + push(create("refs/heads/b")), "refs/heads/a"},
	{push(strings.Repeat("0", 64) + " " + strings.Repeat("a", 64) + " refs/heads/a"), "refs/heads/a"},
}

var refusedPushes = []reading{
	{push(commitID + " " + noID + " refs/heads/a"), "deletes refs/heads/a"},
	{push(create("refs/heads/a"), noID+" "+noID+" refs/heads/main"), "deletes refs/heads/main"},
	{certified(commitID), "signed"},
	{push("push-cert\x00report-status"), "signed"},
	{push(create("refs/heads/a\x00atomic push-options")), "options"},
	{push(create("refs/heads/a"), create("refs/heads/b\x00/../main")), "malformed"},
	{"0000" + push(create("refs/heads/a")), "malformed"},
	{"", "malformed"},
	{packets(create("refs/heads/a")), "malformed"},
	{"0001" + push(create("refs/heads/a")), "malformed"},
	{"0004" + push(create("refs/heads/a")), "malformed"},
	{"+000", "malformed"},
	{"ffffPRIVATE", "malformed"},
	{push("shallow "+commitID+"\x00push-options", create("refs/heads/a")), "options"},
	{push("shallow PRIVATE", create("refs/heads/a")), "malformed"},
	{push(create("refs/heads/a refs/heads/main")), "malformed"},
	{push(noID + " " + strings.Repeat("g", 40) + " refs/heads/a"), "malformed"},
	{push(noID + " " + noID + strings.Repeat("1", 24) + " refs/heads/a"), "malformed"},
}

func TestPushOperations(t *testing.T) { pushes.wantOperations(t, admittedPushes) }

func TestPushesThatNoPermitAdmits(t *testing.T) {
	pushes.wantRefusals(t, refusedPushes)
	endless := strings.Repeat(packets("shallow "+commitID), maxCommandBytes/40)
	pushes.wantRefusals(t, []reading{{endless, "1 MiB"}})
	for _, ref := range []string{
		"HEAD", "refs/", "refs/a/../main", "refs/a..b", "refs//a", "refs/.a", "refs/a.",
		"refs/a.lock/b",
		"refs/a@{1}", "refs/a\r", "refs/a\n\n", "refs/a\x7f", "refs/a*", `refs/a\b`, "refs/a:b",
		"refs/\xff", "refs/" + strings.Repeat("a", maxRefBytes),
	} {
		pushes.wantRefusals(t, []reading{{push(create(ref)), "invalid"}})
	}
}

func TestPacksAndFetchesStayUnread(t *testing.T) {
	request := pushes.request(push(create("refs/heads/a")))
	_, err := pushes.route.Read(request)
	body := request.Body.(*heldBody)
	if err != nil || string(body.bytes[body.peeked:]) != emptyPack {
		t.Errorf("read %d bytes of a push: %v", body.peeked, err)
	}
	request = fetches.request("")
	request.Header.Set("Content-Encoding", "gzip")
	request.Body = nil
	if _, err := fetches.route.Read(request); err != nil {
		t.Error(err)
	}
}

// CraftedPushes gives the test with real git, which has to be in another package, each
// push of the commit id that the reader admits, and the refs that it lists.
func CraftedPushes(t *testing.T, id string) map[string][]string {
	admitted := map[string][]string{}
	for _, c := range slices.Concat(admittedPushes, refusedPushes) {
		body := strings.ReplaceAll(c.body, commitID, id)
		if refs, err := pushes.read(t, body); err == nil {
			admitted[body] = refs
		}
	}
	return admitted
}

// FuzzPush compares the reader with one that takes each field by its position, as git does.
func FuzzPush(f *testing.F) {
	for _, c := range slices.Concat(admittedPushes, refusedPushes) {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := pushes.read(t, body)
		if err != nil {
			return
		}
		var want []string
		for body[:4] != "0000" {
			length, _ := strconv.ParseInt(body[:4], 16, 32)
			line := strings.TrimSuffix(body[4:length], "\n")
			body = body[length:]
			if strings.HasPrefix(line, "shallow ") {
				continue
			}
			command, features, _ := strings.Cut(line, "\x00")
			width := strings.IndexByte(command, ' ')
			if width < 40 || slices.Contains(strings.Fields(features), "push-options") ||
				strings.HasPrefix(command[width+1:], strings.Repeat("0", width)) {
				t.Fatalf("the reader took %q", line)
			}
			want = append(want, command[2*width+2:])
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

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
