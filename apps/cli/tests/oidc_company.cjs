// Two instances of oidc-provider on loopback: a company's identity provider, and the issuer of an MCP
// server. It prints the server's origin and the provider's, and ends when its stdin closes.
// oidc-provider has neither grant of enterprise-managed authorization, so they are added here.
const { randomUUID } = require("node:crypto");
const { controls, listen, load, serve } = require("./oidc_provider.cjs");

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ID_JAG = "urn:ietf:params:oauth:token-type:id-jag";
const JAG_HEADER = { alg: "RS256", typ: "oauth-id-jag+jwt" };
const HOUR = 3600;

/**
 * A provider with one client, and the key that it signs with.
 * @param {string} issuer @param {object} client
 * @returns {Promise<[import("oidc-provider").Provider, CryptoKey]>}
 */
async function create(issuer, client) {
  const [{ Provider }, { exportJWK, generateKeyPair }] = [await load("oidc-provider"), await load("jose")];
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    clients: [client],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["only for tests"] },
    // Such an ID token is due for renewal within a second of being issued.
    ttl: { IdToken: 1, AccessToken: HOUR, Grant: HOUR, Interaction: HOUR, RefreshToken: HOUR, Session: HOUR },
    rotateRefreshToken: true,
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
  });
  return [provider, privateKey];
}

/** @param {string} issuer @returns {Promise<import("oidc-provider").Provider>} */
async function createIdp(issuer) {
  const { SignJWT } = await load("jose");
  const [idp, key] = await create(issuer, {
    client_id: "at-idp",
    client_secret: "idp-secret",
    grant_types: ["authorization_code", "refresh_token", EXCHANGE],
    redirect_uris: ["http://127.0.0.1:61320/callback"],
  });
  const exchange = async (context) => {
    const { subject_token, audience, resource, scope } = context.oidc.params;
    const { payload } = await idp.IdToken.validate(subject_token, context.oidc.client);
    const claims = { iss: issuer, sub: payload.sub, aud: audience, jti: randomUUID(), client_id: "at-issuer", resource, scope };
    const jag = new SignJWT(claims).setProtectedHeader(JAG_HEADER).setIssuedAt().setExpirationTime("5m");
    context.body = { access_token: await jag.sign(key), issued_token_type: ID_JAG, token_type: "N_A" };
  };
  idp.registerGrantType(EXCHANGE, exchange, ["subject_token", "audience", "resource", "scope"]);
  return idp;
}

/** @param {string} issuer @param {string} idp @returns {Promise<import("oidc-provider").Provider>} */
async function createIssuer(issuer, idp) {
  const { createRemoteJWKSet, jwtVerify } = await load("jose");
  const client = { client_id: "at-issuer", client_secret: "secret", grant_types: [JWT_BEARER], response_types: [] };
  const [provider] = await create(issuer, client);
  const keys = createRemoteJWKSet(new URL(`${idp}/jwks`));
  const redeem = async (context) => {
    const { client, params } = context.oidc;
    const { payload } = await jwtVerify(params.assertion, keys, { issuer: idp, audience: issuer, typ: JAG_HEADER.typ });
    const token = new provider.AccessToken({ client, accountId: payload.sub, scope: payload.scope, aud: payload.resource });
    context.body = { access_token: await token.save(), token_type: "Bearer", expires_in: HOUR };
  };
  provider.registerGrantType(JWT_BEARER, redeem, ["assertion"]);
  return provider;
}

async function main() {
  const [[idpListener, idpUrl], [issuerListener, issuerUrl]] = [await listen(), await listen()];
  const [serverListener, server] = await listen();
  const [idp, issuer] = [await createIdp(idpUrl), await createIssuer(issuerUrl, idpUrl)];
  const callback = idp.callback();
  idpListener.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return callback(request, response);
    const grant = new idp.Grant({ accountId: "ada", clientId: "at-idp" });
    grant.addOIDCScope("openid offline_access");
    await idp.interactionFinished(request, response, { login: { accountId: "ada" }, consent: { grantId: await grant.save() } });
  });
  issuerListener.on("request", issuer.callback());
  serverListener.on("request", serve(server, issuer, { ...controls(idp), expire: controls(issuer).expire }));
  process.stdin.on("end", () => process.exit()).resume();
  console.log(server, idpUrl);
}

main();
