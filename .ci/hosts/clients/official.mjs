// Makes each request on stdin with an official TypeScript client, and prints what the client made of it.
//
// usage: official.mjs PACKAGE legacy|modern COMMAND...

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [name, era, command, ...args] = process.argv.slice(2);
const require = createRequire(`${process.env.NODE_MODULES}/`);
const paths = { sdk: ["sdk/client/index.js", "sdk/client/stdio.js"], client: ["client", "client/stdio"] };
const [{ Client }, { StdioClientTransport }] = paths[name].map((path) => require(`@modelcontextprotocol/${path}`));

const options = era === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "test", version: "1" }, options);
await client.connect(new StdioClientTransport({ command, args }));

// A message that the client can't parse shows only as a timeout.
const patience = { timeout: 1000 * Number(process.env.SECONDS_TO_ANSWER) };
const methods = {
  "tools/list": () => client.listTools(undefined, patience),
  "resources/list": () => client.listResources(undefined, patience),
  "resources/templates/list": () => client.listResourceTemplates(undefined, patience),
  "prompts/list": () => client.listPrompts(undefined, patience),
  "tools/call": (params) => (name === "sdk" ? client.callTool(params, undefined, patience) : client.callTool(params, patience)),
  "resources/read": (params) => client.readResource(params, patience),
  "prompts/get": (params) => client.getPrompt(params, patience),
};
for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await methods[method](params) }));
  } catch (error) {
    console.log(JSON.stringify({ refused: String(error) }));
  }
}
await client.close();
