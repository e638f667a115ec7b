import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import type { IDisposable, ITerminalAddon, Terminal as Xterm } from "@xterm/xterm";
import type { Size } from "../protocol/fields.ts";
import { DIMENSION_MAX } from "../protocol/limits.ts";
import { mendXterm } from "../protocol/xterm-mend.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import type { AttachOptions } from "./connection/options.ts";
import { isFinal } from "./connection/status.ts";
import { outputFollower, scrollByTouch } from "./scrolling.ts";
import type { Terminal } from "./terminal.ts";

export type BatonAddonOptions = Omit<AttachOptions, "screen" | "cols" | "rows"> & {
  /** Called with each connection before it dials: the first, and one for each `restart()`. */
  onConnection?: (connection: TerminalConnection) => void;
};

/** Cancels a sequence that was cut off, and resets. xterm's reset leaves a hidden cursor hidden. */
const FRESH_SCREEN = "\x18\x1bc\x1b[?25h";
/** With a dead process, mouse reports would only keep the person from selecting its last words. */
const MOUSE_OFF = "\x18\x1b[?1000l";
/** Every resize makes the program redraw, so a drag is not followed pixel by pixel. */
const RESIZE_EVERY_MS = 50;

/** Shows a Baton terminal in xterm.js. Load it after `open()`, so that it can fit the terminal to its container. */
export class BatonAddon implements ITerminalAddon {
  readonly #terminal: Terminal;
  readonly #options: BatonAddonOptions;
  readonly #fit = new FitAddon();
  readonly #disposables: IDisposable[] = [];
  #xterm?: Xterm;
  #connection?: TerminalConnection;

  constructor(terminal: Terminal, options: BatonAddonOptions = {}) {
    this.#terminal = terminal;
    this.#options = options;
  }

  get connection(): TerminalConnection {
    if (this.#connection) return this.#connection;
    throw new Error("Load the add-on into a terminal first: xterm.loadAddon(addon).");
  }

  activate(xterm: Xterm): void {
    this.#xterm = xterm;
    // The sidecar measures characters with these tables, and a repaint lands right only if both agree.
    xterm.options.allowProposedApi = true;
    xterm.loadAddon(new Unicode11Addon());
    xterm.unicode.activeVersion = "11";
    mendXterm(xterm);
    this.#disposables.push(
      xterm.onData((text) => this.connection.write(text)),
      xterm.onBinary((bytes) => this.connection.write(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)))),
    );
    if (xterm.element?.parentElement) this.#follow(xterm, xterm.element.parentElement);
    this.#connect(xterm, this.#options);
  }

  /** Opens a new shell in place of one that has ended, on a clean screen. */
  restart(): void {
    if (!this.#xterm) return;
    this.connection.close();
    this.#connect(this.#xterm, {
      ...this.#options,
      incarnationId: undefined,
      control: undefined,
      take: false,
      observe: false,
    });
  }

  dispose(): void {
    this.#xterm = undefined;
    for (const disposable of this.#disposables.splice(0)) disposable.dispose();
    this.#connection?.close();
  }

  #connect(xterm: Xterm, options: BatonAddonOptions): void {
    xterm.write(FRESH_SCREEN);
    xterm.options.disableStdin = false;
    const connection = this.#terminal.connect({ ...options, ...this.#room(xterm), screen: xterm });
    this.#connection = connection;
    // Writes are queued, and those before a change of size were made for the old one.
    connection.on("size", ({ cols, rows }) => xterm.write("", () => this.#xterm?.resize(cols, rows)));
    connection.on("status", ({ state, role }) => {
      if (!this.#xterm) return;
      xterm.options.disableStdin = (role === "observer" && !connection.isTaking) || isFinal(state);
      if (isFinal(state)) xterm.write(MOUSE_OFF);
    });
    options.onConnection?.(connection);
  }

  /** What fits in the container. One that is hidden has no say. */
  #room(xterm: Xterm): Size {
    const { cols, rows } = (xterm.element?.offsetParent && this.#fit.proposeDimensions()) || xterm;
    return { cols: Math.min(cols || xterm.cols, DIMENSION_MAX), rows: Math.min(rows || xterm.rows, DIMENSION_MAX) };
  }

  #follow(xterm: Xterm, container: HTMLElement): void {
    xterm.loadAddon(this.#fit);
    const screen = xterm.element?.querySelector(".xterm-screen") as HTMLElement;
    const followOutput = outputFollower(xterm, screen, container);
    const listening = new AbortController();
    this.#disposables.push(xterm.onRender(followOutput));
    scrollByTouch(xterm, screen, container, listening.signal);
    let asked = this.#room(xterm);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const refit = (): void => {
      timer = undefined;
      const room = this.#room(xterm);
      if (room.cols !== asked.cols || room.rows !== asked.rows) this.connection.resize(room);
      asked = room;
    };
    const observer = new ResizeObserver(() => {
      followOutput();
      timer ??= setTimeout(refit, RESIZE_EVERY_MS);
    });
    observer.observe(container);
    const wake = (): void => this.connection.wake();
    addEventListener("online", wake, { signal: listening.signal });
    document.addEventListener("visibilitychange", wake, { signal: listening.signal });
    this.#disposables.push({
      dispose: () => {
        observer.disconnect();
        listening.abort();
        clearTimeout(timer);
      },
    });
  }
}
