package policy_test

import (
	"testing"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func TestAgentsOptionalEntryGivesWayToTheUsers(t *testing.T) {
	agent := &policy.Agent{
		Rule:      "--agent a",
		Providers: []policy.Provider{{Policy: []byte("unless_listed: [{host: raw.site.example, paths: [/tip]}]")}},
	}
	for allow, want := range map[string]string{
		"other.example":    "allow path_not_allowed",
		"raw.site.example": "allow allow",
		"*.site.example":   "allow allow",
		"*":                "allow allow",
	} {
		p, err := policy.Load(policy.Config{Agent: agent, Allow: []string{allow}})
		assert.Must(t, err)
		get := func(path string) string {
			admitted, err := admit(p, "", "https://raw.site.example"+path)
			if err == nil {
				_, err = admitted.Permit(policy.Request{Method: "GET"})
			}
			return reason(err)
		}
		assert.Equal(t, "beside --allow "+allow, get("/tip")+" "+get("/other"), want)
	}
}
