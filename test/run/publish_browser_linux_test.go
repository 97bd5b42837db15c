package run

import (
	"path/filepath"
	"testing"

	"github.com/fetchgate/fetchgate/test/assert"
	"github.com/fetchgate/fetchgate/test/rig"
)

const (
	// vitePage says over Vite's WebSocket what it shows, at first and after each edit.
	vitePage = `import word from "./word.js"
		import.meta.hot.accept("./word.js", next => import.meta.hot.send("shown", next.default))
		import.meta.hot.send("shown", word)`

	// viteServer edits the page once it is shown, and ends when the edit has arrived.
	viteServer = `import { writeFileSync } from "node:fs"
		const { createServer } = await import(process.argv[2] + "/node_modules/vite/dist/node/index.js")
		const server = await createServer({ server: { port: 5173, strictPort: true } })
		server.ws.on("shown", word => {
			console.log("the page shows", word)
			if (word === "second") process.exit(0)
			writeFileSync("word.js", 'export default "second"')
		})
		await server.listen()
		console.error("listening")`
)

// The namespace keeps the browser, which is not guarded, from the machine's network.
func TestChromiumHotReloadsFromAPublishedDevServer(t *testing.T) {
	modules := rig.Install(t, "vite@8.4.6")
	chromium := rig.Need(t, "/usr/bin/chromium")
	node := rig.Need(t, "node")
	t.Parallel()
	if !rig.InNamespace(t, "fetchgate") {
		return
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"index.html": `<script type="module" src="/main.js"></script>`,
		"main.js":    vitePage,
		"word.js":    `export default "first"`,
		"server.mjs": viteServer,
	} {
		rig.Put(t, filepath.Join(dir, name), text)
	}
	site := rig.NewSite(t, nil)
	cmd := site.Options().RunCmd(t, "--publish", "5173", "--write", ".", "--read", modules, "--fail-on-deny",
		"--", node, "server.mjs", modules)
	cmd.Dir = dir
	run := rig.Start(t, cmd)
	run.AwaitStderr(t, "listening", 1)

	browser := rig.Cmd{Path: chromium, Args: []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--remote-debugging-port=0", "http://localhost:5173/",
	}}
	// When the test kills unshare, that ends every process of the browser.
	rig.Start(t, browser.Under(rig.Need(t, "unshare"), "--pid", "--kill-child", "--mount-proc"))
	got := run.Wait(t)
	assert.Contains(t, "the server's output", got.Stdout, "the page shows first", "the page shows second")
	assert.Equal(t, "the status", got.Code, 0)
}
