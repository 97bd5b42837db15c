package secret

import (
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestKeyBesideAPlaceholderIsRefusedOnlyWhereItLogsIn(t *testing.T) {
	t.Parallel()
	for host, refused := range map[string]bool{
		"generativelanguage.googleapis.com": true,
		"api.trello.com":                    true,
		"notgoogleapis.com":                 false,
		"api.example":                       false,
	} {
		for _, key := range []string{"key", "KEY", "%6bey", "%24key", "a=1&key[]"} {
			assert.Equal(t, host+" "+key, new(grant).checkQuery(host, "/?"+key+"=SITE", true) != nil, refused)
		}
	}
}
