// Holds the session that its argument names with MCP's SDK, and prints what came of each call.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, EmptyResultSchema, LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { bird: "lapwing" } }));

// A refusal must not make the client look for a login.
const authProvider = {
  tokens: () => ({ access_token: process.env.BIRDS_TOKEN }),
  clientInformation: () => console.log("OAuth began"),
};

let onStream;
const streamOpened = new Promise((resolve) => (onStream = resolve));
async function watchedFetch(url, init) {
  const response = await fetch(url, init);
  if (init.method === "GET") {
    onStream();
  }
  return response;
}

async function show(call) {
  try {
    console.log(JSON.stringify(await call));
  } catch (error) {
    console.log(error.constructor.name, error.message);
  }
}

async function inSession(calls) {
  const url = new URL("https://mcp.test/birds?region=north");
  const transport = new StreamableHTTPClientTransport(url, { authProvider, fetch: watchedFetch });
  await client.connect(transport);
  await calls();
  await transport.terminateSession();
}

const sessions = {
  read: () =>
    inSession(async () => {
      await client.ping();
      await client.setLoggingLevel("info");
      await client.listResourceTemplates();
      await show(client.listTools());
      await show(client.listResources());
      await show(client.readResource({ uri: "birds://nests" }));
      await show(client.listPrompts());
      await show(client.getPrompt({ name: "describe", arguments: { bird: "snipe" } }));
      await show(client.complete({ ref: { type: "ref/prompt", name: "describe" }, argument: { name: "bird", value: "p" } }));

      await show(client.callTool({ name: "weigh_plover" }));
      await show(client.callTool({ name: "weigh_any" }));
      const logged = new Promise((resolve) => client.setNotificationHandler(LoggingMessageNotificationSchema, resolve));
      await streamOpened;
      await client.callTool({ name: "weigh_later" });
      await show(logged);
    }),
  ring: () =>
    inSession(async () => {
      await show(client.callTool({ name: "ring_plover" }));
      await show(client.request({ method: "weigh_everything" }, EmptyResultSchema));
      await show(client.callTool({ name: "weigh_plover" }));
    }),
  async older() {
    await client.connect(new SSEClientTransport(new URL("https://mcp.test/sse"), { authProvider }));
    await show(client.callTool({ name: "ring_plover" }));
    await show(client.callTool({ name: "weigh_plover" }));
  },
};

await sessions[process.argv[2]]();
await client.close();
