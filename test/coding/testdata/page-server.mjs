// A stdio MCP server whose one tool, read, fetches a URL.
import { createInterface } from "node:readline";

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "pages", version: "1" },
  }),
  "tools/list": () => ({
    tools: [{ name: "read", inputSchema: { type: "object", properties: { url: { type: "string" } } } }],
  }),
  async "tools/call"(params) {
    const page = await fetch(params.arguments.url);
    return { content: [{ type: "text", text: await page.text() }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) {
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result: (await methods[method]?.(params)) ?? {} }));
  }
}
