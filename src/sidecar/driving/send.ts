import { type Key, SEND_MAX_BYTES, type SendAction, type SendInput, type Sent } from "../../protocol/driving.ts";
import { BatonError } from "../../protocol/errors.ts";
import type { TerminalView } from "../contracts.ts";
import { CANONICAL_LINE_MAX_BYTES } from "../harness/drive/tty.ts";

const END_OF_INPUT = "\x04";
const KEYS: Record<Key, string> = {
  interrupt: "\x03",
  suspend: "\x1a",
  eof: END_OF_INPUT,
  escape: "\x1b",
  tab: "\t",
  backspace: "\x7f",
  enter: "\r",
  up: "\x1b[A",
  down: "\x1b[B",
  right: "\x1b[C",
  left: "\x1b[D",
};

/** `queuedInputBytes` is the input that the PTY has yet to take. */
type Typed = TerminalView & { readonly queuedInputBytes: number };

/** As a keyboard would send it, where every line ends with Enter. */
function keystrokes(input: SendInput): string {
  if ("text" in input) return input.text.replace(/\r?\n/g, "\r") + (input.submit ? "\r" : "");
  return "key" in input ? KEYS[input.key] : END_OF_INPUT;
}

/** Types a send whole, after the input queued before it, or refuses it having typed nothing. */
export async function send(terminal: Typed, { input, generation, deadlineMs }: SendAction): Promise<Sent> {
  const typed = keystrokes(input);
  const bytes = Buffer.byteLength(typed);
  if (bytes > SEND_MAX_BYTES) {
    throw new BatonError("PAYLOAD_TOO_LARGE", `text: is ${bytes} bytes, and a send holds ${SEND_MAX_BYTES}.`);
  }
  if (terminal.queuedInputBytes + bytes > SEND_MAX_BYTES) {
    throw new BatonError("NOT_ACCEPTING_INPUT", "The program has not read its earlier input, so nothing was typed.");
  }
  return terminal.turn({ generation, deadlineMs, sizeBytes: bytes }, async (turn) => {
    const data = await adapt(terminal, input, typed);
    const from = terminal.screen.end;
    await turn.write(data);
    return { from };
  });
}

/** What depends on the terminal's state at the moment of typing. */
async function adapt(terminal: TerminalView, input: SendInput, typed: string): Promise<string> {
  if ("key" in input) {
    const isArrow = typed.startsWith("\x1b[");
    return isArrow && terminal.screen.view().modes.applicationCursorKeys ? typed.replace("[", "O") : typed;
  }
  const draft = terminal.draft.bytes;
  const unfinishedBytes = draft.length - 1 - draft.findLastIndex((byte) => byte < 0x20 && byte !== 0x09);
  if ("eof" in input) {
    // After part of a line, the first Ctrl-D only hands that part to the program.
    return unfinishedBytes > 0 && (await terminal.lineMode()).canonical ? typed + typed : typed;
  }
  const lengths = typed.split("\r").map((line, index) => Buffer.byteLength(line) + (index === 0 ? unfinishedBytes : 0));
  if (typed.length > 1 && lengths.some((length) => length > CANONICAL_LINE_MAX_BYTES)) {
    if ((await terminal.lineMode()).canonical) {
      throw new BatonError(
        "NOT_ACCEPTING_INPUT",
        `The program reads whole lines, and the system would cut one of over ${CANONICAL_LINE_MAX_BYTES} bytes. Send shorter lines.`,
      );
    }
  }
  return typed;
}
