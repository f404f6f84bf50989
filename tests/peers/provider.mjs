// An OpenID provider on loopback. Standard input has its settings, and standard output gets its address.
import { createServer } from "node:http";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { modules, port, keys, groups } = JSON.parse(readFileSync(0, "utf8"));
const { default: Provider } = await import(pathToFileURL(`${modules}/oidc-provider/lib/index.js`));
const server = createServer();
await new Promise((listening) => server.listen(port, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  jwks: { keys },
  // A native client may return to any port of this machine.
  clients: [
    { client_id: "console", client_secret: "hush", application_type: "native", redirect_uris: ["http://127.0.0.1/sign-in/callback"] },
    {
      client_id: "terminal",
      token_endpoint_auth_method: "none",
      grant_types: ["urn:ietf:params:oauth:grant-type:device_code", "refresh_token"],
      response_types: [],
      redirect_uris: [],
    },
  ],
  features: { deviceFlow: { enabled: true } },
  pkce: { required: () => true },
  claims: { profile: ["preferred_username", "groups"], email: ["email"] },
  conformIdTokenClaims: false,
  // Short enough to be renewed at each use.
  ttl: { IdToken: 50 },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, preferred_username: id, groups: groups[id] ?? [] }) }),
});
server.on("request", provider.callback());
console.log(`ready ${issuer}`);
