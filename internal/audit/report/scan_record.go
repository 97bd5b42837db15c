package report

import (
	"net/netip"
	"time"

	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// scanRecord is a faster json.Unmarshal for the lines that this release writes. If it
// returns true, rec is what json.Unmarshal would make of line. If it returns false,
// rec is of no use, and the line may still be a record.
func scanRecord(line []byte, rec *audit.Record) bool {
	*rec = audit.Record{}
	s := scanner{rest: line}
	s.sequence('{', '}', func() { scanField(&s, rec) })
	return !s.failed && len(s.rest) == 0
}

func scanField(s *scanner, rec *audit.Record) {
	switch string(s.key()) {
	case "v":
		rec.V = scanNumber[int](s)
	case "ts":
		rec.Time = scanTime(s)
	case "id":
		rec.ID = s.text()
	case "event":
		rec.Event = audit.Event(s.text())
	case "decision":
		rec.Decision = policy.Decision(s.text())
	case "reason":
		rec.Reason = policy.Reason(s.text())
	case "would_deny":
		rec.WouldDeny = policy.Reason(s.text())
	case "detail":
		rec.Detail = s.text()
	case "line":
		rec.Line = scanNumber[int](s)
	case "client":
		rec.Client = s.text()
	case "role":
		rec.Role = s.text()
	case "host":
		rec.Host = s.text()
	case "port":
		rec.Port = scanNumber[uint16](s)
	case "method":
		rec.Method = s.text()
	case "path":
		rec.Path = s.text()
	case "traits":
		rec.Traits = scanTexts[policy.Trait](s)
	case "operations":
		rec.Operations = scanTexts[string](s)
	case "secret":
		rec.Secret = s.text()
	case "target":
		rec.Target = s.text()
	case "rule":
		rec.Rule = s.text()
	case "source":
		rec.Source = s.text()
	case "trust":
		rec.Trust = policy.Trust(s.text())
	case "resolved":
		rec.Resolved = scanAddresses(s)
	case "pinned":
		s.check(rec.Pinned.UnmarshalText(s.content()))
	case "via":
		rec.Via = s.text()
	case "sni":
		rec.SNI = s.text()
	case "tunnel":
		rec.Tunnel = s.text()
	case "ech":
		rec.ECH = s.boolean()
	case "policy":
		rec.Policy = s.text()
	case "labels":
		rec.Labels = scanLabels(s)
	case "distance":
		rec.Distance = new(scanNumber[int](s))
	case "linked_from":
		rec.LinkedFrom = s.text()
	case "start":
		rec.Start = s.text()
	case "links":
		rec.Links = scanTexts[string](s)
	case "count":
		rec.Count = scanNumber[int64](s)
	case "status":
		rec.Status = scanNumber[int](s)
	case "bytes_up":
		rec.BytesUp = scanNumber[int64](s)
	case "bytes_down":
		rec.BytesDown = scanNumber[int64](s)
	case "duration_ms":
		rec.DurationMS = scanNumber[int64](s)
	default:
		s.failed = true
	}
}

func scanTime(s *scanner) (t time.Time) {
	token, isPlain := s.quoted()
	if !isPlain {
		s.failed = true
	}
	s.check(t.UnmarshalJSON(token))
	return t
}

func scanAddresses(s *scanner) (list []netip.Addr) {
	s.sequence('[', ']', func() {
		addr, err := netip.ParseAddr(s.text())
		s.check(err)
		list = append(list, addr)
	})
	return list
}

func scanLabels(s *scanner) audit.Labels {
	labels := audit.Labels{}
	s.sequence('{', '}', func() {
		key := string(s.key())
		labels[key] = s.text()
	})
	return labels
}
