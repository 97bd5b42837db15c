package report

import (
	"github.com/fetchgate/fetchgate/internal/audit"
	"github.com/fetchgate/fetchgate/policy"
)

// A grant is a host that the user added to a run.
type grant struct {
	Host  string `json:"host"`
	Write bool   `json:"write"`
	Role  string `json:"role"`
	Time  stamp  `json:"ts"`
	ID    string `json:"id"`
}

// grants is the section on fetchgate allow. It has room for all that one run can have.
type grants struct {
	first   []grant
	omitted int64
}

func (g *grants) add(e entry) {
	switch {
	case e.Event != audit.Grant:
	case len(g.first) == policy.MaxGrants:
		g.omitted++
	default:
		g.first = append(g.first, grant{
			Host: clip(e.Host, maxHostBytes), Write: e.Granted().Write, Role: clip(e.Role, maxWordBytes),
			Time: stamp{e.Time}, ID: clip(e.ID, maxWordBytes),
		})
	}
}

func (g *grants) asJSON() []jsonList {
	if len(g.first) == 0 {
		return nil
	}
	return []jsonList{listOf("grants", g.first)}
}

func (g *grants) print(p *printer, _ *audit.Reader) {
	t := newTable("Granted during a run", "Time", "Host", "Admits", "Role", "Id")
	for _, granted := range g.first {
		admits := "reading"
		if granted.Write {
			admits = "any request"
		}
		t.add(plain(granted.Time.String()), logged(granted.Host), plain(admits), logged(granted.Role), logged(granted.ID))
	}
	p.table(t)
	p.sayCount("%d later grants are not shown. Add --records to print them all.", g.omitted)
}
