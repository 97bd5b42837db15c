package grant

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	"github.com/fetchgate/fetchgate/internal/text/safetext"
	"github.com/fetchgate/fetchgate/policy"
)

const (
	maxCommandBytes = 120
	acceptPause     = 50 * time.Millisecond
)

// An Apply puts a grant in force, and reports false if it adds nothing.
type Apply func(context.Context, policy.Grant) (added bool, err error)

// Listen takes grants for the run of argv until ctx ends. It returns once the run can be found.
func Listen(ctx context.Context, argv []string, apply Apply) error {
	// Another user could take a name that can be guessed.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: namePrefix() + rand.Text()})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	folder, _ := os.Getwd() // A run in a folder that was removed is listed without one.
	hello := greeting{Command: shorten(argv), Folder: folder, Started: time.Now()}
	go accept(ctx, listener, hello, apply)
	return nil
}

// shorten returns the start of a command line.
func shorten(argv []string) string {
	var words []string
	for _, arg := range argv {
		words = append(words, safetext.ShellWord(arg))
	}
	line := strings.Join(words, " ")
	if len(line) > maxCommandBytes {
		return safetext.Cut(line, maxCommandBytes) + "…"
	}
	return line
}

// accept turns strangers away by itself, so that they hold at most one descriptor.
func accept(ctx context.Context, listener *net.UnixListener, hello greeting, apply Apply) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause) // Descriptors may be free again soon.
			continue
		}
		_ = conn.SetReadDeadline(time.Now().Add(patience)) // It fails only on a closed connection.
		if err := checkCaller(conn); err != nil {
			_ = send(conn, greeting{Refusal: failureOf(err)}) // This fits in the socket's buffer.
			conn.Close()
			continue
		}
		go serve(ctx, conn, hello, apply)
	}
}

func serve(ctx context.Context, conn *net.UnixConn, hello greeting, apply Apply) {
	defer conn.Close()
	if send(conn, hello) != nil {
		return
	}
	g, err := receive[policy.Grant](conn)
	if err != nil {
		return // A caller that only lists the runs sends nothing.
	}
	added := false
	if g, err = policy.ParseGrant(g.Pattern, g.Write); err == nil {
		added, err = apply(ctx, g)
	}
	_ = send(conn, reply{Added: added, Failure: failureOf(err)}) // A caller that has left needs no answer.
}
