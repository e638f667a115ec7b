import { BatonError } from "../../protocol/errors.ts";
import type { Size } from "../../protocol/fields.ts";
import type { AgentState, Exit } from "../../protocol/interactive.ts";
import { DAY_MS, KIB, SECOND_MS } from "../../protocol/limits.ts";
import type { SessionUp, StartAction } from "../../protocol/session-link.ts";
import type { OutputFrame } from "../../protocol/session-link-frames.ts";
import type { TerminalChild } from "../children/launcher.ts";
import type { Log, TerminalView, TurnOptions } from "../contracts.ts";
import type { Driver, Launch, Turn } from "../harness/contracts.ts";
import { isCanonical } from "../harness/drive/tty.ts";
import { Screen } from "../screen/index.ts";
import { admits, advance, type Fence, staleError } from "./fence.ts";
import { InputQueue, type RawInput } from "./input-queue.ts";
import { Pump } from "./pump.ts";

/** A driver that runs out of time says why. The queue's own deadline is for one that is stuck. */
const DRIVER_SLACK_MS = SECOND_MS;
const CLEAR_DRAFT_DEADLINE_MS = 20 * SECOND_MS;
const DRAFT_MAX_BYTES = 4 * KIB;
const CARRIAGE_RETURN = 0x0d;

export type TerminalHost = {
  sessionId: string;
  log: Log;
  send(message: SessionUp): void;
  output(frame: OutputFrame): void;
};

/** One incarnation: a process on a PTY, its screen, and the ways in and out. */
export class Terminal implements TerminalView {
  readonly sessionId: string;
  readonly incarnationId: string;
  readonly screen: Screen;
  readonly pump: Pump;
  readonly input: InputQueue;
  readonly exited: Promise<Exit>;
  exit: Exit | undefined;
  agent: AgentState | undefined;
  lastInputAtMs = performance.now();
  lastOutputAtMs = performance.now();
  readonly draft: TerminalView["draft"] = { bytes: new Uint8Array() };
  readonly #host: TerminalHost;
  readonly #limits: StartAction["limits"];
  readonly #child: TerminalChild;
  readonly #driver: Driver | undefined;
  readonly #pauses = { pacer: false, screen: false };
  readonly #startedAtMs = performance.now();
  #fence: Fence;
  #stopping: Promise<void> | undefined;
  #timeout: NodeJS.Timeout | undefined;

  constructor(host: TerminalHost, action: StartAction, spawn: (size: Size) => TerminalChild, launch?: Launch) {
    this.#host = host;
    this.sessionId = host.sessionId;
    this.incarnationId = action.incarnationId;
    this.#limits = action.limits;
    this.#fence = { generation: action.generation, open: true };
    this.screen = new Screen(action, {
      reply: (bytes) => this.input.reply(bytes),
      busy: (busy) => this.#pause("screen", busy),
    });
    this.#child = spawn(this.screen.size);
    const { pty } = this.#child;

    this.input = new InputQueue(
      { write: (bytes) => pty.write(bytes), typed: (bytes) => this.#typed(bytes) },
      action.limits.inputQueueBytes,
    );
    this.pump = new Pump(this.screen, {
      output: host.output,
      notice: (type) => host.send({ type }),
      hold: (held) => this.#pause("pacer", held),
    });
    this.pump.drawn(0, action.pacer);
    this.#driver = launch?.drive(
      {
        pid: pty.pid,
        ttyPath: pty.ttyPath,
        foregroundName: () => pty.foregroundName(),
        catchUp: () => pty.catchUp(),
        screen: this.screen,
        turn: (work) => this.turn({}, work),
      },
      (agent) => {
        this.agent = agent;
        host.send({ type: "agent", agent });
      },
    );
    pty.onOutput = (bytes) => {
      this.screen.write(bytes);
      this.#driver?.sawOutput(bytes);
      this.lastOutputAtMs = performance.now();
    };
    this.exited = this.#child.exited.then(async (cause) => {
      this.input.close(new BatonError("INVALID_STATE", "The process has exited."));
      clearTimeout(this.#timeout);
      this.#driver?.dispose();
      this.screen.finish();
      // A stopped process reads as ended only once all of its tree has.
      await this.#stopping;
      this.exit = { reason: this.#stopping === undefined ? "exited" : "stopped", ...cause };
      return this.exit;
    });
    pty.resume();
    this.#watchTimeouts();
  }

  get pid(): number {
    return this.#child.pid;
  }

  get lastActivityAtMs(): number {
    return Math.max(this.lastInputAtMs, this.lastOutputAtMs);
  }

  get queuedInputBytes(): number {
    return this.input.queuedBytes;
  }

