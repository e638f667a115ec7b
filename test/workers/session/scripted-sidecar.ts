import { expect } from "vitest";
import { digest } from "../../../src/protocol/digest.ts";
import type { Exit } from "../../../src/protocol/interactive.ts";
import { sessionLinkPath } from "../../../src/protocol/sandbox-link.ts";
import { type Action, type Outcome, SessionDown, type SessionUp } from "../../../src/protocol/session-link.ts";
import { decodeInput, encodeOutput, type InputFrame } from "../../../src/protocol/session-link-frames.ts";
import vectors from "../../fixtures/vectors.json";
import type { Peer, TestSandbox } from "../fleet/support.ts";

const SIZE = { cols: 80, rows: 24 };
export const REPAINT = "<repaint>";

/**
 * The sidecar's end of one session's link, under a test's control. It dedupes and fences nothing, so whatever the object
 * sends twice, or should not have sent, shows in `actions` and `typed`.
 */
export class ScriptedSidecar {
  readonly actions: Action[] = [];
  readonly inputs: InputFrame[] = [];
  readonly messages: SessionDown[] = [];
  /** With `hold` attempts arrive but are not answered. With `lose` they never arrive. */
  mode: "answer" | "hold" | "lose" = "answer";
  lostAttempts = 0;
  /** Whether it dials when the Sandbox asks it to. */
  reachable = true;
  refusal: Extract<Outcome, { ok: false }> | undefined;
  readonly #sandbox: TestSandbox;
  readonly #sessionId: string;
  readonly #bootId: string;
  readonly #unsettled = new Map<number, { action: Action; outcome?: Outcome }>();
  #process: { incarnationId: string; output: string; exit?: Exit } | undefined;
  #socket: WebSocket | undefined;
  #sandboxLink!: Peer;
  #watched = false;

  private constructor(sandbox: TestSandbox, sessionId: string, bootId: string) {
    this.#sandbox = sandbox;
    this.#sessionId = sessionId;
    this.#bootId = bootId;
  }

  static async boot(sandbox: TestSandbox, sessionId: string): Promise<ScriptedSidecar> {
    const sidecar = new ScriptedSidecar(sandbox, sessionId, crypto.randomUUID());
    sidecar.#sandboxLink = await sandbox.link(sidecar.#bootId);
    sidecar.#sandboxLink.socket.addEventListener("message", ({ data }) => {
      const asked = typeof data === "string" && JSON.parse(data).type === "dial";
      if (asked && sidecar.reachable && !sidecar.#socket) void sidecar.dial();
    });
    return sidecar;
  }

  get typed(): string {
    return this.inputs.map(({ bytes }) => new TextDecoder().decode(bytes)).join("");
  }

  count(kind: Action["kind"]): number {
    return this.actions.filter((action) => action.kind === kind).length;
  }

  async received(kind: Action["kind"], count = 1): Promise<void> {
    await expect.poll(() => this.count(kind)).toBe(count);
  }

  last<Type extends SessionDown["type"]>(type: Type): Extract<SessionDown, { type: Type }> | undefined {
    return this.messages.findLast((message) => message.type === type) as never;
  }

  async dial(): Promise<WebSocket> {
    const { webSocket } = await this.#sandbox.dial(this.#bootId, undefined, sessionLinkPath(this.#sessionId));
    const socket = webSocket as WebSocket;
    this.cut();
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.addEventListener("message", ({ data }) => socket === this.#socket && this.#receive(data));
    socket.accept();
    this.send({ type: "hello", incarnationId: this.#process?.incarnationId, attempts: [...this.#unsettled.keys()] });
    for (const [attempt, { outcome }] of this.#unsettled) if (outcome) this.send({ type: "outcome", attempt, outcome });
    if (this.#process?.exit) this.exit(this.#process.exit);
    return socket;
  }

  cut(): void {
    this.#socket?.close(1000);
    this.#socket = undefined;
    this.#watched = false;
  }

  /** As a killed sidecar does, it drops both links for good. */
  async die(): Promise<void> {
    this.reachable = false;
    this.cut();
    this.#sandboxLink.socket.close(1000);
    await this.#sandboxLink.closed;
  }

  send(message: SessionUp | Uint8Array): void {
    this.#socket?.send(message instanceof Uint8Array ? message : JSON.stringify(message));
  }

  /** The text must be ASCII, so that its offsets are its indexes. */
  print(text: string): void {
    if (!this.#process) throw new Error("No process has started.");
    const offset = this.#process.output.length;
    this.#process.output += text;
    if (this.#watched) this.send(encodeOutput({ kind: "output", offset, bytes: new TextEncoder().encode(text) }));
  }

  exit(exit: Exit): void {
    if (!this.#process) throw new Error("No process has started.");
    this.#process.exit = exit;
    this.send({ type: "exit", incarnationId: this.#process.incarnationId, exit });
  }

  /** Carries out the attempts that were held, and those that come from now on. */
  answer(): void {
    this.mode = "answer";
    for (const [attempt, entry] of this.#unsettled) {
      if (entry.outcome) continue;
      entry.outcome = this.refusal ?? { ok: true, value: this.#act(entry.action) };
      this.send({ type: "outcome", attempt, outcome: entry.outcome });
    }
  }

  #receive(data: string | ArrayBuffer): void {
    if (typeof data !== "string") {
      this.inputs.push(decodeInput(new Uint8Array(data)));
      return;
    }
    const message = SessionDown.parse(JSON.parse(data));
    this.messages.push(message);
    if (message.type === "settled") this.#unsettled.delete(message.attempt);
    if (message.type === "unwatch") this.#watched = false;
    if (message.type === "sync") this.#catchUp(message.id, message.from);
    if (message.type !== "attempt") return;
    if (this.mode === "lose") {
      this.lostAttempts++;
      return;
    }
    this.actions.push(message.action);
    this.#unsettled.set(message.attempt, { action: message.action });
    if (this.mode === "answer") this.answer();
  }

  #catchUp(id: number, from: number | undefined): void {
    const output = this.#process?.output ?? "";
    const [offset, repaint] = from === undefined ? [output.length, REPAINT] : [from, ""];
    const bytes = new TextEncoder().encode(repaint + output.slice(offset));
    this.#watched = true;
    this.send(encodeOutput({ kind: "catch-up", id, offset, repaintBytes: repaint.length, ...SIZE, bytes }));
  }

  #act(action: Action): object | undefined {
    if (action.kind === "stop") {
      this.exit({ reason: "stopped", exitSignal: "SIGHUP" });
      return { effect: "stopped" };
    }
    if (action.kind !== "start") return undefined;
    this.#process = { incarnationId: action.incarnationId, output: "" };
    const started = { ...SIZE, shell: "/bin/sh", cwd: "/work" };
    if (action.launch.kind === "plain") return started;
    const { digest: _, ...fields } = {
      ...vectors.ref.preparationReceipt,
      requestDigest: action.launch.run.requestDigest,
    };
    return { ...started, receipt: { ...fields, digest: digest(fields) } };
  }
}
