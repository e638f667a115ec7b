import { isUtf8 } from "node:buffer";
import { MIB } from "../../protocol/limits.ts";
import { characterBoundary } from "../../protocol/utf8.ts";
import { BEL, byteTable, C1_LEAD, CAN, DEL, ENQ, ESC, isC1, ST, SUB } from "./ascii.ts";
import { classify } from "./classify.ts";
import { CONTROL_SEQUENCE_MAX_BYTES, scanText, stopsOnlyAtEscapes } from "./scan.ts";
import { OPENS_STRING } from "./sequences.ts";
import { bufferOf } from "./words.ts";

/** A longer OSC, DCS or APC string is dropped whole. */
export const STRING_MAX_BYTES = MIB;
const REPLACEMENT = Buffer.from("\ufffd");

export type FilterSink = {
  /** Whole characters and sequences. `scanText` says what makes them plain. */
  show(bytes: Uint8Array, plain: boolean): void;
  ask(query: string): void;
};

const ENDS_STRING = byteTable((byte) => byte < 0x20 || byte === DEL || byte === C1_LEAD);

type State = "text" | "escape" | "intermediate" | "csi" | "string" | "string-escape";

/**
 * Turns a PTY's bytes into the viewers' stream. A sequence is held until it is whole, so the stream can be cut wherever
 * it ends, and malformed ones are dropped, so no terminal can find a query in what another takes for noise.
 */
export class Filter {
  readonly #sink: FilterSink;
  #state: State = "text";
  /** One character for each byte. */
  #sequence = "";
  #sequenceBytes = 0;
  /** The byte after ESC. Reading it from a string that is still growing would copy all of that. */
  #kind = "";
  #partialCharacter: Buffer | undefined;

  constructor(sink: FilterSink) {
    this.#sink = sink;
  }

  get holdsPartialCharacter(): boolean {
    return this.#partialCharacter !== undefined && this.#state === "text";
  }

  /** Gives up on the rest of a character. */
  flush(): void {
    if (!this.holdsPartialCharacter) return;
    this.#partialCharacter = undefined;
    this.#sink.show(REPLACEMENT, true);
  }

  write(chunk: Uint8Array): void {
    let bytes = this.#partialCharacter ? Buffer.concat([this.#partialCharacter, chunk]) : bufferOf(chunk);
    const whole = characterBoundary(bytes);
    this.#partialCharacter = whole < bytes.length ? Buffer.from(bytes.subarray(whole)) : undefined;
    if (this.#partialCharacter) bytes = bytes.subarray(0, whole);
    const onlyEscapes = stopsOnlyAtEscapes(bytes);
    for (let at = 0; at < whole; ) {
      if (this.#state === "text") at = this.#text(bytes, at, onlyEscapes);
      else if (this.#state === "string") at = this.#string(bytes, at);
      else if (this.#step(bytes[at] as number)) at++;
    }
  }

  #text(bytes: Buffer, from: number, onlyEscapes: boolean): number {
    const { end, plainFrom } = scanText(bytes, from, onlyEscapes);
    if (plainFrom > from) this.#sink.show(bytes.subarray(from, plainFrom), false);
    if (end > plainFrom) this.#showText(bytes.subarray(plainFrom, end));
    if (end === bytes.length) return end;
    if (bytes[end] === ESC) this.#begin();
    return end + (bytes[end] === C1_LEAD ? 2 : 1);
  }

  /** Were a broken character left at the end, it could join whatever follows a sequence that is removed. */
  #showText(text: Buffer): void {
    let whole = text.length;
    for (let cut = characterBoundary(text); cut < whole; cut = characterBoundary(text, whole)) whole = cut;
    this.#sink.show(whole === text.length ? text : Buffer.concat([text.subarray(0, whole), REPLACEMENT]), true);
  }

  #string(bytes: Buffer, from: number): number {
    let at = from;
    while (at < bytes.length && ENDS_STRING[bytes[at] as number] === 0) at++;
    if (at > from) this.#hold(bytes.toString("latin1", from, at), STRING_MAX_BYTES);
    const byte = bytes[at];
    if (byte === undefined) return at;
    if (byte === ESC) this.#state = "string-escape";
    else if (byte === CAN || byte === SUB) this.#abandon();
    else if (byte === BEL && this.#kind === "]") this.#complete("\x07", STRING_MAX_BYTES);
    else if (byte === C1_LEAD) {
      if (isC1(bytes[at + 1])) this.#complete(ST, STRING_MAX_BYTES);
      // A lead byte without its partner is dropped, or it could pair up across a control that is.
      else if ((bytes[at + 1] ?? 0) >> 5 === 0b101) this.#hold("\xc2", STRING_MAX_BYTES);
    }
    return at + (byte === C1_LEAD && isC1(bytes[at + 1]) ? 2 : 1);
  }

  /** Takes one byte of an escape or control sequence, or leaves it for the next state. */
  #step(byte: number): boolean {
    const character = String.fromCharCode(byte);
    if (this.#state === "string-escape") {
      this.#complete(ST, STRING_MAX_BYTES);
      if (character !== "\\") this.#begin();
      return character === "\\";
    }
    if (byte === ESC || byte === CAN || byte === SUB || byte > DEL) {
      this.#abandon();
      return byte === CAN || byte === SUB;
    }
    if (byte < 0x20) {
      // A control inside a sequence acts at once, so it means the same in front of it.
      if (byte !== ENQ) this.#sink.show(Uint8Array.of(byte), false);
    } else if (byte === DEL) {
      return true;
    } else if (this.#state === "escape" && (character === "[" || OPENS_STRING[byte] === 1)) {
      this.#hold(character, CONTROL_SEQUENCE_MAX_BYTES);
      this.#state = character === "[" ? "csi" : "string";
    } else if (byte >= (this.#state === "csi" ? 0x40 : 0x30)) {
      this.#complete(character, CONTROL_SEQUENCE_MAX_BYTES);
    } else {
      this.#hold(character, CONTROL_SEQUENCE_MAX_BYTES);
      if (this.#state === "escape") this.#state = "intermediate";
    }
    return true;
  }

  #begin(): void {
    this.#state = "escape";
    this.#sequence = "\x1b";
    this.#sequenceBytes = 1;
  }

  #hold(text: string, maxBytes: number): void {
    if (this.#sequenceBytes === 1) this.#kind = text;
    this.#sequenceBytes += text.length;
    this.#sequence = this.#sequenceBytes > maxBytes ? "" : this.#sequence + text;
  }

  #abandon(): void {
    this.#state = "text";
    this.#sequence = "";
  }

  #complete(ending: string, maxBytes: number): void {
    this.#hold(ending, maxBytes);
    const sequence = this.#sequence;
    this.#abandon();
    if (sequence === "" || !isUtf8(Buffer.from(sequence, "latin1"))) return;
    const { show, ask } = classify(sequence) ?? { show: sequence };
    if (show) {
      const bytes = Buffer.from(show, "latin1");
      const { end, plainFrom } = scanText(bytes, 0);
      this.#sink.show(bytes, end === bytes.length && plainFrom === 0);
    }
    if (ask) this.#sink.ask(ask);
  }
}
