// A real OpenID Connect provider on loopback: node identity_provider.mjs PORT CALLBACK SECRET PEOPLE_FILE
// Its own development pages load a font from the web, so it gets one that only asks who you are.
import { readFileSync } from "node:fs";
import { argv, stdout } from "node:process";
import { text } from "node:stream/consumers";
import { URLSearchParams } from "node:url";
import Provider from "oidc-provider";

const [port, callback, secret, peopleFile] = argv.slice(2);
const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "guru", client_secret: secret, redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(peopleFile))[sub] }) }),
  renderError: (context, { error }) => { context.body = `The provider says: ${error}`; },
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  if (context.method === "GET") {
    context.body = '<!doctype html><title>Provider</title><link rel="icon" href="data:,"><form method="post"><input name="user" aria-label="User"><button>Go</button></form>';
    return;
  }
  const accountId = new URLSearchParams(await text(context.req)).get("user");
  const grant = new provider.Grant({ accountId, clientId: "guru" });
  grant.addOIDCScope("openid email profile groups");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  context.status = 303;
  context.redirect(await provider.interactionResult(context.req, context.res, result));
});
provider.listen(port, "127.0.0.1", () => stdout.write("ready\n"));
