import { DIMENSION_MAX } from "../../protocol/limits.ts";
import { CSI, OSC } from "./ascii.ts";

/** What becomes of one whole sequence: `show` takes its place in the viewers' stream, and `ask` is answered here. */
export type Verdict = { show?: string; ask?: string };

/** The prefix, intermediates and final byte of each control sequence that makes some terminal answer. */
const CSI_QUERIES = new Set(`c >c =c n ?n $p ?$p >q ?u ?m ?S x *y $w $u &u "v '| #| #R ?g`.split(" "));
/** Emulators loop this many times, whatever the size of the screen. */
const CSI_COUNTED = new Set("bILMSTZ");
/** A viewer would report its own size, not the terminal's, at once and on every change. */
const IN_BAND_RESIZE_MODE = 2048;

/** Final bytes that `classify` may object to, so that the filter can pass the others without building a string. */
export const CSI_SUSPECT_FINALS = new Set([...CSI_QUERIES, ...CSI_COUNTED, "t", "h"].map((name) => name.at(-1)));

export type ControlSequence = { name: string; params: number[] };

export function parseCsi(sequence: string): ControlSequence | undefined {
  const match = /^([<=>?]?)([\d:;]*)([ -/]*[@-~])$/.exec(sequence.slice(2));
  if (!match) return undefined;
  const [, prefix = "", params = "", rest = ""] = match;
  return { name: prefix + rest, params: params.split(";").map((param) => Number.parseInt(param, 10) || 0) };
}

/** The text of a string sequence, between its introducer and its terminator. */
export function parseString(sequence: string): { body: string; terminator: string } {
  const end = sequence.endsWith("\x07") ? -1 : -2;
  return { body: sequence.slice(2, end), terminator: sequence.slice(end) };
}

/** Takes a sequence with one character for each byte. No verdict means that it passes as it is. */
export function classify(sequence: string): Verdict | undefined {
  switch (sequence[1]) {
    case "[":
      return classifyCsi(sequence);
    case "]":
      return classifyOsc(sequence);
    case "P":
      return /^[\d;]*(\$q|\+[qQ])/.test(parseString(sequence).body) ? { ask: sequence } : undefined;
    case "_":
      return isAnsweredGraphics(parseString(sequence).body) ? {} : undefined;
    case "Z":
      return { ask: `${CSI}c` };
    default:
      return undefined;
  }
}

function classifyCsi(sequence: string): Verdict | undefined {
  const parsed = parseCsi(sequence);
  if (!parsed) return {};
  const { name, params } = parsed;
  const first = params[0] as number;
  if (CSI_QUERIES.has(name)) return { ask: sequence };
  // But for the title stack, window operations report on a viewer's window, or move and resize it.
  if (name === "t") return first === 22 || first === 23 ? undefined : { ask: sequence };
  if (CSI_COUNTED.has(name) && first > DIMENSION_MAX) return { show: `${CSI}${DIMENSION_MAX}${name}` };
  if (name === "?h" && params.includes(IN_BAND_RESIZE_MODE)) {
    const others = params.filter((mode) => mode !== IN_BAND_RESIZE_MODE);
    return others.length > 0 ? { show: `${CSI}?${others.join(";")}h` } : {};
  }
  return undefined;
}

/** The colours that an OSC names, each as the start of an OSC of its own and what is said of it. */
export function colorSlots(body: string): { slot: string; spec: string }[] {
  const [head = "", ...fields] = body.split(";", 1024);
  const code = Number(head);
  if (code >= 10 && code <= 19) return fields.slice(0, 20 - code).map((spec, at) => ({ slot: `${code + at}`, spec }));
  if (code !== 4 && code !== 5) return [];
  return fields.flatMap((spec, at) => (at % 2 === 1 ? [{ slot: `${code};${Number(fields[at - 1])}`, spec }] : []));
}

/** The clipboard, fonts, pointer shapes, notifications, and kitty's and iTerm2's reports. None gets an answer. */
const OSC_UNANSWERED =
  /^0*(52;[^;]*;\?|(22|50);\?|(21|99);.*=\?|6[0-2]$|5522;|1337;(Report|Capabilities|RequestUpload))/s;

function classifyOsc(sequence: string): Verdict | undefined {
  const { body, terminator } = parseString(sequence);
  if (OSC_UNANSWERED.test(body)) return {};
  if (!body.includes("?")) return undefined;
  const slots = colorSlots(body);
  if (slots.length === 0) return undefined;
  const changes = slots.filter(({ spec }) => !spec.includes("?"));
  return { show: changes.map(({ slot, spec }) => `${OSC}${slot};${spec}${terminator}`).join(""), ask: sequence };
}

/** kitty acknowledges each graphics command that has an id, unless told to keep quiet. */
function isAnsweredGraphics(body: string): boolean {
  const keys = /^G([^;]*)/.exec(body)?.[1]?.split(",") ?? [];
  return !keys.includes("q=2") && keys.some((key) => key === "a=q" || /^i=/i.test(key));
}
