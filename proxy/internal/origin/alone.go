package origin

import "context"

// RoundTripAlone is [Pool.RoundTrip] on a new HTTP/1.1 connection, which carries nothing
// else and is closed when ctx ends. The origin cannot tell what else the client has open.
func (d *Dialer) RoundTripAlone(ctx context.Context, call *Call) (*Response, error) {
	p := &Pool{dialer: d, life: ctx}
	return p.attempt(ctx, call, true)
}
