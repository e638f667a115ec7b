import { CR, DEL, ESC, LF } from "../screen/ascii.ts";
import { sequenceEnd } from "../screen/sequences.ts";

const TAB = 0x09;
const BACKSPACE = 0x08;
/** Control sequences that take the cursor to another row. */
const LEAVES_ROW = new Set(Buffer.from("ABEFHdf"));
const CURSOR_FORWARD = 0x43;
const GAP_MAX_SPACES = 80;

/** `begun` says that the line has text, here or before these bytes. */
type Log = { text: string; begun: boolean; returned: boolean };

/**
 * Output as a log would have it: no sequences, line feeds for line ends, and each redrawing of a line as a new one.
 * `behind` is the output just before, which says whether the bytes start with a redrawing.
 */
export function plainText(bytes: Buffer, behind: Buffer = Buffer.alloc(0)): string {
  const lastLine = behind.subarray(behind.lastIndexOf(LF) + 1);
  return follow(bytes, follow(lastLine, { begun: false, returned: false })).text;
}

function follow(bytes: Buffer, { begun, returned }: Omit<Log, "text">): Log {
  let text = "";
  let line = "";
  const endLine = (): void => {
    text += `${line}\n`;
    line = "";
    begun = false;
  };
  const print = (characters: string): void => {
    if (returned && begun) endLine();
    returned = false;
    begun = true;
    line += characters;
  };
  let rubbedOut = 0;
  for (let at = 0; at < bytes.length; ) {
    const from = at;
    const byte = bytes[at++] as number;
    if (byte === BACKSPACE) rubbedOut++;
    if (rubbedOut > 0 && (byte !== BACKSPACE || at === bytes.length)) {
      line = withoutLast(line, rubbedOut);
      rubbedOut = 0;
    }
    if (isText(byte)) {
      while (at < bytes.length && isText(bytes[at] as number)) at++;
      print(bytes.toString("utf8", from, at));
    } else if (byte === LF) {
      endLine();
    } else if (byte === CR) {
      returned = true;
    } else if (byte === ESC) {
      at = sequenceEnd(bytes, from);
      const final = bytes[from + 1] === 0x5b ? (bytes[at - 1] ?? 0) : 0;
      if (LEAVES_ROW.has(final)) returned = true;
      if (final === CURSOR_FORWARD && !returned) {
        print(" ".repeat(Math.min(GAP_MAX_SPACES, Number(bytes.toString("latin1", from + 2, at - 1)) || 1)));
      }
    }
  }
  return { text: text + line, begun, returned };
}

const isText = (byte: number): boolean => (byte >= 0x20 && byte !== DEL) || byte === TAB;

function withoutLast(line: string, characters: number): string {
  let end = line.length;
  for (let left = characters; left > 0 && end > 0; left--) end -= (line.codePointAt(end - 2) ?? 0) > 0xffff ? 2 : 1;
  return line.slice(0, end);
}
