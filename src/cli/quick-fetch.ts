import type { IncomingMessage } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

// Importing these as modules would run their lazy getters, one of which loads what this file is here to avoid.
const load = createRequire(import.meta.url);

const NO_BODY = new Set([204, 205, 304]);

/** On Node 20 `Readable.toWeb` reads thousands of chunks ahead, and can throw after a cancel. */
function bodyOf(answer: IncomingMessage): ReadableStream<Uint8Array> {
  const chunks = answer[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void answer.destroy(),
  });
}

function responseOf(answer: IncomingMessage): Response {
  const status = answer.statusCode as number;
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (NO_BODY.has(status)) answer.resume();
  return new Response(NO_BODY.has(status) ? null : bodyOf(answer), { status, headers });
}

/** As much of `fetch` as the SDK uses. Node's own first compiles a parser, which takes longer than most commands. */
export const quickFetch: typeof fetch = async (url, { method, headers, body, signal } = {}) => {
  const { request }: typeof import("node:http") = load(String(url).startsWith("https:") ? "node:https" : "node:http");
  const options = { method, headers: headers as Record<string, string>, signal: signal ?? undefined };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(String(url), options, resolve).on("error", reject);
    // Left to itself, Node sends a DELETE's body with nothing to say where it ends.
    if (typeof body === "string") outgoing.setHeader("content-length", Buffer.byteLength(body)).end(body);
    else if (!body) outgoing.end();
    else {
      outgoing.setHeader("transfer-encoding", "chunked");
      const chunks = Readable.from(new Response(body).body ?? []);
      chunks.on("error", (error) => outgoing.destroy(error)).pipe(outgoing);
      outgoing.on("close", () => chunks.destroy());
    }
  });
  return responseOf(answer);
};
