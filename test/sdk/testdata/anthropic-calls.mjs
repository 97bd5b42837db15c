// Makes the calls that its argument names with Anthropic's SDK, and prints what came of them.
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const client = new Anthropic({ maxRetries: 0 });
const call = { model: "mock", max_tokens: 100, messages: [{ role: "user", content: "Hello" }] };
const text = { type: "text", text: "Plovers nest on the ground." };

// twoTurns sends the first reply back as it came.
async function twoTurns(params) {
  const { role, content } = await client.messages.create(params);
  const messages = [...params.messages, { role, content }, { role: "user", content: "Go on" }];
  await client.messages.create({ ...params, messages });
}

async function runTools(params) {
  const weigh = betaTool({
    name: "weigh",
    description: "Weighs a plover",
    inputSchema: { type: "object" },
    run: () => "60 grams",
  });
  await client.beta.messages.toolRunner({ ...call, tools: [weigh], ...params });
}

const calls = {
  async harmless() {
    await client.models.list();
    await client.models.retrieve("claude-4.5");
    await client.beta.models.retrieve("claude-4.5");
    await client.messages.countTokens({ model: call.model, messages: call.messages });
    await client.beta.messages.create({
      ...call,
      container: null,
      mcp_servers: [],
      inference_geo: "us",
      fallbacks: [{ model: "another" }],
      context_management: { edits: [{ type: "compact_20260112" }] },
      tools: [{ type: "bash_20250124", name: "bash" }],
    });
    const content = [
      { type: "search_result", source: "https://birds.test/", title: "Birds", content: [text] },
      { type: "document", source: { type: "content", content: [text] }, citations: { enabled: true } },
    ];
    await twoTurns({ ...call, messages: [{ role: "user", content }] });
  },
  search: () => twoTurns({ ...call, tools: [{ type: "web_search_20250305", name: "web_search" }] }),
  threaded: () => runTools({}),
  unthreaded: () => runTools({ thread: false }),
};

try {
  await calls[process.argv[2]]();
  console.log("done");
} catch (error) {
  console.log(error.constructor.name, error.message);
}
