package links

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // A buffer takes every write.
	w.Close()
	return packed.Bytes()
}

// frontPage returns a handler that leaves the front page's body to write.
func frontPage(contentType, encoding string, write func(http.ResponseWriter)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Encoding", encoding)
			write(w)
		}
	}
}

func TestLinkIsKnownBeforeTheClientCanReadIt(t *testing.T) {
	encoders := map[string]func(string) []byte{
		"identity": func(text string) []byte { return []byte(text) },
		"gzip":     gzipped,
	}
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		for encoding, encode := range encoders {
			handler := frontPage("text/html", encoding, func(w http.ResponseWriter) {
				_, _ = w.Write(encode(anchors("/first") + "\n"))
				_ = http.NewResponseController(w).Flush()
				// A proxy that streamed the page would let the client ask during this pause.
				time.Sleep(100 * time.Millisecond)
				_, _ = w.Write(encode(anchors("/last")))
			})
			a := serve(t, anyHost(1), handler).agent(w, "")
			resp := a.open(request{url: home + "/"})
			line, err := bufio.NewReader(resp.Body).ReadString('\n')
			assert.Must(t, err)
			assert.Equal(t, "the decoded page", line, anchors("/first")+"\n")
			a.wantAdmitted(home+"/first", home+"/last")
			resp.Body.Close()

			head := a.send(request{method: "HEAD", url: home + "/"})
			assert.Lacks(t, "encodings",
				resp.Header.Get("Content-Encoding")+head.Header.Get("Content-Encoding"), "gzip")
		}
	})
}

func TestEventStreamIsNotHeld(t *testing.T) {
	const event = "data: " + home + "/1\n"
	eachWay(t, func(t *testing.T, w rig.Protocol) {
		a := serve(t, anyHost(1), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, withPortOf(r, event))
			_ = http.NewResponseController(w).Flush()
			select {
			case <-r.Context().Done():
			case <-time.After(rig.Patience):
				t.Error("the first event was held back")
			}
		}).agent(w, "")
		resp := a.open(request{url: home + "/"})
		defer resp.Body.Close()
		line, err := bufio.NewReader(resp.Body).ReadString('\n')
		assert.Must(t, err)
		assert.Equal(t, "the event", line, a.expand(event))
		a.wantNotLinked(home + "/1")
	})
}

// hugePages link to /0 at their top, and to /late only past a limit. Each has over 16 MiB.
func hugePages() map[string]http.HandlerFunc {
	filler := strings.Repeat("<p>"+strings.Repeat("a", 1020)+"\n", 1024)
	packed := gzipped(filler)
	withoutEnd := func(w io.Writer, part []byte) {
		for err := error(nil); err == nil; {
			_, err = w.Write(part)
		}
	}
	return map[string]http.HandlerFunc{
		"compression bomb": frontPage("text/html", "gzip", func(w http.ResponseWriter) {
			_, _ = w.Write(gzipped(anchors("/0")))
			_, _ = w.Write(bytes.Repeat(packed, 10))
			_, _ = w.Write(gzipped(anchors("/late")))
			_, _ = w.Write(bytes.Repeat(packed, 4096))
		}),
		"endless page": frontPage("text/html", "identity", func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, anchors("/0")+strings.Repeat(filler, 10)+anchors("/late"))
			withoutEnd(w, []byte(filler))
		}),
		"a million links": frontPage("text/html", "identity", func(w http.ResponseWriter) {
			page := bufio.NewWriter(w)
			for i := range 1_000_000 {
				if i == 5000 {
					_, _ = page.WriteString(anchors("/late"))
				}
				_, _ = fmt.Fprintf(page, `<a href="/%d">a</a>`, i)
			}
			_ = page.Flush()
		}),
	}
}

func TestOnlyTheTopOfAHugePageIsHeldAndRead(t *testing.T) {
	for name, handler := range hugePages() {
		t.Run(name, func(t *testing.T) {
			a := serve(t, anyHost(1), handler).agent(rig.HTTP1, "")
			resp := a.open(request{url: home + "/"})
			defer resp.Body.Close()
			body, err := io.ReadAll(io.LimitReader(resp.Body, 12<<20))
			assert.Must(t, err)
			assert.Equal(t, "the rest is passed on", bytes.Contains(body, []byte("/late")), true)
			assert.Equal(t, "bytes", len(body), 12<<20)
			a.wantAdmitted(home + "/0")
			a.wantNotLinked(home + "/late")
		})
	}
}
