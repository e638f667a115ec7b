import { expect, it, onTestFinished, vi } from "vitest";
import { Baton } from "../../../src/client/index.ts";
import { MINUTE_MS } from "../../../src/protocol/limits.ts";

it("follows a process again from where its feed fell silent", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const event = (id: number, text: string): Uint8Array =>
    Buffer.from(`id: ${id}\ndata: ${JSON.stringify({ type: "stdout", data: btoa(text) })}\n\n`);
  const fetch = async (url: unknown): Promise<Response> => {
    const since = new URL(String(url)).searchParams.get("since");
    if (since === null) return Response.json({ data: { running: true } });
    const start = (controller: ReadableStreamDefaultController): void => {
      controller.enqueue(since === "0" ? event(1, "a") : event(2, `after ${since}`));
      if (since !== "0") controller.close();
    };
    return new Response(new ReadableStream({ start }));
  };
  const child = new Baton({ url: "http://gateway.test", apiKey: "key", fetch }).sandbox("box").processes.get(7);
  const texts: string[] = [];
  const following = (async (): Promise<void> => {
    for await (const output of child.output()) if ("bytes" in output) texts.push(Buffer.from(output.bytes).toString());
  })();
  await vi.waitFor(async () => {
    await vi.advanceTimersByTimeAsync(MINUTE_MS);
    expect(texts).toEqual(["a", "after 1"]);
  }, 30_000);
  await following;
});
