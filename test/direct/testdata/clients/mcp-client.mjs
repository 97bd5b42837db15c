// Usage: mcp-client.mjs SERVER [ARGUMENT...] -- URL...
// It starts a stdio server as the SDK does by default, and has it fetch the URLs.
import { createRequire } from "node:module";

const require = createRequire(process.env.SDK + "/");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const end = process.argv.indexOf("--");
const [command, ...args] = process.argv.slice(2, end);
const urls = process.argv.slice(end + 1);

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args }));
const result = await client.callTool({ name: "fetch", arguments: { token: process.env.TOKEN, urls } });
process.stdout.write(result.content[0].text);
await client.close();
