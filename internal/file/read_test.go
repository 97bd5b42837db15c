package file

import (
	"strings"
	"testing"
)

func TestLimitIsTheSameWithEveryLineEnd(t *testing.T) {
	const limit = 32
	for _, end := range []string{"", "\n", "\r\n"} {
		for _, size := range []int{limit, limit + 1, 10 * limit} {
			var got []Line
			err := Lines(strings.NewReader(strings.Repeat("a", size)+end), limit, func(l Line) error {
				got = append(got, l)
				return nil
			})
			if err != nil || len(got) != 1 || got[0].TooLong != (size > limit) {
				t.Errorf("%d bytes and %q: got %+v, %v", size, end, got, err)
			}
		}
	}
}
