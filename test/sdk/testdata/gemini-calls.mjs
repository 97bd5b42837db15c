// Makes the calls that its arguments name with Google's SDK, and prints what came of each.
import { GoogleGenAI, createPartFromUri } from "@google/genai";

// A refusal that the SDK retried would be in the log more than once.
const ai = new GoogleGenAI({ httpOptions: { retryOptions: { attempts: 2, initialDelay: 0.01 } } });
const call = { model: "gemini-3.5-flash", contents: "Hello" };
const generate = (config) => ai.models.generateContent({ ...call, config });
const read = (uri) => ai.models.generateContent({ ...call, contents: createPartFromUri(uri, "text/plain") });

const weigh = {
  tool: async () => ({ functionDeclarations: [{ name: "weigh", parameters: { type: "OBJECT" } }] }),
  callTool: async () => [{ functionResponse: { name: "weigh", response: { weight: "60 grams" } } }],
};

const calls = {
  async harmless() {
    await ai.models.list({ config: { pageSize: 5 } });
    await ai.models.get({ model: "gemini-mock" });
    await ai.models.countTokens(call);
    await ai.models.embedContent({ ...call, model: "gemini-embedding-001", config: { outputDimensionality: 1 } });
    await generate({
      systemInstruction: "Be brief.",
      store: false,
      thinkingConfig: { thinkingBudget: 0 },
      safetySettings: [{ category: "HARM_CATEGORY_HARASSMENT", threshold: "OFF" }],
      httpOptions: { apiVersion: "v1beta", timeout: 60_000 },
    });
  },
  // The SDK runs the tool, and sends the model's turn back as it came.
  async streamWithTool() {
    const chat = ai.chats.create({ model: call.model, config: { tools: [weigh] } });
    const texts = [];
    for await (const chunk of await chat.sendMessageStream({ message: "Weigh a plover." })) {
      texts.push(chunk.candidates[0].content.parts[0].text);
    }
    return texts.filter(Boolean).join("|");
  },
  search: () => generate({ tools: [{ googleSearch: {} }] }).then(() => {}),
  urlContext: () => ai.models.generateContentStream({ ...call, config: { tools: [{ googleSearch: {}, urlContext: {} }] } }),
  storedFile: () => read("https://generativelanguage.googleapis.com/v1beta/files/abc").then(() => {}),
  webFile: () => read("https://birds.test/"),
  cache: () => generate({ cachedContent: "abc" }),
  project: () => generate({ httpOptions: { headers: { "x-goog-user-project": "another" } } }),
  agent: () => ai.models.generateContent({ ...call, model: "deep-research-preview-04-2026" }),
  tuned: () => ai.models.generateContent({ ...call, model: "tunedModels/abc" }),
  upload: () => ai.files.upload({ file: new Blob(["notes"], { type: "text/plain" }) }),
  interaction: () => ai.interactions.create({ model: call.model, input: "Hello" }),
};

for (const name of process.argv.slice(2)) {
  try {
    console.log(name + ":", (await calls[name]()) ?? "done");
  } catch (error) {
    console.log(name + ":", error.status, error.message);
  }
}
