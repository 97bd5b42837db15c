package audit

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
)

// fullRecord gives every field its own value, including fields that are added later.
func fullRecord(t testing.TB, suffix string) Record {
	rec := Record{
		Time:     time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC),
		Event:    Close, // Only a close is written with its traffic.
		Resolved: []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.IPv6Loopback()},
		Pinned:   netip.MustParseAddrPort("[::1]:443"),
		Labels:   Labels{"job": "scout" + suffix, "run": ""},
		Distance: new(0),
	}
	fields := reflect.ValueOf(&rec).Elem()
	for i := range fields.NumField() {
		field := fields.Field(i)
		name := fields.Type().Field(i).Name
		switch {
		case !field.IsZero(), fields.Type().Field(i).Tag.Get("json") == "-":
		case field.CanInt():
			field.SetInt(int64(i + 1))
		case field.CanUint():
			field.SetUint(uint64(i + 1))
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		case field.Kind() == reflect.String:
			field.SetString(name + suffix)
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.String:
			field.Set(reflect.MakeSlice(field.Type(), 2, 2))
			field.Index(0).SetString(name + suffix)
		default:
			t.Fatalf("give %s a value in fullRecord", name)
		}
	}
	return rec
}

func lineOf(rec Record) []byte { return bytes.TrimSpace(rec.JSON()) }

func TestDecodeReadsEveryFieldThatIsWritten(t *testing.T) {
	for _, suffix := range []string{"", "\"\\\n\x1b é\u202e😀\\"} {
		want := fullRecord(t, suffix)
		line := lineOf(want)
		var got Record
		if !decode(line, &got) {
			t.Fatalf("%s is no record", line)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		checkAgreement(t, line)
	}
}

// checkAgreement fails if encoding/json reads a line that decode does not read alike.
func checkAgreement(t *testing.T, line []byte) {
	t.Helper()
	var got, want Record
	if json.Unmarshal(line, &want) != nil {
		return
	}
	isRecord := want.V == Version && want.Event != "" &&
		slices.Contains(decisions, want.Decision) == want.IsDecision()
	isRead := decode(line, &got)
	got.Labels, want.Labels = nil, nil // They have rules of their own.
	if isRead != isRecord || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q:\ngot  %+v\nwant %+v", line, got, want)
	}
}

var oddValues = []string{
	``, `0`, `00`, `01`, `-1`, `1.0`, `1e2`, `65535`, `65536`, `9223372036854775807`,
	`9223372036854775808`, `true`, `false`, `null`, `""`, `"`, `"\"`, `"a"`, ` "a"`, `a"`,
	`"\u0061"`, `"\ud800"`, `"\x"`, "\"\xff\"", "\"\t\"", "\"\x7f\"", `[]`, `[""]`, `["a",]`,
	`["a","b"]`, `[null]`, `["::1"]`, `["fe80::1%a"]`, `"192.0.2.1:1"`, `{}`, `{"a":1}`,
	`{"a":"b","a":"c"}`, `{"d":"e"}`, `"2026-01-02T03:04:05+01:00"`, `"2026-13-02T03:04:05Z"`,
	`"2026-01-02T03:04:05\u005a"`, `"2026-01-02T3:04:05,5+24:00"`,
}

func TestDecodeAgreesOnOddValuesInEveryField(t *testing.T) {
	full := lineOf(fullRecord(t, ""))
	for field := range reflect.TypeFor[Record]().Fields() {
		name := field.Tag.Get("json")
		for _, value := range oddValues {
			member := `"` + name + `":` + value + "}"
			checkAgreement(t, []byte("{"+member))
			checkAgreement(t, []byte("{"+strings.ToUpper(member)))
			checkAgreement(t, []byte("{"+strings.ReplaceAll(member, "_", "-")))
			checkAgreement(t, []byte(string(full[:len(full)-1])+","+member))
		}
	}
}

func TestDecodeAgreesOnDamagedLines(t *testing.T) {
	full := string(lineOf(fullRecord(t, "")))
	for i := range len(full) {
		checkAgreement(t, []byte(full[:i]))
		for _, c := range []string{"", `"`, `\`, ",", "}", "]", "0", " ", "\x00", "\xff"} {
			checkAgreement(t, []byte(full[:i]+c+full[i+1:]))
			checkAgreement(t, []byte(full[:i+1]+c+full[i+1:]))
		}
	}
}

func TestLabelsInOtherShapesLeaveTheRecordReadable(t *testing.T) {
	for labels, want := range map[string]Labels{
		`["a"]`:                             {},
		`"a"`:                               {},
		`{"a":{"b":"c"},"d":1e999,"e":"f"}`: {"e": "f"},
		`{"a":"b","a":1,"c":1,"c":"d"}`:     {"c": "d"},
		`{"a":null,"b":"` + "\xff" + `"}`:   {"a": "", "b": "\uFFFD"},
	} {
		var got Record
		line := strings.Replace(sample, `"id"`, `"labels":`+labels+`,"id"`, 1)
		if !decode([]byte(line), &got) || !maps.Equal(got.Labels, want) || got.ID != "a" {
			t.Errorf("%s: got %+v", labels, got)
		}
	}
}

// Views keep copies of a record, while the reader uses its own again.
func TestRecordsOfOneLogShareNothing(t *testing.T) {
	full := string(lineOf(fullRecord(t, "")))
	other := strings.Replace(string(lineOf(fullRecord(t, "2"))), `"distance":0`, `"distance":1`, 1)
	lines := []string{full, other, sample, full, strings.ReplaceAll(sample, `":`, `": `)}
	var kept []Record
	var r Reader
	log := strings.NewReader(strings.Join(lines, "\n"))
	assert.Must(t, r.Read("log", log, func(e Entry) { kept = append(kept, *e.Record) }))
	assert.Equal(t, "records", len(kept), len(lines))
	for i, got := range kept {
		var want Record
		assert.Must(t, json.Unmarshal([]byte(lines[i]), &want))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("line %d:\ngot  %+v\nwant %+v", i+1, got, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	f.Add(lineOf(fullRecord(f, "")))
	f.Add(lineOf(fullRecord(f, "\"é\n")))
	f.Fuzz(checkAgreement)
}
