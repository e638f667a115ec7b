import type * as z from "zod";
import { BatonError } from "../protocol/errors.ts";
import { JSON_BODY_MAX_BYTES } from "../protocol/limits.ts";
import { parseJson } from "../protocol/parse.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

const tooLarge = (maxBytes: number): BatonError =>
  new BatonError("PAYLOAD_TOO_LARGE", `body: is over the limit of ${maxBytes} bytes for JSON.`);

async function readBytes(request: Request | Response, maxBytes: number): Promise<ArrayBuffer> {
  const declared = request.headers.get("content-length");
  if (Number(declared) > maxBytes) throw tooLarge(maxBytes);
  // The runtime holds a request to its declared length. A sidecar's answer may declare anything.
  if ((declared !== null && request instanceof Request) || !request.body) return request.arrayBuffer();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body as ReadableStream<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw tooLarge(maxBytes);
    chunks.push(chunk);
  }
  return new Blob(chunks).arrayBuffer();
}

export async function readJson<Body>(
  request: Request | Response,
  schema: z.ZodType<Body>,
  maxBytes = JSON_BODY_MAX_BYTES,
): Promise<Body> {
  let text: string;
  try {
    text = UTF8.decode(await readBytes(request, maxBytes));
  } catch (error) {
    throw error instanceof BatonError ? error : new BatonError("VALIDATION_ERROR", "body: is cut short, or not UTF-8.");
  }
  return parseJson(schema, text || "{}", "body");
}
