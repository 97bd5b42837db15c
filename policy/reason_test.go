package policy_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

// A reason without a row would be logged as a denial that nobody can explain.
func TestEveryReasonHasARow(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	assert.Must(t, err)
	declared := regexp.MustCompile(`Reason = "(\w+)"`).FindAllSubmatch(source, -1)
	assert.Equal(t, "rows", len(policy.Reasons()), len(declared))
	for _, match := range declared {
		info := policy.Reason(match[1]).Info()
		if info.Decision == "" || info.Response.Status == 0 || info.Meaning == "" {
			t.Errorf("the row of %s is %+v", match[1], info)
		}
	}
}
