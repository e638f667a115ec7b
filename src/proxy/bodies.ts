import type { Source } from "../protocol/tunnel-stream.ts";

// What this file uses of workerd, spelled out so that it also type-checks beside the sidecar's end in one test.
declare const IdentityTransformStream: new () => TransformStream<Uint8Array, Uint8Array>;
declare const FixedLengthStream: new (bytes: number) => TransformStream<Uint8Array, Uint8Array>;
type ByteReader = {
  read(into: Uint8Array, options: { min: number }): Promise<{ value?: Uint8Array<ArrayBuffer> }>;
  cancel(): Promise<void>;
};

/** Gives a message's memory back now. Left to the collector, a fast transfer piles up some 64 MB of dead buffers. */
export function free(bytes: Uint8Array): void {
  (bytes.buffer as ArrayBuffer).transfer(0);
}

/** A caller's body, read into one buffer. workerd's default reader gives a few KiB at a time, and each would be a frame. */
export function sourceOf(body: ReadableStream, declaredBytes: number | undefined, progressed: () => void): Source {
  const reader = body.getReader({ mode: "byob" }) as ByteReader;
  let buffer = new ArrayBuffer(0);
  let dueBytes = declaredBytes ?? 0;
  return {
    async read(wantedBytes) {
      if (buffer.byteLength < wantedBytes) buffer = new ArrayBuffer(wantedBytes);
      // A body of unknown length may be one side of a conversation, so it goes on as it comes.
      const min = Math.max(1, Math.min(wantedBytes, dueBytes));
      const { value } = await reader.read(new Uint8Array(buffer, 0, wantedBytes), { min });
      if (!value?.length) return undefined;
      progressed();
      dueBytes -= value.length;
      buffer = value.buffer;
      return value;
    },
    cancel: () => void reader.cancel().catch(() => {}),
  };
}

/**
 * A sidecar's body, for its caller. The runtime's own stream tells when a chunk has been taken and can be freed. With a
 * declared length it also sends `Content-Length`, and fails a body that turns out longer or shorter.
 */
export function relayed(
  body: ReadableStream<Uint8Array>,
  declaredBytes: number | undefined,
): ReadableStream<Uint8Array> {
  const { readable, writable } =
    declaredBytes === undefined ? new IdentityTransformStream() : new FixedLengthStream(declaredBytes);
  const writer = writable.getWriter();
  const reader = body.getReader();
  const fail = (error: unknown): Promise<unknown> => Promise.allSettled([writer.abort(error), reader.cancel(error)]);
  const copy = async (): Promise<void> => {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      await writer.write(next.value);
      free(next.value);
    }
    await writer.close();
  };
  Promise.all([copy(), reader.closed, writer.closed]).catch(fail);
  return readable;
}
