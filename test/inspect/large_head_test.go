package inspect

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func TestLargeHTTP2HeadCostsOnlyItsOwnStream(t *testing.T) {
	t.Parallel()
	oneField := func(size int) []string { return []string{"X-Big: " + strings.Repeat("~", size)} }
	manyFields := func(count int) []string { return slices.Repeat([]string{"X-Small: a"}, count) }
	for name, tt := range map[string]struct {
		header []string
		status int
	}{
		"62,000 bytes":  {oneField(62_000), http.StatusOK},
		"66,000 bytes":  {oneField(66_000), http.StatusRequestHeaderFieldsTooLarge},
		"900,000 bytes": {oneField(900_000), http.StatusRequestHeaderFieldsTooLarge},
		"390 fields":    {manyFields(390), http.StatusOK},
		"600 fields":    {manyFields(600), http.StatusRequestHeaderFieldsTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			answered := make(chan struct{})
			s := rig.NewSite(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/download" {
					return
				}
				select {
				case <-answered:
					_, _ = io.WriteString(w, "the whole file")
				case <-r.Context().Done():
				}
			})
			p := serve(t, s, allow(s, inspected))
			c := openSession(t, p, rig.HTTP2)
			c.sendFrames(t, request{method: "GET", path: "/download", host: s.Authority()})
			download := c.stream

			assert.Equal(t, "status", c.ask(t, request{header: tt.header}).Code, tt.status)

			close(answered)
			c.stream = download
			assert.Equal(t, "the download", c.readFrames(t).Body, "the whole file")
			if tt.status != http.StatusOK {
				assert.Equal(t, "refusals", count(p.Records(t), "request deny invalid_target"), 1)
				assert.Equal(t, "at the origin", seen(s), "GET /download")
			}
		})
	}
}
