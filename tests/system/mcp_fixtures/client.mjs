// node client.mjs v1|v2|modern STEPS COMMAND...: takes each step, a method of the official client
// and its argument, against the server that COMMAND starts. Prints the outcomes as JSON.
const [edition, steps, command, ...args] = process.argv.slice(2);
const v1 = edition === "v1";
const { Client } = await import(
  v1 ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client"
);
const { StdioClientTransport } = await import(
  v1 ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio"
);
const schemas = v1 && (await import("@modelcontextprotocol/sdk/types.js"));

const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { sampling: {}, elicitation: {} },
    ...(edition === "modern" && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
  },
);
client.setRequestHandler(v1 ? schemas.CreateMessageRequestSchema : "sampling/createMessage", () => ({
  model: "none",
  role: "assistant",
  content: { type: "text", text: "sampled" },
}));
client.setRequestHandler(v1 ? schemas.ElicitRequestSchema : "elicitation/create", () => ({
  action: "accept",
  content: { name: "elicited" },
}));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

async function runTask(params) {
  const stream = client.experimental.tasks.callToolStream(params, undefined, { task: {} });
  for await (const { type, result, error } of stream) {
    if (type === "error") throw error;
    if (type === "result") return result.content;
  }
}

const outcomes = [];
for (const [method, params] of JSON.parse(steps)) {
  try {
    outcomes.push(await (method === "runTask" ? runTask(params) : client[method](params)));
  } catch (error) {
    outcomes.push({ thrown: error.message });
  }
}
await client.close();
console.log(JSON.stringify(outcomes));
