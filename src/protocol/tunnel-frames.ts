import * as z from "zod";
import { BatonError } from "./errors.ts";
import { KIB } from "./limits.ts";
import { parseJson } from "./parse.ts";

// The tunnel is the binary messages of a sandbox link, one frame each:
//   kind (1 byte), end (1), epoch (4), stream (4), number (4), text (UTF-8), bytes
// `number` is the credit of a `credit` frame, and otherwise the length of `text`.

export type Frame = { epoch: number; stream: number } & (
  | { kind: "head"; text: string; bytes: Uint8Array; end: boolean }
  | { kind: "data"; bytes: Uint8Array; end: boolean }
  | { kind: "credit"; credit: number }
  | { kind: "reset" }
);

const KINDS = ["head", "data", "credit", "reset"] as const;
const PREFIX_BYTES = 14;
const HEAD_MAX_BYTES = 128 * KIB;
/** Two fit in a full window. Each message leaves the gateway a few KiB of garbage, so fewer are better. */
export const CHUNK_MAX_BYTES = 500 * KIB;
export const NO_BYTES: Uint8Array = new Uint8Array(0);

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export const malformed = (fault: string): BatonError => new BatonError("VALIDATION_ERROR", `Tunnel frame: ${fault}.`);

export function encodeFrame(frame: Frame): Uint8Array {
  const text = frame.kind === "head" ? encoder.encode(frame.text) : NO_BYTES;
  if (text.length > HEAD_MAX_BYTES) {
    throw new BatonError("PAYLOAD_TOO_LARGE", `The path, query and headers exceed ${HEAD_MAX_BYTES} bytes.`);
  }
  const bytes = "bytes" in frame ? frame.bytes : NO_BYTES;
  const message = new Uint8Array(PREFIX_BYTES + text.length + bytes.length);
  const view = new DataView(message.buffer);
  view.setUint8(0, KINDS.indexOf(frame.kind));
  view.setUint8(1, "end" in frame && frame.end ? 1 : 0);
  view.setUint32(2, frame.epoch);
  view.setUint32(6, frame.stream);
  view.setUint32(10, frame.kind === "credit" ? frame.credit : text.length);
  message.set(text, PREFIX_BYTES);
  message.set(bytes, PREFIX_BYTES + text.length);
  return message;
}

export function decodeFrame(message: Uint8Array): Frame {
  if (message.length < PREFIX_BYTES) throw malformed("is cut short");
  const view = new DataView(message.buffer, message.byteOffset, PREFIX_BYTES);
  const kind = KINDS[view.getUint8(0)];
  const end = view.getUint8(1) === 1;
  const epoch = view.getUint32(2);
  const stream = view.getUint32(6);
  const number = view.getUint32(10);
  if (kind === undefined) throw malformed("is of an unknown kind");
  if (kind === "credit") return { kind, epoch, stream, credit: number };
  if (kind === "reset") return { kind, epoch, stream };

  const bytesAt = PREFIX_BYTES + number;
  if (number > (kind === "head" ? HEAD_MAX_BYTES : 0) || bytesAt > message.length) throw malformed("has a bad head");
  const bytes = message.subarray(bytesAt);
  if (bytes.length > CHUNK_MAX_BYTES) throw malformed(`carries more than ${CHUNK_MAX_BYTES} bytes`);
  if (kind === "data") return { kind, epoch, stream, bytes, end };
  return { kind, epoch, stream, text: decoder.decode(message.subarray(PREFIX_BYTES, bytesAt)), bytes, end };
}

const HeaderList = z
  .array(z.tuple([z.string().regex(/^[a-z0-9-]+$/), z.string().regex(/^[\t -~\x80-\xff]*$/)]))
  .max(64);
export type HeaderList = z.infer<typeof HeaderList>;

export const RequestHead = z.object({ method: z.string(), target: z.string().startsWith("/"), headers: HeaderList });
export type RequestHead = z.infer<typeof RequestHead>;

export const ResponseHead = z.object({ status: z.int().min(200).max(599), headers: HeaderList });
export type ResponseHead = z.infer<typeof ResponseHead>;

export const parseRequestHead = (text: string): RequestHead => parseJson(RequestHead, text, "request head");
export const parseResponseHead = (text: string): ResponseHead => parseJson(ResponseHead, text, "response head");

export function declaredBytes(headers: HeaderList): number | undefined {
  const value = headers.find(([name]) => name === "content-length")?.[1];
  return value !== undefined && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}
