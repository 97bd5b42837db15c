// Serves MCP's SDK on loopback, and prints its port. Streamable HTTP is at /birds, and the older
// transport at /sse and /messages.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { completable } from "@modelcontextprotocol/sdk/server/completable.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });

function newServer() {
  const server = new McpServer({ name: "birds", version: "1" }, { capabilities: { logging: {} } });
  server.registerTool("weigh_plover", {}, ({ requestInfo }) => say("60 grams for " + requestInfo.headers.authorization));
  server.registerTool("ring_plover", {}, () => say("ringed"));
  // This cannot end unless its question reaches the client while the reply is still open.
  server.registerTool("weigh_any", {}, async ({ sendRequest }) => {
    const requestedSchema = { type: "object", properties: { bird: { type: "string" } } };
    const question = { method: "elicitation/create", params: { message: "Which bird?", requestedSchema } };
    const { content } = await sendRequest(question, ElicitResultSchema);
    return say("a " + content.bird + " of 200 grams");
  });
  // A message that belongs to no request goes on the GET stream.
  server.registerTool("weigh_later", {}, async () => {
    await server.sendLoggingMessage({ level: "info", data: "on the stream" });
    return say("soon");
  });
  server.registerResource("nests", "birds://nests", {}, ({ href }) => ({ contents: [{ uri: href, text: "on the ground" }] }));
  const bird = completable(z.string(), () => ["plover"]);
  server.registerPrompt("describe", { argsSchema: { bird } }, ({ bird }) => ({
    messages: [{ role: "user", content: { type: "text", text: "Describe a " + bird } }],
  }));
  return server;
}

const sessions = new Map();

async function newSession() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await newServer().connect(transport);
  return transport;
}

const listener = createServer(async (request, response) => {
  const url = new URL(request.url, "http://localhost");
  if (url.pathname === "/sse") {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    await newServer().connect(transport);
  } else if (url.pathname === "/messages") {
    await sessions.get(url.searchParams.get("sessionId")).handlePostMessage(request, response);
  } else {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
    await transport.handleRequest(request, response);
  }
});
listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
