package audit

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"time"
	"unicode/utf16"

	"go.uber.org/zap"
	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

// Only zap's encoder is used: its loggers sample, and hide write errors.
var encoder = zapcore.NewJSONEncoder(zapcore.EncoderConfig{})

// timestamp writes UTC with milliseconds. Only time.RFC3339 has a fast path.
func timestamp(t time.Time) []byte {
	b := t.UTC().AppendFormat(make([]byte, 0, 24), time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(b[:len(b)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

// JSON returns r as one line of JSON that is safe to show on a terminal.
func (r *Record) JSON() []byte {
	buf := r.encode()
	defer buf.Free()
	return bytes.Clone(buf.Bytes())
}

func (r *Record) encode() *buffer.Buffer {
	buf, _ := encoder.EncodeEntry(zapcore.Entry{}, []zapcore.Field{zap.Inline(r)}) // It reports errors as fields.
	if slices.ContainsFunc(buf.Bytes(), func(c byte) bool { return c > '~' }) {
		escaped := EscapeJSON(buf.Bytes())
		buf.Reset()
		buf.AppendBytes(escaped)
	}
	return buf
}

// EscapeJSON escapes what JSON lets through but terminals obey, such as U+009B
// and U+202E. The values stay the same.
func EscapeJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r <= '~' || !safetext.Hidden(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// MarshalLogObject implements zapcore.ObjectMarshaler.
func (r *Record) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	text := func(key, value string) {
		if value != "" {
			enc.AddString(key, value)
		}
	}
	number := func(key string, value int) {
		if value != 0 {
			enc.AddInt(key, value)
		}
	}
	enc.AddInt("v", r.V)
	enc.AddByteString("ts", timestamp(r.Time))
	text("id", r.ID)
	text("event", string(r.Event))
	text("decision", string(r.Decision))
	text("reason", string(r.Reason))
	text("would_deny", string(r.WouldDeny))
	text("detail", r.Detail)
	number("line", r.Line)
	text("client", r.Client)
	text("role", r.Role)
	text("host", r.Host)
	number("port", int(r.Port))
	text("method", r.Method)
	text("path", r.Path)
	if len(r.Traits) > 0 {
		if err := enc.AddArray("traits", (*textList[policy.Trait])(&r.Traits)); err != nil {
			return err
		}
	}
	text("api", r.API)
	if len(r.Operations) > 0 {
		if err := enc.AddArray("operations", (*textList[string])(&r.Operations)); err != nil {
			return err
		}
	}
	text("secret", r.Secret)
	text("target", r.Target)
	text("rule", r.Rule)
	text("source", r.Source)
	text("trust", string(r.Trust))
	if len(r.Resolved) > 0 {
		if err := enc.AddArray("resolved", (*addrList)(&r.Resolved)); err != nil {
			return err
		}
	}
	if r.Pinned.IsValid() {
		enc.AddString("pinned", r.Pinned.String())
	}
	text("via", r.Via)
	text("sni", r.SNI)
	if r.ECH {
		enc.AddBool("ech", true)
	}
	text("tunnel", r.Tunnel)
	if r.Distance != nil {
		enc.AddInt("distance", *r.Distance)
	}
	text("linked_from", r.LinkedFrom)
	text("start", r.Start)
	if len(r.Links) > 0 {
		if err := enc.AddArray("links", (*textList[string])(&r.Links)); err != nil {
			return err
		}
	}
	if r.Event == Close {
		number("status", r.Status)
		enc.AddInt64("bytes_up", r.BytesUp)
		enc.AddInt64("bytes_down", r.BytesDown)
		enc.AddInt64("duration_ms", r.DurationMS)
	}
	if r.Count > 0 {
		enc.AddInt64("count", r.Count)
	}
	text("policy", r.Policy)
	if len(r.Labels) > 0 {
		return enc.AddObject("labels", r.Labels)
	}
	return nil
}

type addrList []netip.Addr

func (l *addrList) MarshalLogArray(enc zapcore.ArrayEncoder) error {
	for _, addr := range *l {
		enc.AppendString(addr.String())
	}
	return nil
}

type textList[S ~string] []S

func (l *textList[S]) MarshalLogArray(enc zapcore.ArrayEncoder) error {
	for _, text := range *l {
		enc.AppendString(string(text))
	}
	return nil
}
