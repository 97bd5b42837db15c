package inspect

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	firstKey  = "the-first-key-0123456789"
	secondKey = "the-other-key-9876543210"
)

// A keyLoad is four clients that keep sending the placeholder of a key in a file.
type keyLoad struct {
	*rig.Proxy
	policy   string
	answered atomic.Int64
}

// startKeyLoad requires every request to pass, with one of the two keys, until the test ends.
func startKeyLoad(t *testing.T, path string) *keyLoad {
	t.Helper()
	s := rig.NewSite(t, nil)
	l := &keyLoad{policy: allow(s, writable) + keyInFile(path)}
	l.Proxy = serveKey(t, s, l.policy)
	var stop atomic.Bool
	var clients sync.WaitGroup
	for _, way := range []rig.Protocol{rig.HTTP1, rig.HTTP1, rig.HTTP2, rig.HTTP2} {
		client := l.InspectedClient(t, way)
		clients.Go(func() {
			for !stop.Load() && !t.Failed() {
				if err := l.send(client); err != nil {
					t.Error(err)
				}
			}
		})
	}
	t.Cleanup(func() {
		stop.Store(true)
		clients.Wait()
		for _, r := range s.Origin.Requests() {
			if key := sentCredential(r); !slices.Contains([]string{firstKey, secondKey}, key) {
				t.Fatalf("the origin got the key %q", key)
			}
		}
	})
	l.wantKey(t, firstKey)
	return l
}

func (l *keyLoad) send(client *http.Client) error {
	request, err := http.NewRequest(http.MethodGet, l.Site.URL("/"), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+keyPlaceholder)
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", reply.Status, body)
	}
	l.answered.Add(1)
	return err
}

func (l *keyLoad) lastKey() string {
	all := l.Site.Origin.Requests()
	return sentCredential(all[len(all)-1])
}

// wantKey lets some requests pass, and requires a new one to carry key.
func (l *keyLoad) wantKey(t *testing.T, key string) {
	t.Helper()
	enough := l.answered.Load() + 20
	rig.Eventually(t, "more requests", func() bool { return t.Failed() || l.answered.Load() > enough })
	a := newAgent(t, l.Proxy, rig.HTTP1)
	path := "/probe-" + strconv.FormatInt(enough, 10)
	assert.Equal(t, "status", a.fetch(t, withKey(path)).StatusCode, http.StatusOK)
	all := l.Site.Origin.Requests()
	probe := slices.IndexFunc(all, func(r *http.Request) bool { return r.URL.Path == path })
	assert.Equal(t, "the key", sentCredential(all[probe]), key)
}

func TestKeyStaysUntilItsFileHasSettled(t *testing.T) {
	t.Parallel()
	path := rig.WriteFile(t, "key", firstKey)
	l := startKeyLoad(t, path)
	writer, err := os.Create(path)
	assert.Must(t, err)
	defer writer.Close()
	for _, part := range []string{"", secondKey[:12], secondKey[12:]} {
		_, err = writer.WriteString(part)
		assert.Must(t, err)
		l.wantKey(t, firstKey)
		l.Reload(t, l.policy, rig.Reloaded)
		l.wantKey(t, firstKey)
	}
	l.AwaitStderr(t, "the secret KEY stays as it was", 1)
	l.AwaitStderr(t, "hint: close it, or write a new file", 1)
	assert.Lacks(t, "messages", l.Stderr(), path)

	assert.Must(t, writer.Close())
	rig.Eventually(t, "the new key", func() bool { return l.lastKey() == secondKey })
}

func TestKeyFollowsTheLinksOfAKubernetesSecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publish := func(version int, key string) {
		folder := ".." + strconv.Itoa(version)
		assert.Must(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
		assert.Must(t, os.WriteFile(filepath.Join(dir, folder, "key"), []byte(key), 0o600))
		assert.Must(t, os.Symlink(folder, filepath.Join(dir, "..data_tmp")))
		assert.Must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
		assert.Must(t, os.RemoveAll(filepath.Join(dir, ".."+strconv.Itoa(version-1))))
	}
	publish(0, firstKey)
	assert.Must(t, os.Symlink("..data/key", filepath.Join(dir, "key")))
	l := startKeyLoad(t, filepath.Join(dir, "key"))
	for i, key := range []string{secondKey, firstKey, secondKey, firstKey} {
		publish(i+1, key)
		rig.Eventually(t, "the new key", func() bool { return l.lastKey() == key })
	}
	assert.Lacks(t, "messages", l.Stderr(), "warning", "error")
}

func TestKeyCopiedWithItsSizeAndTimeIsTakenOnSIGHUP(t *testing.T) {
	t.Parallel()
	path := rig.WriteFile(t, "key", firstKey)
	l := startKeyLoad(t, path)
	rig.OverwriteKeepingTime(t, path, secondKey)
	l.Reload(t, l.policy, rig.Reloaded)
	l.wantKey(t, secondKey)
}
