// Searches and calls through the gateway at a URL with the official TypeScript SDKs: 2.x, then 1.x.
// A second URL is for 1.x. TOKEN in the environment is sent as a bearer token.
const modern = require("@modelcontextprotocol/client");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

async function use(client, transport, question) {
  client.setRequestHandler(question, () => ({ action: "accept", content: { name: "TypeScript" } }));
  await client.connect(transport);
  await client.listTools();
  const call = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text;
  const hits = JSON.parse(await call("search_tools", { query: "greet" }));
  console.log(transport.protocolVersion, await call("call_tool", { name: hits[0].name, server: hits[0].server }));
  await client.close();
}

async function main(url, legacyUrl) {
  const headers = process.env.TOKEN ? { authorization: `Bearer ${process.env.TOKEN}` } : {};
  const options = { requestInit: { headers } };
  const [info, capabilities] = [{ name: "test", version: "1" }, { elicitation: {} }];
  const negotiating = new modern.Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
  await use(negotiating, new modern.StreamableHTTPClientTransport(url, options), "elicitation/create");
  await use(new Client(info, { capabilities }), new StreamableHTTPClientTransport(legacyUrl, options), ElicitRequestSchema);
}

main(new URL(process.argv[2]), new URL(process.argv[3] ?? process.argv[2]));
