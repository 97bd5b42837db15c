package audit

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap/zapcore"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
)

// Every record repeats the labels, so they are kept small.
const (
	maxLabels          = 16
	maxLabelKeyBytes   = 64
	maxLabelValueBytes = 256
)

var labelKey = regexp.MustCompile(`^[A-Za-z0-9_./-]+$`)

// Labels are the user's own keys and values, which tell one run or server from another.
type Labels map[string]string

// ParseLabels reads the values of --label.
func ParseLabels(pairs []string) (Labels, error) {
	if len(pairs) > maxLabels {
		return nil, fmt.Errorf("--label: there are %d, and the limit is %d", len(pairs), maxLabels)
	}
	labels := Labels{}
	for _, pair := range pairs {
		if err := labels.add(pair); err != nil {
			key, _, _ := strings.Cut(pair, "=")
			return nil, fmt.Errorf("--label %q: %w", safetext.Cut(key, maxLabelKeyBytes), err)
		}
	}
	return labels, nil
}

func (l Labels) add(pair string) error {
	key, value, hasValue := strings.Cut(pair, "=")
	_, repeated := l[key]
	switch {
	case !hasValue:
		return errors.New("want KEY=VALUE, as in job=scout")
	case len(key) > maxLabelKeyBytes || !labelKey.MatchString(key):
		return fmt.Errorf("a key is 1 to %d ASCII letters, digits or any of _./-", maxLabelKeyBytes)
	case len(value) > maxLabelValueBytes:
		return fmt.Errorf("the value is longer than %d bytes", maxLabelValueBytes)
	case !utf8.ValidString(value):
		return errors.New("the value is not UTF-8")
	case repeated:
		return errors.New("the key may be given only once")
	}
	l[key] = value
	return nil
}

// Include reports whether l has every one of wanted.
func (l Labels) Include(wanted Labels) bool {
	for key, value := range wanted {
		if got, found := l[key]; !found || got != value {
			return false
		}
	}
	return true
}

// Keys returns the keys in order.
func (l Labels) Keys() []string { return slices.Sorted(maps.Keys(l)) }

// MarshalLogObject implements zapcore.ObjectMarshaler.
func (l Labels) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	for _, key := range l.Keys() {
		enc.AddString(key, l[key])
	}
	return nil
}

// UnmarshalJSONFrom keeps the labels that are text. A log collector may have added a field
// of this name in another shape, and that must not make the record unreadable.
func (l *Labels) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*l = Labels{}
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for {
		name, err := dec.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := l.readValue(name.String(), dec); err != nil {
			return err
		}
	}
}

func (l Labels) readValue(key string, dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '"':
		value, err := dec.ReadToken()
		l[key] = value.String()
		return err
	case 'n': // As elsewhere in a record, null reads as empty text.
		l[key] = ""
	default: // The last of two equal keys wins.
		delete(l, key)
	}
	return dec.SkipValue()
}
