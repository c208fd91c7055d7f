// Begins server-everything's task at one gateway and finishes it at another, with the official
// TypeScript SDKs: 2.x, then 1.x. Last, 1.x calls it as a host that knows no tasks would.
// usage: sdk_tasks.cjs direct|search FIRST_URL SECOND_URL
const modern = require("@modelcontextprotocol/client");
const { TasksClientExtension } = require("@modelcontextprotocol/client/ext/tasks");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { CallToolResultSchema, ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const [mode, first, second] = process.argv.slice(2);
const info = { name: "test", version: "1" };
const capabilities = { elicitation: {} };
const answer = { action: "accept", content: { interpretation: "snake" } };
const tool = "simulate-research-query";
const given = { topic: "python", ambiguous: true };
const call =
  mode === "direct"
    ? { name: `s_${tool}`, arguments: given }
    : { name: "call_tool", arguments: { name: `s/${tool}`, arguments: given } };
const title = (result) => result.content[0].text.split("\n")[0];

async function connectModern(url) {
  const tasks = new TasksClientExtension();
  const client = new modern.Client(info, { capabilities, extensions: [tasks], versionNegotiation: { mode: "auto" } });
  await client.connect(new modern.StreamableHTTPClientTransport(new URL(url)));
  return tasks;
}

async function connectLegacy(url) {
  const client = new Client(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => answer);
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  // This is how it learns which tools run as tasks.
  await client.listTools();
  return client;
}

async function withExtension() {
  const { task } = await (await connectModern(first)).callTool(call);
  const tasks = await connectModern(second);
  const onUpdate = async ({ inputRequests = {} }) => {
    for (const key of Object.keys(inputRequests)) await tasks.update(task.taskId, { [key]: answer });
  };
  return title((await tasks.waitFor(task.taskId, { onUpdate })).result);
}

async function withLegacyTasks() {
  const messages = (await connectLegacy(first)).experimental.tasks.callToolStream(call);
  const { task } = (await messages.next()).value;
  const { tasks } = (await connectLegacy(second)).experimental;
  return title(await tasks.getTaskResult(task.taskId, CallToolResultSchema));
}

async function withNoTasks() {
  return title(await (await connectLegacy(first)).callTool(call));
}

async function main() {
  for (const use of [withExtension, withLegacyTasks, withNoTasks]) console.log(await use());
  process.exit(0);
}

main();
