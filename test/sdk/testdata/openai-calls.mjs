// Makes the calls that its argument names with OpenAI's SDK, and prints what came of them.
import OpenAI from "openai";

const client = new OpenAI();
const call = { model: "mock", input: "Hello" };
const chat = { model: "mock", messages: [{ role: "user", content: "Hello" }] };
const weigh = { name: "weigh", parameters: { type: "object" }, strict: true };
const link = "https://birds.test/plover.png";
const inMessage = (part) => [{ role: "user", content: [part] }];

// weighWith runs the tool that the first reply asks for, and sends that reply back as it came.
async function weighWith(respond) {
  const tools = [{ type: "function", ...weigh }];
  const input = inMessage({ type: "input_image", image_url: "data:image/png;base64,AA" });
  const { output } = await respond({ ...call, tools, input });
  const result = { type: "function_call_output", call_id: output.at(-1).call_id, output: "60 grams" };
  console.log((await respond({ ...call, tools, input: [...input, ...output, result] })).output_text);
}

async function weighInChat(stream) {
  const tools = [{ type: "function", function: { ...weigh, function: () => "60 grams", parse: JSON.parse } }];
  console.log(await client.chat.completions.runTools({ ...chat, tools, stream }).finalContent());
}

// attempt prints the SDK's own error object.
async function attempt(request) {
  try {
    await request;
    console.log("passed");
  } catch (error) {
    console.log(error.constructor.name, error.status, error.type, error.error?.message);
  }
}

const calls = {
  async harmless() {
    await weighWith((params) => client.responses.create(params));
    await weighWith((params) => client.responses.stream(params).finalResponse());
    await weighInChat(false);
    await weighInChat(true);
    await client.models.list();
    await client.responses.compact(call);
    await client.responses.inputTokens.count(call);
    await client.beta.responses.create(call);
    await client.embeddings.create(call);
    await new OpenAI({ dataResidency: "eu" }).responses.create({ ...call, input: "Bonjour" });
  },
  async reaching() {
    const search = { ...call, tools: [{ type: "web_search" }] };
    await attempt(client.responses.stream(search).finalResponse());
    await attempt(client.responses.create({ ...search, input: inMessage({ type: "input_image", image_url: link }) }));
    await attempt(client.responses.create({ ...call, previous_response_id: "resp_1" }));
    await attempt(client.responses.retrieve("resp_1"));
    await attempt(client.chat.completions.create({ ...chat, model: "gpt-4o-search-preview" }));
    await attempt(new OpenAI({ project: "proj_ours" }).responses.create(call));
    await attempt(new OpenAI({ project: "proj_theirs" }).responses.create(call));
    await attempt(new OpenAI({ apiKey: "sk-another" }).responses.create(call));
  },
};

await calls[process.argv[2]]();
