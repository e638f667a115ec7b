import type * as z from "zod";
import { BatonError } from "./errors.ts";
import { JSON_BODY_MAX_BYTES } from "./limits.ts";
import { parseJson } from "./parse.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

function requireWithin(bytes: number, maxBytes: number): void {
  if (bytes > maxBytes) throw new BatonError("PAYLOAD_TOO_LARGE", `body: is over the limit of ${maxBytes} bytes.`);
}

/** The chunks of a body, refused as soon as it is known to exceed `maxBytes`. */
export async function* limitedBody(message: Request | Response, maxBytes: number): AsyncGenerator<Uint8Array> {
  requireWithin(Number(message.headers.get("content-length")), maxBytes);
  let bytes = 0;
  for await (const chunk of (message.body ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.length;
    requireWithin(bytes, maxBytes);
    yield chunk;
  }
}

async function readBytes(message: Request | Response, maxBytes: number): Promise<ArrayBuffer> {
  const declared = message.headers.get("content-length");
  // The gateway's runtime holds a request to its declared length. A sidecar's answer may declare anything.
  if (declared !== null && message instanceof Request) {
    requireWithin(Number(declared), maxBytes);
    return message.arrayBuffer();
  }
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  for await (const chunk of limitedBody(message, maxBytes)) chunks.push(chunk as Uint8Array<ArrayBuffer>);
  return new Blob(chunks).arrayBuffer();
}

export async function readJson<Body>(
  message: Request | Response,
  schema: z.ZodType<Body>,
  maxBytes = JSON_BODY_MAX_BYTES,
): Promise<Body> {
  let text: string;
  try {
    text = UTF8.decode(await readBytes(message, maxBytes));
  } catch (error) {
    throw error instanceof BatonError ? error : new BatonError("VALIDATION_ERROR", "body: is cut short, or not UTF-8.");
  }
  return parseJson(schema, text || "{}", "body");
}
