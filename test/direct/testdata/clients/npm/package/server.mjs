#!/usr/bin/env node
// A stdio MCP server whose one tool fetches. Its argument is the folder that has the SDK.
import { createRequire } from "node:module";
import { fetchAll } from "./fetch-all.mjs";

const require = createRequire(process.argv[2] + "/");
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { CallToolRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const server = new Server({ name: "fetcher", version: "1" }, { capabilities: { tools: {} } });
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => ({
  content: [{ type: "text", text: await fetchAll(params.arguments.token, params.arguments.urls) }],
}));
await server.connect(new StdioServerTransport());
