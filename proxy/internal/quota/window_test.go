package quota

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetchgate/fetchgate/policy"
	"github.com/fetchgate/fetchgate/test/assert"
)

func usageWith(limits policy.Limits) *Usage {
	usage := NewTable(10_000).Usage("")
	usage.setLimits(limits)
	return usage
}

func TestNoMinuteHasMoreThanTheCount(t *testing.T) {
	tenAMinute := policy.Rate{Count: 10, Per: time.Minute}
	for name, count := range map[string]func(*Usage) error{
		"fetches":  (*Usage).OpenFetch,
		"requests": (*Usage).CountRequest,
		"tunnels":  (*Usage).OpenConnection,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				usage := usageWith(policy.Limits{Rate: tenAMinute, Fetches: tenAMinute})
				random := rand.New(rand.NewPCG(1, 2))
				var passed []time.Time
				for start := time.Now(); time.Since(start) < 20*time.Minute; {
					if count(usage) == nil {
						passed = append(passed, time.Now())
					}
					time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
				}
				assert.Equal(t, "passed in 20 minutes", len(passed), 200)
				for i, eleventh := range passed[10:] {
					if span := eleventh.Sub(passed[i]); span < time.Minute {
						t.Fatalf("11 passed within %s", span)
					}
				}
			})
		})
	}
}

func retryAfter(t *testing.T, err error) time.Duration {
	t.Helper()
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if !refused {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refusal.Response.RetryAfter
}

func TestRetryAfterIsExactEvenOnceTheLimitIsLowered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		usage := usageWith(policy.Limits{Rate: policy.Rate{Count: 3, Per: time.Minute}})
		for range 3 {
			assert.Must(t, usage.CountRequest())
			time.Sleep(10 * time.Second)
		}
		assert.Equal(t, "the wait", retryAfter(t, usage.CountRequest()), 30*time.Second)
		usage.setLimits(policy.Limits{Rate: policy.Rate{Count: 1, Per: time.Minute}})
		assert.Equal(t, "the longer wait", retryAfter(t, usage.CountRequest()), 50*time.Second)
		time.Sleep(50 * time.Second)
		assert.Must(t, usage.CountRequest())
	})
}

func TestHighRateTakesLittleMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		usage := usageWith(policy.Limits{Rate: policy.Rate{Count: 999_999_999, Per: time.Second}})
		for range 20_000 {
			assert.Must(t, usage.CountRequest())
			time.Sleep(100 * time.Microsecond)
		}
		assert.Equal(t, "few batches", len(usage.rate.batches) <= batchesPerWindow+2, true)
	})
}

func TestOpenFetchesAreBoundedForEachRole(t *testing.T) {
	usage := usageWith(policy.Limits{Fetches: policy.Rate{Count: maxOpenFetches + 1, Per: time.Hour}})
	for range maxOpenFetches {
		assert.Must(t, usage.OpenFetch())
	}
	assert.Equal(t, "one more", usage.OpenFetch(), errTooManyFetches)
	assert.Equal(t, "slots", usage.table.SlotsInUse(), maxOpenFetches)
	assert.Must(t, usage.table.Usage("other").OpenFetch())
	usage.CloseFetch()
	assert.Must(t, usage.OpenFetch())
}
