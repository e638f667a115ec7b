import type * as z from "zod";
import { BatonError } from "../../protocol/errors.ts";
import { JSON_BODY_MAX_BYTES } from "../../protocol/limits.ts";
import { parse, parseJson } from "../../protocol/parse.ts";

/** The chunks of a request's body, refused as soon as it is known to exceed `maxBytes`. */
export async function* limitedBody(request: Request, maxBytes: number): AsyncGenerator<Uint8Array> {
  const tooLarge = (): BatonError => new BatonError("PAYLOAD_TOO_LARGE", `body: exceeds ${maxBytes} bytes.`);
  if (Number(request.headers.get("content-length")) > maxBytes) throw tooLarge();
  let totalBytes = 0;
  for await (const chunk of request.body ?? []) {
    totalBytes += chunk.length;
    if (totalBytes > maxBytes) throw tooLarge();
    yield chunk;
  }
}

export async function readBody<Schema extends z.ZodType>(
  request: Request,
  schema: Schema,
  maxBytes: number = JSON_BODY_MAX_BYTES,
): Promise<z.output<Schema>> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of limitedBody(request, maxBytes)) chunks.push(chunk);
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new BatonError("VALIDATION_ERROR", "body: is not UTF-8.");
  }
  return parseJson(schema, text || "{}", "body");
}

export const readQuery = <Schema extends z.ZodType>(request: Request, schema: Schema): z.output<Schema> =>
  parse(schema, Object.fromEntries(new URL(request.url).searchParams), "query");

export const wrapped = (data: unknown, status = 200): Response => Response.json({ success: true, data }, { status });
