import type { ITerminalAddon } from "@xterm/headless";
import headless from "@xterm/headless";
import {
  Baton,
  type ConnectionState,
  type LostInput,
  type Sandbox,
  type Terminal,
  type TerminalConnection,
} from "../../src/client/index.ts";
import { BatonAddon, type BatonAddonOptions } from "../../src/client/xterm.ts";
import type { Stack } from "./stack.ts";

/** The stack's sandbox through the SDK, by way of a relay if one is given. */
export const sandboxOf = ({ gateway, sidecar }: Stack, via: { url: string } = gateway): Sandbox =>
  new Baton({ url: via.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId);

/** Every line of an emulator's active screen and its scrollback, without the blank ones at the end. */
export function linesOf({ buffer: { active } }: headless.Terminal): string[] {
  const lines = Array.from({ length: active.length }, (_, y) => active.getLine(y)?.translateToString(true) ?? "");
  while (lines.at(-1) === "") lines.pop();
  return lines;
}

/** A person's terminal: a real emulator, attached by the SDK's add-on. */
export class Viewer implements Disposable {
  readonly xterm: headless.Terminal;
  readonly addon: BatonAddon;
  /** Each state that it has been in, in order. */
  readonly states: ConnectionState[] = [];
  readonly lost: LostInput[] = [];
  readonly refusals: string[] = [];
  repaints = 0;

  constructor(terminal: Terminal, { cols = 80, rows = 24, ...options }: ViewerOptions = {}) {
    this.xterm = new headless.Terminal({ cols, rows, scrollback: 10_000, allowProposedApi: true });
    const onConnection = (connection: TerminalConnection): void => {
      connection.on("status", ({ state }) => state === this.states.at(-1) || this.states.push(state));
      connection.on("inputLost", (lost) => this.lost.push(lost));
      connection.on("error", ({ code }) => this.refusals.push(code));
      connection.on("size", ({ repaintBytes }) => repaintBytes && this.repaints++);
    };
    this.addon = new BatonAddon(terminal, { ...options, onConnection });
    this.xterm.loadAddon(this.addon as unknown as ITerminalAddon);
  }

  get connection(): TerminalConnection {
    return this.addon.connection;
  }

  readonly lines = (): string[] => linesOf(this.xterm);
  readonly text = (): string => this.lines().join("\n");

  /** Resolves when all that has arrived is on the screen. */
  drawn(): Promise<void> {
    return new Promise((resolve) => this.xterm.write("", resolve));
  }

  async reaches(state: ConnectionState): Promise<void> {
    await this.connection.until((status) => status.state === state);
  }

  [Symbol.dispose](): void {
    this.xterm.dispose();
  }
}

export type ViewerOptions = BatonAddonOptions & { cols?: number; rows?: number };

export async function view(terminal: Terminal, options?: ViewerOptions): Promise<Viewer> {
  const viewer = new Viewer(terminal, options);
  await viewer.connection.attached();
  return viewer;
}
