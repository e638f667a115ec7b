export type TextSource = { next(): Promise<{ text: string; last: boolean }>; close(): void };

/** An SSE answer that asks its source for more only as fast as the client reads. */
export function eventStream(source: TextSource, signal: AbortSignal, headers?: Record<string, string>): Response {
  const encoder = new TextEncoder();
  signal.addEventListener("abort", () => source.close());
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { text, last } = await source.next();
      controller.enqueue(encoder.encode(text));
      if (last) controller.close();
    },
    cancel: () => source.close(),
  });
  return new Response(stream, {
    headers: { "content-type": "text/event-stream", "cache-control": "no-store, no-transform", ...headers },
  });
}
