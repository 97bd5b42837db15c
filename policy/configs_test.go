package policy_test

import (
	"testing"

	"github.com/fetchgate/fetchgate/policy"
)

func TestExamplePoliciesPassTheirOwnTests(t *testing.T) {
	for _, file := range []string{"../configs/fetchgate.yml", "../configs/pipeline.yml"} {
		p, err := policy.Load(policy.Config{File: file})
		if err != nil {
			t.Fatal(err)
		}
		if len(p.Test()) == 0 || len(p.Warnings()) > 0 {
			t.Errorf("%s has %d tests and warns %q", file, len(p.Test()), p.Warnings())
		}
		for _, r := range p.Test() {
			if !r.Passed {
				t.Errorf("%+v", r)
			}
		}
	}
}
