import type { Terminal } from "@xterm/headless";
import { COLOR_REQUEST, type ColorRequest, coreOf, PALETTE_SIZE } from "./xterm-internals.ts";

/**
 * Private modes that only real terminals act on: reverse video, two mouse encodings, wheel as arrow keys, Meta and Alt
 * as Escape, grapheme clusters, and notices of a change of colour scheme.
 */
const FOREIGN_MODES = new Set([5, 1005, 1007, 1015, 1036, 1039, 2027, 2031]);
const KITTY_STACK_MAX = 16;
const KITTY_FLAGS = 0b11111;
const MODIFY_OTHER_KEYS = 4;

type Params = (number | number[])[];
const numbers = (params: Params): number[] => params.filter((param) => typeof param === "number");

/** The state that viewers keep and the headless xterm does not. */
export class Extras {
  readonly modes = new Map<number, boolean>();
  /** By xterm's colour index, as 0xRRGGBB. */
  readonly colors = new Map<number, number>();
  /** The kitty keyboard protocol's stack of flags for each buffer. The first entry is never popped. */
  kitty = { normal: [0], alternate: [0] };
  modifyOtherKeys = 0;
  readonly #terminal: Terminal;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
    const watch = (prefix: string, final: string, see: (params: number[]) => void): void => {
      terminal.parser.registerCsiHandler({ prefix, final }, (params) => {
        see(numbers(params));
        return false;
      });
    };
    watch("?", "h", (modes) => this.#setModes(modes, true));
    watch("?", "l", (modes) => this.#setModes(modes, false));
    watch(">", "u", ([flags = 0]) => {
      if (this.#kittyStack.push(flags & KITTY_FLAGS) > KITTY_STACK_MAX) this.#kittyStack.splice(1, 1);
    });
    watch("<", "u", ([count]) => {
      const stack = this.#kittyStack;
      stack.length = Math.max(0, stack.length - (count || 1));
      if (stack.length === 0) stack.push(0);
    });
    watch("=", "u", ([flags = 0, mode]) => {
      const old = this.#kittyStack.pop() as number;
      this.#kittyStack.push((mode === 2 ? old | flags : mode === 3 ? old & ~flags : flags) & KITTY_FLAGS);
    });
    watch(">", "m", ([resource, level = 0]) => {
      if (resource === MODIFY_OTHER_KEYS || !resource) this.modifyOtherKeys = resource ? level : 0;
    });
    watch(">", "n", ([resource]) => {
      if (resource === MODIFY_OTHER_KEYS) this.modifyOtherKeys = 0;
    });
    terminal.parser.registerEscHandler({ final: "c" }, () => {
      this.modes.clear();
      this.kitty = { normal: [0], alternate: [0] };
      this.modifyOtherKeys = 0;
      return false;
    });
    coreOf(terminal)._inputHandler.onColor((requests) => {
      for (const request of requests) this.#changeColor(request);
    });
  }

  get kittyFlags(): number {
    return this.#kittyStack.at(-1) as number;
  }

  get #kittyStack(): number[] {
    return this.kitty[this.#terminal.buffer.active.type];
  }

  #setModes(modes: number[], on: boolean): void {
    for (const mode of modes) if (FOREIGN_MODES.has(mode)) this.modes.set(mode, on);
  }

  #changeColor({ type, index, color }: ColorRequest): void {
    if (type === COLOR_REQUEST.set && index !== undefined && color) {
      this.colors.set(index, (color[0] << 16) | (color[1] << 8) | color[2]);
    } else if (type === COLOR_REQUEST.restore) {
      for (const key of this.colors.keys()) {
        if (index === undefined ? key < PALETTE_SIZE : key === index) this.colors.delete(key);
      }
    }
  }
}