  fence(next: Fence): void {
    const fence = advance(this.#fence, next);
    if (fence === this.#fence) return;
    this.#fence = fence;
    this.input.fence(fence);
  }

  /** A write under a newer generation is as good as its fence, which a replaced object may have failed to send. */
  admit(generation: number): void {
    if (!admits(this.#fence, generation)) throw staleError(generation);
    if (generation > this.#fence.generation) this.fence({ generation, open: true });
  }

  type(input: RawInput): void {
    this.admit(input.generation);
    this.input.push(input);
  }

  prompt(generation: number, text: string, deadlineMs: number): Promise<void> {
    const driver = this.#driverFor();
    const dueAtMs = performance.now() + deadlineMs;
    const request = { generation, sizeBytes: Buffer.byteLength(text), deadlineMs: deadlineMs + DRIVER_SLACK_MS };
    return this.turn(request, (turn) => driver.prompt(text, Math.max(0, dueAtMs - performance.now()), turn));
  }

  clearDraft(generation: number): Promise<void> {
    const driver = this.#driverFor();
    return this.turn({ generation, deadlineMs: CLEAR_DRAFT_DEADLINE_MS }, (turn) => driver.clearDraft(turn));
  }

  async turn<Value>(options: TurnOptions, work: (turn: Turn) => Promise<Value>): Promise<Value> {
    if (options.generation !== undefined) this.admit(options.generation);
    return this.input.turn(options, work);
  }

  async lineMode(): Promise<{ canonical: boolean }> {
    return { canonical: await isCanonical(this.#child.pty.ttyPath) };
  }

  resize(generation: number, size: Size): void {
    if (this.exit || !admits(this.#fence, generation)) return;
    const before = this.screen.size;
    // Viewers must draw what came before at the old size.
    this.pump.flush();
    const after = this.screen.resize(size);
    const changed = after.cols !== before.cols || after.rows !== before.rows;
    if (changed) this.#child.pty.resize(after);
    if (changed || after.rows !== size.rows) this.#host.send({ type: "size", ...after });
  }

  /** Tells whether there was a process to stop. */
  async stop(generation?: number): Promise<boolean> {
    if (this.exit) return false;
    if (generation !== undefined && generation < this.#fence.generation) throw staleError(generation);
    this.input.close(new BatonError("INVALID_STATE", "The process is being stopped."));
    this.#stopping ??= this.#child.stop(this.#limits.killGraceMs);
    // A process that prints as it ends must not wait for a viewer.
    this.#pause("pacer", false);
    await this.exited;
    return true;
  }

  dispose(): void {
    this.pump.dispose();
    this.screen.dispose();
  }

  #driverFor(): Driver {
    if (this.#driver) return this.#driver;
    throw new BatonError("INVALID_STATE", "A plain terminal takes input, not prompts.");
  }

  #typed(bytes: Uint8Array): void {
    this.lastInputAtMs = performance.now();
    this.pump.expectEcho();
    const lineStart = bytes.lastIndexOf(CARRIAGE_RETURN) + 1;
    const unsubmitted = lineStart > 0 ? [bytes.subarray(lineStart)] : [this.draft.bytes, bytes];
    this.draft.bytes = Buffer.concat(unsubmitted).subarray(-DRAFT_MAX_BYTES);
    this.#driver?.sawInput(bytes);
  }

  #pause(reason: "pacer" | "screen", paused: boolean): void {
    this.#pauses[reason] = paused;
    const held = this.#pauses.screen || (this.#pauses.pacer && !this.#stopping);
    this.screen.notePaused(held);
    if (held) this.#child.pty.pause();
    else this.#child.pty.resume();
  }

  #watchTimeouts(): void {
    const { idleTimeoutMs, lifetimeMs } = this.#limits;
    const idleAtMs = idleTimeoutMs > 0 ? this.lastActivityAtMs + idleTimeoutMs : Number.POSITIVE_INFINITY;
    const oldAtMs = lifetimeMs > 0 ? this.#startedAtMs + lifetimeMs : Number.POSITIVE_INFINITY;
    const leftMs = Math.min(idleAtMs, oldAtMs) - performance.now();
    if (leftMs === Number.POSITIVE_INFINITY) return;
    if (leftMs > 0) {
      // A timer longer than 24 days would fire at once.
      this.#timeout = setTimeout(() => this.#watchTimeouts(), Math.min(leftMs, DAY_MS));
      return;
    }
    const timeout = idleAtMs < oldAtMs ? "idle" : "lifetime";
    this.#host.log("info", "session.timed-out", { sessionId: this.sessionId, timeout });
    void this.stop();
  }
}
