import { CSI, OSC, ST } from "./ascii.ts";
import type { Emulator } from "./emulator.ts";
import { colorSpec, slotOf } from "./palette.ts";

const MOUSE_PROTOCOL_MODE = { none: 0, x10: 9, vt200: 1000, drag: 1002, any: 1003 } as const;
const MOUSE_ENCODING_MODE = { DEFAULT: 0, SGR: 1006, SGR_PIXELS: 1016 } as const;
const STEADY_SHAPE = { block: 2, underline: 4, bar: 6 } as const;

/** The parameter of DECSCUSR; 0 leaves the shape to the viewer. */
export function cursorShape({ core }: Emulator): number {
  const { cursorStyle, cursorBlink } = core.coreService.decPrivateModes;
  return cursorStyle ? STEADY_SHAPE[cursorStyle] - Number(cursorBlink) : 0;
}

/** The modes that change neither the cursor's place nor how the next character is drawn. */
export function paintModes(emulator: Emulator): string {
  const { terminal, core, extras } = emulator;
  const { modes, options } = terminal;
  let out = "";
  for (const [mode, on] of extras.modes) out += `${CSI}?${mode}${on ? "h" : "l"}`;
  const privateModes = [
    modes.applicationCursorKeysMode && 1,
    options.cursorBlink && 12,
    modes.reverseWraparoundMode && 45,
    MOUSE_PROTOCOL_MODE[modes.mouseTrackingMode],
    MOUSE_ENCODING_MODE[core.coreMouseService.activeEncoding],
    modes.sendFocusMode && 1004,
    modes.bracketedPasteMode && 2004,
    modes.synchronizedOutputMode && 2026,
  ];
  for (const mode of privateModes) if (mode) out += `${CSI}?${mode}h`;
  if (modes.applicationKeypadMode) out += "\x1b=";
  if (options.convertEol) out += `${CSI}20h`;
  if (extras.modifyOtherKeys) out += `${CSI}>4;${extras.modifyOtherKeys}m`;
  if (cursorShape(emulator)) out += `${CSI}${cursorShape(emulator)} q`;
  return `${out}${CSI}?25${core.coreService.isCursorHidden ? "l" : "h"}`;
}

export function paintKittyStack([base, ...pushed]: number[]): string {
  return (base ? `${CSI}=${base}u` : "") + pushed.map((flags) => `${CSI}>${flags}u`).join("");
}

export function paintTitlesAndColors({ core, extras }: Emulator): string {
  const handler = core._inputHandler;
  const titles = (code: number, stack: string[], current: string): string =>
    [...stack, current].map((text) => `${OSC}${code};${text}${ST}`).join(`${CSI}22;${code}t`);
  let out = titles(1, handler._iconNameStack, handler._iconName);
  out += titles(2, handler._windowTitleStack, handler._windowTitle);
  for (const [index, rgb] of extras.colors) out += `${OSC}${slotOf(index)};${colorSpec(rgb)}${ST}`;
  return out;
}
