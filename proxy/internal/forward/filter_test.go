package forward

import (
	"io"
	"net/http"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
)

func TestNoFilterAllocatesNothing(t *testing.T) {
	request := &Outgoing{}
	response := &http.Response{Body: http.NoBody}
	var body io.Reader
	allocations := testing.AllocsPerRun(10, func() {
		none, err := applyFilters(nil, request)
		assert.Must(t, err)
		body, err = none.filterResponse(request, response)
		assert.Must(t, err)
	})
	assert.Equal(t, "allocations", allocations, 0)
	assert.Equal(t, "the body is wrapped", body != http.NoBody, false)
}
