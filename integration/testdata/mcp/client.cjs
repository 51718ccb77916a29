// Calls tools with the official TypeScript client: TRANSPORT TARGET, then a JSON call to a line on stdin.
const { createInterface } = require("node:readline");
const sdk = (name) => require(`@modelcontextprotocol/sdk/${name}.js`);

const [kind, target] = process.argv.slice(2);
const token = process.env.MAGPIE_TOKEN;
const transports = {
  stdio: () => new (sdk("client/stdio").StdioClientTransport)({ command: target, args: ["stdio"], env: process.env }),
  http: () => new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(`${target}/mcp`), { requestInit: { headers: { "X-API-Key": token } } }),
  sse: () => new (sdk("client/sse").SSEClientTransport)(new URL(`${target}/sse?token=${token}`)),
  ws: () => new (sdk("client/websocket").WebSocketClientTransport)(new URL(`${target.replace("http", "ws")}/ws?token=${token}`)),
};

async function main() {
  const client = new (sdk("client/index").Client)({ name: "test", version: "1" }, { capabilities: { sampling: {} } });
  client.setRequestHandler(sdk("types").CreateMessageRequestSchema, () => ({ role: "assistant", model: "none", content: { type: "text", text: "sampled by the client" } }));
  await client.connect(transports[kind]());
  const listed = (await client.listTools()).tools.map((tool) => tool.name);
  await Promise.all([client.listPrompts(), client.listResources(), client.listResourceTemplates()]);
  for await (const line of createInterface({ input: process.stdin })) {
    const call = JSON.parse(line);
    if (!listed.includes(call.name)) throw new Error(`${call.name} is not among ${listed}`);
    let progress = 0;
    const result = await client.callTool(call, undefined, { onprogress: () => progress++ });
    console.log(JSON.stringify({ ...result, progress }));
  }
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
