// The backend of a page with a terminal in it. The API key stays here; the page gets five-minute tokens for one terminal.
//
//   npx esbuild app.tsx --bundle --format=esm --jsx=automatic --outdir=public
//   BATON_GATEWAY=… BATON_API_KEY=… BATON_SANDBOX=… node server.ts
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { Baton } from "baton-client";

const { BATON_GATEWAY: url = "", BATON_API_KEY: apiKey, BATON_SANDBOX: sandboxId = "", PORT = "3000" } = process.env;
const sandbox = new Baton({ url, apiKey }).sandbox(sandboxId);

const PAGE = `<!doctype html><meta charset="utf-8"><title>Your shell</title><link rel="stylesheet" href="/app.css">
<h1>Your shell</h1><div id="root"></div><script type="module" src="/app.js"></script>`;

/** Put your own sign-in here: whoever passes gets a shell. This one lets in anyone on this machine. */
function userOf({ headers: { host = "" } }: IncomingMessage): string | undefined {
  return /^(127\.0\.0\.1|localhost):\d+$/.test(host) ? "demo" : undefined;
}

async function answer(request: IncomingMessage): Promise<[status: number, type: string, body: string | Buffer]> {
  const user = userOf(request);
  if (!user) return [401, "text/plain", "Sign in first."];
  if (request.method === "POST" && request.url === "/api/terminal") {
    // The server names the session, so that nobody can ask for someone else's.
    const sessionId = `shell-${user}`;
    const { token } = await sandbox.mintToken({ sessionId, access: "terminal", subject: user });
    return [200, "application/json", JSON.stringify({ url, sandboxId, sessionId, token })];
  }
  if (request.url === "/app.js") return [200, "text/javascript", await readFile("public/app.js")];
  if (request.url === "/app.css") return [200, "text/css", await readFile("public/app.css")];
  return [200, "text/html", PAGE];
}

const server = createServer((request, response) => {
  answer(request).then(
    ([status, type, body]) => response.writeHead(status, { "content-type": type }).end(body),
    (error: Error) => {
      console.error(error.message);
      response.writeHead(502).end();
    },
  );
}).listen(Number(PORT), "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`));
