// oidc-provider as the issuer of the gateway whose URL is the argument, and the official TypeScript
// clients as that gateway's callers. Each line on stdin is a command and its arguments as a JSON
// array, and gets one line of `{"answer": …}`. It ends when its stdin closes.
const { createInterface } = require("node:readline");
const modern = require("@modelcontextprotocol/client");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { consent, createProvider, listen } = require("./oidc_provider.cjs");

const GROUPS = { ada: ["engineers"], bob: ["support", "others"], eve: [] };
const INFO = { name: "test", version: "1" };
const REDIRECT = "http://127.0.0.1/callback";

/**
 * Follows the issuer's redirects as `person`'s browser does, until one has the answer.
 * @param {string} person @param {string | URL} start @returns {Promise<URL>}
 */
async function visit(person, start) {
  const cookies = new Map();
  let url = new URL(start);
  while (url.pathname !== "/callback") {
    const headers = { person, cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { redirect: "manual", headers });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    if (!response.headers.has("location")) throw new Error(await response.text());
    url = new URL(response.headers.get("location"), url);
  }
  return url;
}

/** @param {Record<string, any>} saved @returns {object} an OAuth client that knows no issuer and no scope */
function oauthClient(saved) {
  return {
    redirectUrl: REDIRECT,
    clientMetadata: { redirect_uris: [REDIRECT], token_endpoint_auth_method: "none" },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
    redirectToAuthorization: (url) => void (saved.signIn = url),
  };
}

/**
 * Signs in with one generation of the SDK, lists the tools, and calls `demo_add`.
 * @param {URL} gateway @param {string} person @param {1 | 2} generation @returns {Promise<object>}
 */
async function use(gateway, person, generation) {
  const saved = {};
  let status;
  const watching = async (url, options) => {
    const response = await fetch(url, options);
    if (String(url) === gateway.href) status = response.status;
    return response;
  };
  const options = { authProvider: oauthClient(saved), fetch: watching };
  const create = () =>
    generation === 1
      ? [new Client(INFO), new StreamableHTTPClientTransport(gateway, options)]
      : [new modern.Client(INFO, { versionNegotiation: { mode: "auto" } }), new modern.StreamableHTTPClientTransport(gateway, options)];

  const [stranger, refused] = create();
  await stranger.connect(refused).catch((error) => {
    if (!saved.signIn) throw error;
  });
  const { searchParams } = await visit(person, saved.signIn);
  await refused.finishAuth(generation === 1 ? searchParams.get("code") : searchParams);

  const token = saved.tokens.access_token;
  const [client, transport] = create();
  try {
    await client.connect(transport);
  } catch {
    return { token, status };
  }
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const sum = await client.callTool({ name: "demo_add", arguments: { a: 1, b: 2 } }).then(
    (result) => result.content[0].text,
    (error) => error.message,
  );
  const version = transport.protocolVersion;
  await client.close();
  return { token, tools, sum, version };
}

/** @param {URL} gateway */
async function main(gateway) {
  const [listener, issuer] = await listen();
  const withNewKey = () => createProvider(issuer, gateway.href, "jwt", GROUPS);
  let provider = await withNewKey();
  listener.on("request", (request, response) => {
    const url = new URL(request.url, issuer);
    if (url.pathname.startsWith("/interaction/")) return consent(provider, request, response, request.headers.person);
    // oidc-provider refuses a sign-in that is granted no scope, so this is the issuer's default one.
    if (url.pathname === "/auth") url.searchParams.set("scope", `notes ${url.searchParams.get("scope") ?? ""}`.trim());
    request.url = url.pathname + url.search;
    return provider.callback()(request, response);
  });
  const commands = {
    issuer: () => issuer,
    rotate: async () => void (provider = await withNewKey()),
    use: (person, generation) => use(gateway, person, generation),
    visit,
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...given] = JSON.parse(line);
    console.log(JSON.stringify({ answer: await commands[name](...given) }));
  }
  process.exit();
}

main(new URL(process.argv[2]));
