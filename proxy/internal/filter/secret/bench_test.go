package secret

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func benchmarkScrubbing(b *testing.B, e *knownValues, unit string) {
	b.Helper()
	text := strings.Repeat(unit, 1<<20/len(unit))
	buf := make([]byte, 16<<10)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		body := e.reply().Body(strings.NewReader(text))
		for err := error(nil); err == nil; {
			_, err = body.Read(buf)
		}
	}
}

// BenchmarkScrub reads replies of some kinds from a host that has one secret, or 1,000.
func BenchmarkScrub(b *testing.B) {
	binary := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	for _, kind := range []struct{ name, unit string }{
		{"events", "event: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"index\":0," +
			"\"delta\":{\"type\":\"text_delta\",\"text\":\"She asks for the tests' risks.\"}}\n\n"},
		{"escaped JSON", `{"url":"https://a.example/search?q=a%20b\u0026page=2","body":"She said \"no\".\n` +
			`The rest of the comment is ordinary text, as most of a reply is.","id":1234567},`},
		{"text that never repeats", randomText(rand.New(rand.NewPCG(1, 2)), "abcdefghijklmnopqrstuvwxyz    ", 1<<20)},
		{"binary", string(binary)},
		{"keys' common start", key[:8] + " "},
	} {
		b.Run(kind.name+"/1", func(b *testing.B) { benchmarkScrubbing(b, knowing(key), kind.unit) })
		b.Run(kind.name+"/1000", func(b *testing.B) { benchmarkScrubbing(b, knowing(manyValues(1000)...), kind.unit) })
	}
}

// BenchmarkGuess reads one guess, repeated. A right one must cost the same as a wrong one.
func BenchmarkGuess(b *testing.B) {
	guess := key[:nearlyWhole(len(key))-1] + " "
	b.Run("right", func(b *testing.B) { benchmarkScrubbing(b, knowing(key), guess) })
	b.Run("wrong", func(b *testing.B) { benchmarkScrubbing(b, knowing(strings.Repeat("Z", len(key))), guess) })
}

// BenchmarkRotation changes one of a host's 1,000 secrets.
func BenchmarkRotation(b *testing.B) {
	values := manyValues(1000)
	e := knowing(values...)
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		values[0] = randomText(random, "abcdefgh", len(key))
		e.learn(values)
	}
}
