package audit

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/policy"
)

// Setting every field by reflection catches one that the encoder forgets.
func TestEveryFieldReadsBackAndStaysText(t *testing.T) {
	const hostile = "a\"\n\x1b[2J\u009b\u202e\x7f\U000e0041é"
	want := Record{
		Time: time.Date(2031, 3, 4, 5, 6, 7, 8e6, time.UTC), Pinned: netip.MustParseAddrPort("[::1]:443"),
		Resolved: []netip.Addr{netip.IPv6Loopback()}, Traits: []policy.Trait{policy.Upgrade},
	}
	for _, field := range reflect.ValueOf(&want).Elem().Fields() {
		switch {
		case field.Kind() == reflect.String:
			field.SetString(hostile)
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.CanInt():
			field.SetInt(7)
		case field.CanUint():
			field.SetUint(7)
		}
	}
	want.Setting = 0 // It is never written.
	want.Event = Close
	line := want.JSON()
	var got Record
	if err := json.Unmarshal(line, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if bytes.ContainsAny(line[:len(line)-1], "\n\x1b\u009b\u202e\x7f\U000e0041") {
		t.Errorf("a control character is bare in %q", line)
	}
}

func TestRedact(t *testing.T) {
	for raw, want := range map[string]string{
		"u:secret@a.example:443/x":           "a.example:443/x",
		"https://u:se/c@ret@a.example/x?q=1": "https://a.example/x",
		"https://u:sec?ret@a.example/":       "https://u",
		"https://127.1/x?to=me@secret":       "https://127.1/x",
		"/x?u=https://secret":                "/x",
		"a" + strings.Repeat("é", 200):       "a" + strings.Repeat("é", 127),
	} {
		if got := Redact(raw); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

// A disk takes only as many bytes as it has room for.
type disk struct {
	bytes.Buffer
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestLogOutlastsAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, failures := &disk{room: 10}, 0
		log := NewLog(d, LogOptions{OnFailure: func(error) { failures++ }})
		if err := log.Commit(&Record{ID: "not-let-through"}); err == nil {
			t.Error("Commit hid the error")
		}
		log.Note(&Record{ID: "held"})
		time.Sleep(3 * retryEvery)
		log.mu.Lock()
		d.room = 1 << 20
		log.mu.Unlock()
		time.Sleep(2 * retryEvery)

		log.mu.Lock()
		defer log.mu.Unlock()
		lines := strings.Split(d.String(), "\n")
		var held Record
		if len(lines) != 3 || json.Unmarshal([]byte(lines[1]), &held) != nil || held.ID != "held" || failures < 2 {
			t.Errorf("want a torn line and the held record; got %q after %d failures", lines, failures)
		}
	})
}

func TestLogHoldsABoundedAmountAndReportsLoss(t *testing.T) {
	log := NewLog(&disk{}, LogOptions{})
	for range 20 {
		log.Note(&Record{Path: strings.Repeat("a", 1<<20)})
	}
	if err := log.Close(); err == nil || !strings.HasSuffix(err.Error(), ": 20") || log.heldBytes > maxHeldBytes {
		t.Errorf("got %v with %d bytes held", err, log.heldBytes)
	}
}

func TestOpenFileEndsATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	for _, text := range []string{"torn", "whole\n", "next\n"} {
		f, err := OpenFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := f.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
		f.Close()
	}
	got, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); string(got) != "torn\nwhole\nnext\n" || info.Mode() != 0o600 {
		t.Errorf("got %q, mode %v", got, info.Mode())
	}
}
