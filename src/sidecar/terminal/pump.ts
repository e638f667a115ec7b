import { KIB, OUTPUT_FRAME_MAX_BYTES, PACER_STALL_MS, WINDOW_MAX_BYTES } from "../../protocol/limits.ts";
import type { CatchUpFrame, OutputFrame } from "../../protocol/session-link-frames.ts";
import type { Screen } from "../screen/index.ts";
import { PacerWindow } from "./window.ts";

/** How long output that keeps coming is gathered into one frame. */
const BATCH_MS = 2;
/** After a key or a silence this many reads go out singly: an echo, then what the command has to say. */
const PROMPT_READS = 4;
const FRAME_MIN_BYTES = 8 * KIB;

export type PumpHost = {
  output(frame: OutputFrame): void;
  notice(type: "skipped" | "stalled"): void;
  /** While true, the PTY should not be read. */
  hold(held: boolean): void;
};

type Source = Pick<Screen, "start" | "end" | "size" | "read" | "repaint" | "onOutput">;

/** Sends a screen's output up the link while anyone watches, and holds the process to its pacer's speed. */
export class Pump {
  readonly #screen: Source;
  readonly #host: PumpHost;
  #watched = false;
  #sent = 0;
  /** With no pacer, what the object has received. */
  #received = 0;
  #pacer: { id: number; window: PacerWindow } | undefined;
  /** Runs exactly while the process is held. */
  #stall: NodeJS.Timeout | undefined;
  #batch: NodeJS.Timeout | undefined;
  #promptReads = PROMPT_READS;
  #lastOutputAtMs = 0;

  constructor(screen: Source, host: PumpHost) {
    this.#screen = screen;
    this.#host = host;
    screen.onOutput(() => this.#grew());
  }

  /** Input was typed, so the next output is likely its echo. */
  expectEcho(): void {
    this.#promptReads = PROMPT_READS;
  }

  catchUp(id: number, from: number | undefined): CatchUpFrame {
    this.flush();
    const screen = this.#screen;
    const { start, end, size } = screen;
    if (from !== undefined && from >= Math.max(start, end - WINDOW_MAX_BYTES) && from <= end) {
      return { kind: "catch-up", id, ...size, offset: from, repaintBytes: 0, bytes: screen.read(from) };
    }
    const { bytes, ...repaint } = screen.repaint();
    const rest = screen.read(repaint.offset);
    return { kind: "catch-up", id, ...repaint, repaintBytes: bytes.length, bytes: Buffer.concat([bytes, rest]) };
  }

  /** Starts sending, from where a catch-up made just now ends. */
  watch(): void {
    if (this.#watched) return;
    this.#watched = true;
    this.#sent = this.#received = this.#screen.end;
  }

  unwatch(keepPacer: boolean): void {
    this.#watched = false;
    if (!keepPacer) this.#pacer = undefined;
    this.#pace();
  }

  drawn(offset: number, pacer: number | undefined): void {
    const drawn = Math.min(offset, this.#screen.end);
    if (pacer === undefined) {
      // What was sent to a pacer has not been counted as received, and is on its way in any case.
      this.#received = Math.max(this.#received, drawn, this.#pacer ? this.#sent : 0);
      this.#pacer = undefined;
    } else if (pacer !== this.#pacer?.id) {
      this.#pacer = { id: pacer, window: new PacerWindow(drawn, () => performance.now()) };
      this.#stall?.refresh();
    } else if (this.#pacer.window.drew(drawn)) {
      this.#stall?.refresh();
    }
    this.#pace();
  }

  flush(): void {
    this.#send(1);
  }

  dispose(): void {
    this.unwatch(false);
    clearTimeout(this.#batch);
  }

  #grew(): void {
    if (this.#watched) {
      const nowMs = performance.now();
      const quiet = nowMs - this.#lastOutputAtMs > BATCH_MS && this.#batch === undefined;
      if (quiet) this.#promptReads = PROMPT_READS;
      this.#lastOutputAtMs = nowMs;
      if (this.#promptReads-- > 0) this.flush();
      else this.#gather();
    }
    this.#pace();
  }

  #gather(): void {
    this.#send(this.#frameBytes);
    this.#batch ??= setTimeout(() => {
      this.#batch = undefined;
      this.flush();
    }, BATCH_MS);
  }

  /** A client acknowledges whole frames, so a small window must still hold several. */
  get #frameBytes(): number {
    const quarter = Math.floor((this.#pacer?.window.bytes ?? WINDOW_MAX_BYTES) / 4);
    return Math.max(FRAME_MIN_BYTES, Math.min(OUTPUT_FRAME_MAX_BYTES, quarter));
  }

  #send(leastBytes: number): void {
    while (this.#watched && this.#screen.end - this.#sent >= leastBytes) {
      const outran = !this.#pacer && this.#sent - this.#received > WINDOW_MAX_BYTES;
      if (outran || this.#sent < this.#screen.start) {
        this.#watched = false;
        this.#host.notice("skipped");
        return;
      }
      const bytes = this.#screen.read(this.#sent, this.#frameBytes);
      this.#host.output({ kind: "output", offset: this.#sent, bytes });
      this.#sent += bytes.length;
      this.#pacer?.window.sent(this.#sent);
    }
  }

  #pace(): void {
    const held = this.#pacer !== undefined && this.#screen.end >= this.#pacer.window.limit;
    if (held === (this.#stall !== undefined)) return;
    clearTimeout(this.#stall);
    this.#stall = held ? setTimeout(() => this.#stalled(), PACER_STALL_MS) : undefined;
    if (held) this.flush();
    this.#host.hold(held);
  }

  #stalled(): void {
    this.#host.notice("stalled");
    this.drawn(0, undefined);
  }
}
