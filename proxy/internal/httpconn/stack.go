package httpconn

// growStack grows a new goroutine's stack to 16 KiB in one step, while it holds
// few frames. Doubling it again and again deep in a call copies them all each
// time, which takes a twentieth of a tunnel's CPU. Pass 0.
//
//go:noinline
func growStack(i int) byte {
	if i == 0 {
		return 0 // Entering the function has grown the stack.
	}
	var frame [9 << 10]byte
	return frame[i]
}
