// oidc-provider on loopback, and an MCP server that takes its tokens. It prints the server's origin,
// and ends when its stdin closes. A test reads and changes the issuer's state under /test/ there.
// With the argument `dpop`, the server takes only bound tokens, and both want nonces in their proofs.
const { createHash, generateKeyPairSync, randomBytes, randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { pathToFileURL } = require("node:url");

/** @typedef {import("node:http").IncomingMessage} Request */
/** @typedef {import("node:http").ServerResponse} Response */
/** @typedef {import("oidc-provider").Provider} Provider */

const HOUR = 3600;
const WANTS_DPOP = process.argv.includes("dpop");

/** `import` alone ignores NODE_PATH. @param {string} name */
const load = (name) => import(pathToFileURL(require.resolve(name)));

/** @returns {Promise<[import("node:http").Server, string]>} a listener and its origin */
async function listen() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  return [listener, `http://127.0.0.1:${listener.address().port}`];
}

/**
 * Each provider signs with a new key.
 * @param {string} issuer @param {string} resource @param {"opaque" | "jwt"} accessTokenFormat
 * @param {Record<string, string[]>} groups those of each person, for their access tokens
 * @returns {Promise<Provider>}
 */
async function createProvider(issuer, resource, accessTokenFormat = "opaque", groups = {}) {
  const { Provider, errors } = await load("oidc-provider");
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
  const getResourceServerInfo = (_context, asked) => {
    if (asked !== resource) throw new errors.InvalidTarget();
    return { scope: "notes withheld", audience: resource, accessTokenFormat };
  };
  return new Provider(issuer, {
    jwks: { keys: [key.export({ format: "jwk" })] },
    extraTokenClaims: (_context, token) => ({ groups: groups[token.accountId] }),
    cookies: { keys: ["only for tests"] },
    scopes: ["openid", "offline_access", "notes", "withheld"],
    ttl: { AccessToken: HOUR, Grant: HOUR, Interaction: HOUR, RefreshToken: HOUR, Session: HOUR },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    renderError: (context, error) => (context.body = error),
    features: {
      devInteractions: { enabled: false },
      dPoP: { nonceSecret: randomBytes(32), requireNonce: () => WANTS_DPOP },
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: (_context, client, token) => client.clientId === token.clientId },
      resourceIndicators: { enabled: true, getResourceServerInfo },
    },
  });
}

/**
 * The person signs in, and allows every scope but `withheld`.
 * @param {Provider} provider @param {Request} request @param {Response} response
 * @param {string} accountId
 */
async function consent(provider, request, response, accountId = "ada") {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("offline_access notes");
  grant.rejectOIDCScope("withheld");
  grant.addResourceScope(params.resource, "notes");
  grant.rejectResourceScope(params.resource, "withheld");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

/** @param {Provider} provider @returns {Record<string, () => unknown>} what each path under /test/ does */
function controls(provider) {
  const [events, clients, access, refresh] = [[], [], [], []];
  provider.on("registration_create.success", (_context, client) => {
    events.push("registered");
    clients.push(client.clientId);
  });
  provider.on("grant.success", ({ oidc: { params } }) => events.push(`${params.grant_type} ${params.scope ?? ""}`.trim()));
  provider.on("grant.error", (_context, error) => events.push(error.error));
  provider.on("grant.revoked", () => events.push("revoked"));
  provider.on("access_token.saved", (token) => access.push(token));
  provider.on("refresh_token.saved", (token) => refresh.push(token));
  const countLive = async (model, tokens) => {
    const found = await Promise.all(tokens.map((token) => model.find(token.jti)));
    return found.filter((token) => token?.isValid).length;
  };
  return {
    events: () => events.splice(0),
    expire: () => Promise.all(access.map((token) => token.destroy())),
    prune: () => Promise.all(clients.map((id) => provider.Client.adapter.destroy(id))),
    live: async () => ({
      access: await countLive(provider.AccessToken, access),
      refresh: await countLive(provider.RefreshToken, refresh),
    }),
  };
}

/** @param {string} scope @returns {Record<string, object>} the result of each MCP method */
function results(scope) {
  return {
    "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "scope", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: scope }] },
  };
}

/** The proofs that the server has had, and the nonce that it wants in them. */
const proofs = { ids: new Set(), nonce: randomUUID() };

/**
 * @param {Request} request @param {string} resource @param {{jti: string, jkt?: string}} token
 * @returns {Promise<string | undefined>} the error, if the request's proof won't do
 */
async function checkProof(request, resource, token) {
  const { EmbeddedJWK, calculateJwkThumbprint, jwtVerify } = await load("jose");
  const options = { typ: "dpop+jwt", maxTokenAge: 60, clockTolerance: 5, requiredClaims: ["jti"] };
  const proof = await jwtVerify(request.headers.dpop, EmbeddedJWK, options).catch(() => undefined);
  if (!proof) return "invalid_dpop_proof";
  const { htm, htu, ath, jti, nonce } = proof.payload;
  const fits =
    htm === request.method &&
    htu === resource &&
    ath === createHash("sha256").update(token.jti).digest("base64url") &&
    token.jkt === (await calculateJwkThumbprint(proof.protectedHeader.jwk)) &&
    !proofs.ids.has(jti);
  proofs.ids.add(jti);
  if (!fits) return "invalid_dpop_proof";
  return nonce === proofs.nonce ? undefined : "use_dpop_nonce";
}

/**
 * The MCP server at the origin `server`.
 * @param {string} server @param {Provider} provider @param {Record<string, () => unknown>} control
 * @returns {(request: Request, response: Response) => Promise<unknown>}
 */
function serve(server, provider, control) {
  const [resource, scheme] = [`${server}/mcp`, WANTS_DPOP ? "DPoP" : "Bearer"];
  return async (request, response) => {
    const send = (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    const refuse = (params) => response.writeHead(401, { "www-authenticate": `${scheme} ${params}` }).end();
    if (request.url.startsWith("/test/")) return send(await control[request.url.slice("/test/".length)]());
    if (request.url === "/metadata") {
      return send({ resource, authorization_servers: [provider.issuer], scopes_supported: ["notes"] });
    }
    const token = await provider.AccessToken.find(request.headers.authorization?.replace(`${scheme} `, ""));
    if (token?.aud !== resource) return refuse(`resource_metadata="${server}/metadata"`);
    if (WANTS_DPOP) {
      const error = await checkProof(request, resource, token);
      response.setHeader("dpop-nonce", proofs.nonce);
      if (error) return refuse(`error="${error}"`);
    }
    const { id, method } = await json(request);
    return send({ jsonrpc: "2.0", id, result: results(token.scope)[method] });
  };
}

async function main() {
  const [[issuerListener, issuer], [serverListener, server]] = [await listen(), await listen()];
  const provider = await createProvider(issuer, `${server}/mcp`);
  const callback = provider.callback();
  issuerListener.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? consent(provider, request, response) : callback(request, response),
  );
  serverListener.on("request", serve(server, provider, controls(provider)));
  process.stdin.on("end", () => process.exit()).resume();
  console.log(server);
}

if (require.main === module) main();
module.exports = { consent, controls, createProvider, listen, load, serve };
