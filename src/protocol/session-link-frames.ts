import * as z from "zod";
import { BatonError } from "./errors.ts";
import { Count, Dimension } from "./fields.ts";
import { CATCH_UP_MAX_BYTES, OUTPUT_FRAME_MAX_BYTES } from "./limits.ts";
import { parse } from "./parse.ts";

// A binary message on a session link is one byte of kind, some 8-byte numbers, then bytes.
const KIND = { input: 0, output: 1, catchUp: 2 } as const;

/** `seq` is 0 when the input is not numbered. */
export type InputFrame = { generation: number; writer: number; seq: number; bytes: Uint8Array };

/** For every live viewer. Each starts where the last ended, and ends on a character boundary. */
export type OutputFrame = { kind: "output"; offset: number; bytes: Uint8Array };

const CatchUpHeader = z.object({ id: Count, offset: Count, repaintBytes: Count, cols: Dimension, rows: Dimension });

/**
 * The answer to `sync`: a repaint of the screen as it was at `offset` (none for a resume), then the output from `offset`
 * to at least where the next output frame starts.
 */
export type CatchUpFrame = z.infer<typeof CatchUpHeader> & { kind: "catch-up"; bytes: Uint8Array };

function pack(kind: number, numbers: readonly number[], bytes: Uint8Array): Uint8Array {
  const start = 1 + 8 * numbers.length;
  const frame = new Uint8Array(start + bytes.length);
  const view = new DataView(frame.buffer);
  frame[0] = kind;
  for (const [index, number] of numbers.entries()) view.setFloat64(1 + 8 * index, number);
  frame.set(bytes, start);
  return frame;
}

function unpack(frame: Uint8Array, count: number, maxBytes: number): { numbers: number[]; bytes: Uint8Array } {
  const start = 1 + 8 * count;
  if (frame.length < start || frame.length - start > maxBytes) throw malformed();
  const view = new DataView(frame.buffer, frame.byteOffset);
  const numbers: number[] = [];
  for (let at = 1; at < start; at += 8) {
    const number = view.getFloat64(at);
    if (!Number.isSafeInteger(number) || number < 0) throw malformed();
    numbers.push(number);
  }
  return { numbers, bytes: frame.subarray(start) };
}

const malformed = (): BatonError =>
  new BatonError("VALIDATION_ERROR", "A binary link message is malformed or too large.");

export const encodeInput = ({ generation, writer, seq, bytes }: InputFrame): Uint8Array =>
  pack(KIND.input, [generation, writer, seq], bytes);

export function decodeInput(frame: Uint8Array): InputFrame {
  if (frame[0] !== KIND.input) throw malformed();
  const { numbers, bytes } = unpack(frame, 3, Number.POSITIVE_INFINITY);
  const [generation, writer, seq] = numbers as [number, number, number];
  return { generation, writer, seq, bytes };
}

export const encodeOutput = (frame: OutputFrame | CatchUpFrame): Uint8Array =>
  frame.kind === "output"
    ? pack(KIND.output, [frame.offset], frame.bytes)
    : pack(KIND.catchUp, [frame.id, frame.offset, frame.repaintBytes, frame.cols, frame.rows], frame.bytes);

export function decodeOutput(frame: Uint8Array): OutputFrame | CatchUpFrame {
  if (frame[0] === KIND.output) {
    const { numbers, bytes } = unpack(frame, 1, OUTPUT_FRAME_MAX_BYTES);
    return { kind: "output", offset: numbers[0] as number, bytes };
  }
  if (frame[0] !== KIND.catchUp) throw malformed();
  const { numbers, bytes } = unpack(frame, 5, CATCH_UP_MAX_BYTES);
  const [id, offset, repaintBytes, cols, rows] = numbers;
  const header = parse(CatchUpHeader, { id, offset, repaintBytes, cols, rows }, "catch-up");
  if (header.repaintBytes > bytes.length) throw malformed();
  return { kind: "catch-up", ...header, bytes };
}
