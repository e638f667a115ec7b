import { CSI, DCS, OSC, ST } from "./ascii.ts";
import { colorSlots, parseCsi, parseString } from "./classify.ts";
import type { Emulator } from "./emulator.ts";
import { cursorShape } from "./modes.ts";
import { BACKGROUND_INDEX, channels, colorSpec, defaultColor, INDEX_OF_SLOT } from "./palette.ts";
import { sgrParams } from "./pen.ts";

/** Viewers differ, and there may be none. Programs that ask want a plausible shape for a cell. */
const CELL_PIXELS = { width: 8, height: 16 };
const CAPABILITIES: ReadonlyMap<string, string> = new Map([
  ["TN", "xterm-256color"],
  ["name", "xterm-256color"],
  ["Co", "256"],
  ["colors", "256"],
  ["RGB", "8"],
]);

/** What a terminal would type in answer to a query that `classify` picked out. Some have no answer. */
export function answer(emulator: Emulator, query: string): string {
  if (query.startsWith(CSI)) return answerCsi(emulator, query);
  const { body, terminator } = parseString(query);
  if (query.startsWith(OSC)) {
    return colorSlots(body)
      .map(({ slot, spec }) => {
        const index = INDEX_OF_SLOT.get(slot);
        if (spec !== "?" || index === undefined) return "";
        return `${OSC}${slot};${colorSpec(colorOf(emulator, index))}${terminator}`;
      })
      .join("");
  }
  if (body.startsWith("+q")) return body.slice(2).split(";", 64).map(capability).join("");
  if (body === "$qm") return `${DCS}1$r${sgrParams(emulator.core._inputHandler._curAttrData)}m${ST}`;
  if (body === "$q q") return `${DCS}1$r${cursorShape(emulator) || 2} q${ST}`;
  return askXterm(emulator, query);
}

function answerCsi(emulator: Emulator, query: string): string {
  const { name, params } = parseCsi(query) ?? { name: "", params: [] };
  const { cols, rows } = emulator.terminal;
  const { extras } = emulator;
  switch (`${name} ${params[0]}`) {
    case "n 6":
      return `${CSI}${cursorPosition(emulator)}R`;
    case "?n 6":
      return `${CSI}?${cursorPosition(emulator)}R`;
    case "?n 996": {
      const [red, green, blue] = channels(colorOf(emulator, BACKGROUND_INDEX));
      return `${CSI}?997;${0.299 * red + 0.587 * green + 0.114 * blue < 128 ? 1 : 2}n`;
    }
    case "=c 0":
      return `${DCS}!|00000000${ST}`;
    case ">q 0":
      return `${DCS}>|Baton${ST}`;
    case "?u 0":
      return `${CSI}?${extras.kittyFlags}u`;
    case "?m 4":
      return `${CSI}>4;${extras.modifyOtherKeys}m`;
    case "t 11":
      return `${CSI}1t`;
    case "t 13":
      return `${CSI}3;0;0t`;
    case "t 14":
    case "t 15":
      return `${CSI}${(params[0] as number) - 10};${rows * CELL_PIXELS.height};${cols * CELL_PIXELS.width}t`;
    case "t 16":
      return `${CSI}6;${CELL_PIXELS.height};${CELL_PIXELS.width}t`;
    case "t 18":
    case "t 19":
      return `${CSI}${(params[0] as number) - 10};${rows};${cols}t`;
    // Titles come back empty: whoever can print could otherwise type.
    case "t 20":
      return `${OSC}L${ST}`;
    case "t 21":
      return `${OSC}l${ST}`;
  }
  if (name === "?S") return `${CSI}?${params[0]};3;0S`;
  return ["c", ">c", "n", "$p", "?$p"].includes(name) ? askXterm(emulator, query) : "";
}

const colorOf = ({ extras }: Emulator, index: number): number => extras.colors.get(index) ?? defaultColor(index);

function cursorPosition({ core, terminal }: Emulator): string {
  const { x, y, scrollTop } = core.buffers.active;
  const top = terminal.modes.originMode ? scrollTop : 0;
  return `${Math.max(0, y - top) + 1};${Math.min(x + 1, terminal.cols)}`;
}

function capability(hexName: string): string {
  // The name is typed back to the program, so it must be nothing but hex.
  if (!/^([\da-f]{2}){1,32}$/i.test(hexName)) return `${DCS}0+r${ST}`;
  const value = CAPABILITIES.get(Buffer.from(hexName, "hex").toString());
  return value ? `${DCS}1+r${hexName}=${Buffer.from(value).toString("hex")}${ST}` : `${DCS}0+r${hexName}${ST}`;
}

function askXterm(emulator: Emulator, query: string): string {
  const parser = emulator.core._inputHandler._parser;
  const { precedingJoinState } = parser;
  let reply = "";
  const listener = emulator.terminal.onData((data) => {
    reply += data;
  });
  emulator.write(query);
  listener.dispose();
  // Viewers never see the query, so for them it does not part a character from its combining mark.
  parser.precedingJoinState = precedingJoinState;
  return reply;
}
