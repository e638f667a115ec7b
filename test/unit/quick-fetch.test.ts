import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, it } from "vitest";
import { quickFetch } from "../../src/cli/quick-fetch.ts";

const server = createServer();
beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(() => server.close().closeAllConnections());

type Exchange = { answer: Promise<Response>; request: IncomingMessage; response: ServerResponse };

async function call(init?: RequestInit): Promise<Exchange> {
  const answer = quickFetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`, init);
  answer.catch(() => {});
  const [request, response] = await once(server, "request");
  return { answer, request, response };
}

it.each([
  ["text", "grüß"],
  ["bytes", new TextEncoder().encode("grüß")],
  ["a stream", new Blob(["gr", "üß"]).stream()],
])("sends %s, and gives the answer's status, headers and body", async (_, body) => {
  const { answer, request, response } = await call({ method: "DELETE", headers: { "x-asked": "1" }, body });
  expect([request.method, request.headers["x-asked"], await text(request)]).toEqual(["DELETE", "1", "grüß"]);
  response.writeHead(409, { "retry-after": "2" }).end("日本");
  const { status, headers } = await answer;
  expect([status, headers.get("retry-after"), await (await answer).text()]).toEqual([409, "2", "日本"]);
});

it("gives an answer that has no body", async () => {
  const { answer, response } = await call();
  response.writeHead(204).end();
  expect(await answer).toMatchObject({ status: 204, body: null });
});

it("fails a body that is cut short", async () => {
  const { answer, response } = await call();
  response.write("half");
  const reading = (await answer).text();
  response.destroy();
  await expect(reading).rejects.toThrow("aborted");
});

it("never ends an upload whose source has failed", async () => {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  void writer.write(new Uint8Array(10));
  const { answer, request } = await call({ method: "PUT", body: readable });
  const received = text(request);
  await writer.abort(new Error("The disk failed."));
  await Promise.all([expect(answer).rejects.toThrow("The disk failed."), expect(received).rejects.toThrow("aborted")]);
});

it.each(["cancel", "abort"])("hangs up on a silent stream at a %s", async (how) => {
  const stop = new AbortController();
  const { answer, response } = await call({ signal: stop.signal });
  response.flushHeaders();
  const reader = (await answer).body?.getReader();
  const outcome = reader?.read().then(
    () => "ended",
    () => "failed",
  );
  if (how === "abort") stop.abort();
  else void reader?.cancel();
  await once(response, "close");
  expect(await outcome).toBe(how === "abort" ? "failed" : "ended");
});
