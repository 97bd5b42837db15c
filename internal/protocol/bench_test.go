package protocol

import (
	"strings"
	"testing"
)

func (e endpoint) benchmark(b *testing.B, name, body string, passes bool) {
	b.Run(name, func(b *testing.B) {
		request := e.request(body)
		b.SetBytes(int64(len(body)))
		b.ReportAllocs()
		for b.Loop() {
			operations, err := e.route.Read(request)
			if (err == nil && len(operations) == 0) != passes {
				b.Fatalf("got %q, %v", operations, err)
			}
		}
	})
}

func fill(text string, size int) string { return strings.Repeat(text, size/len(text)) }

// BenchmarkModelCall judges calls of 1 MiB.
func BenchmarkModelCall(b *testing.B) {
	const turn = `{"role":"assistant","content":[{"type":"text","text":"I will read the file."},` +
		`{"type":"tool_use","id":"toolu_01A09q90qw90lq917835lq9","name":"Read",` +
		`"input":{"file_path":"/src/site/main.go","limit":5}}]},` +
		`{"role":"user","content":[{"type":"tool_result",` +
		`"tool_use_id":"toolu_01A09q90qw90lq917835lq9",` +
		`"content":"1\tpackage main\n2\t\n3\timport \"fmt\"\n` +
		`4\t\n5\tfunc main() { fmt.Println(\"é\") }"}]},`
	conversation := `{"model":"m","messages":[` + fill(turn, 1<<20) +
		`{"role":"user","content":"Go on."}]}`
	messages.benchmark(b, "small blocks", conversation, true)

	source := `{"type":"base64","media_type":"image/png","data":"` + fill("iVBORw0K", 1<<20) + `"}`
	messages.benchmark(b, "image", inMessage(`{"type":"image","source":`+source+`}`), true)
}

// BenchmarkRefusal judges the costliest bodies of the largest size.
func BenchmarkRefusal(b *testing.B) {
	const size = maxBodyBytes - 100
	const input = `{"system":[{"input":`
	manyKeys := "{" + numbered(`"N":1`, ",", maxObjectKeys) + "},"
	messages.benchmark(b, "deep", `{"system":`+fill("[", size), false)
	messages.benchmark(b, "deep input", input+fill(`{"a":`, size), false)
	messages.benchmark(b, "long key in input", input+`{"`+fill("a", size)+`":?`, false)
	messages.benchmark(b, "open string", `{"system":"`+fill("a", size), false)
	messages.benchmark(b, "many blocks", `{"system":[`+fill("{},", size), false)
	messages.benchmark(b, "many keys", `{"a":[`+fill(manyKeys, size), false)
	queries.benchmark(b, "deep query", inQuery(fill("{a", maxQueryBytes-2)), false)
	queries.benchmark(b, "wide query", inQuery("{"+fill("a ", maxQueryBytes-4)), false)
}
