import { HEARTBEAT_MS, KIB } from "../../../protocol/limits.ts";
import type { ProcessLogEvent } from "../../../protocol/processes.ts";
import type { OutputLog } from "./output-log.ts";

const BATCH_BYTES = 64 * KIB;

const sse = (id: number, event: ProcessLogEvent): string =>
  `id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

/** A process's output from `since` as SSE, until it has ended. A slow reader is told what it missed. */
export function logFeed(log: OutputLog, since: number, encoding: "utf8" | "base64"): Response {
  let cursor = since;
  let wake = (): void => {};
  let cancelled = false;
  const unsubscribe = log.onChange(() => wake());

  function nextEvents(): string {
    let text = "";
    const missed = log.startOffset - cursor;
    if (missed > 0) {
      cursor = log.startOffset;
      text += sse(cursor, { type: "gap", data: `${missed} bytes of output are no longer kept.`, bytes: missed });
    }
    for (const { channel, offset, bytes } of log.read(cursor, BATCH_BYTES)) {
      cursor = offset + bytes.length;
      text += sse(cursor, { type: channel, data: bytes.toString(encoding) });
    }
    return text;
  }

  const change = (): Promise<void> =>
    new Promise((resolve) => {
      const heartbeat = setTimeout(resolve, HEARTBEAT_MS);
      wake = () => {
        clearTimeout(heartbeat);
        resolve();
      };
    });

  const body = new ReadableStream<Uint8Array>(
    {
      // A comment, so that every hop sends the head on before there is any output.
      start: (controller) => controller.enqueue(Buffer.from(":\n\n")),
      async pull(controller) {
        if (cursor >= log.endOffset && !log.ended) await change();
        if (cancelled) return;
        const text = nextEvents();
        if (text || !log.ended) return controller.enqueue(Buffer.from(text || ":\n\n"));
        unsubscribe();
        controller.close();
      },
      cancel() {
        cancelled = true;
        unsubscribe();
        wake();
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}
