import type * as z from "zod";
import { BatonError } from "../protocol/errors.ts";
import { JSON_BODY_MAX_BYTES } from "../protocol/limits.ts";
import { parseJson } from "../protocol/parse.ts";

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

const tooLarge = (): BatonError =>
  new BatonError("PAYLOAD_TOO_LARGE", `body: is over the limit of ${JSON_BODY_MAX_BYTES} bytes for JSON.`);

async function readBytes(request: Request | Response): Promise<ArrayBuffer> {
  const declared = request.headers.get("content-length");
  if (Number(declared) > JSON_BODY_MAX_BYTES) throw tooLarge();
  if (declared !== null || !request.body) return request.arrayBuffer();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body as ReadableStream<Uint8Array>) {
    bytes += chunk.length;
    if (bytes > JSON_BODY_MAX_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return new Blob(chunks).arrayBuffer();
}

export async function readJson<Body>(request: Request | Response, schema: z.ZodType<Body>): Promise<Body> {
  let text: string;
  try {
    text = UTF8.decode(await readBytes(request));
  } catch (error) {
    throw error instanceof BatonError ? error : new BatonError("VALIDATION_ERROR", "body: is cut short, or not UTF-8.");
  }
  return parseJson(schema, text || "{}", "body");
}
