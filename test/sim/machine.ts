import { digest } from "../../src/protocol/digest.ts";
import type { ExitCause } from "../../src/sidecar/contracts.ts";
import type { Driver, LaunchRequest } from "../../src/sidecar/harness/contracts.ts";
import { Secrets } from "../../src/sidecar/secrets.ts";
import type { SessionServices } from "../../src/sidecar/session/session.ts";
import { Registry, Sessions } from "../../src/sidecar/session/sessions.ts";
import vectors from "../fixtures/vectors.json";
import type { Actor, Clock } from "./clock.ts";
import { type History, outputBetween, type ProcessRecord } from "./history.ts";
import type { End, Network } from "./network.ts";
import type { ObjectHost } from "./object-host.ts";
import { ADDRESS, type SandboxModel } from "./sandbox-model.ts";
import { WebSocket } from "./simulated-ws.ts";

const READ_BYTES = 64 * 1024;

/** A process on a PTY that takes a few bytes at a time, sometimes none, and prints what it is told to. */
class Program {
  readonly record: ProcessRecord;
  readonly exit = Promise.withResolvers<ExitCause>();
  blockedUntilMs = 0;
  onOutput: (bytes: Uint8Array) => void = () => {};
  readonly #clock: Clock;
  #paused = true;
  #unprintedBytes = 0;
  #printing = false;

  constructor(clock: Clock, record: ProcessRecord) {
    this.#clock = clock;
    this.record = record;
  }

  write(bytes: Uint8Array): number {
    if (this.record.ended || this.#clock.nowMs < this.blockedUntilMs || this.#clock.chance(0.2)) return 0;
    const taken = bytes.subarray(0, 1 + Math.floor(this.#clock.random() * 8));
    this.record.received += Buffer.from(taken).toString();
    return taken.length;
  }

  print(bytes: number): void {
    this.#unprintedBytes += bytes;
    if (this.#printing || this.#paused || this.#unprintedBytes === 0) return;
    this.#printing = true;
    setTimeout(() => {
      this.#printing = false;
      if (this.#paused || this.record.ended) return;
      const from = this.record.printedBytes;
      const count = Math.min(this.#unprintedBytes, READ_BYTES);
      this.#unprintedBytes -= count;
      this.record.printedBytes += count;
      this.onOutput(outputBetween(from, from + count));
      this.print(0);
    }, 1);
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.print(0);
  }

  resize(): void {}

  end(cause: ExitCause): void {
    this.record.ended = true;
    this.exit.resolve(cause);
  }
}

const sleep = (delayMs: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, delayMs));

/** The sandbox's machine: the sidecar's real sessions, links, terminals and queues, over simulated programs. */
export class Machine {
  link: End | undefined;
  readonly #clock: Clock;
  readonly #history: History;
  readonly #sandbox: SandboxModel;
  readonly #boots = new Map<string, Actor>();
  #boot: { actor: Actor; registry: Registry; program?: Program } | undefined;

  constructor(clock: Clock, network: Network, host: ObjectHost, sandbox: SandboxModel, history: History) {
    this.#clock = clock;
    this.#history = history;
    this.#sandbox = sandbox;
    WebSocket.network = {
      turn: (bootId, run) => clock.after(0, run, this.#boots.get(bootId)),
      dial: (bootId, answered) =>
        network.call<End>(
          (reply) =>
            bootId === sandbox.policy.bootId
              ? host.upgrade({ kind: "link", address: ADDRESS, bootId }, reply)
              : reply(undefined),
          (end) => {
            if (!this.#boots.get(bootId)?.alive) return end?.cut();
            this.link = end ?? this.link;
            answered(end);
          },
        ),
    };
  }

  /** Whether it holds an outcome that the gateway has not stored, for a process that has ended. */
  get owesOutcomes(): boolean {
    const session = this.#boot?.registry.get(ADDRESS.sessionId);
    return !!session && session.isBusy && !session.slot.isLive;
  }

  act(action: (program: Program) => void): void {
    const boot = this.#boot;
    if (boot) this.#clock.after(0, () => boot.program && action(boot.program), boot.actor);
  }

  /** Kills the sidecar and its process, and boots another. */
  restart(): void {
    if (this.#boot) this.#boot.actor.alive = false;
    if (this.#boot?.program) this.#boot.program.record.ended = true;
    this.link?.cut();
    const bootId = `boot-${this.#boots.size}`;
    const boot = { actor: { alive: true, timers: 0 }, registry: new Registry() };
    const sessions = new Sessions(boot.registry, this.#services(bootId, boot), () => {});
    this.#boot = boot;
    this.#boots.set(bootId, boot.actor);
    this.#sandbox.onDial = () => this.#clock.after(0, () => sessions.dial(ADDRESS.sessionId), boot.actor);
    this.#sandbox.boot(bootId);
  }

  #services(bootId: string, boot: { actor: Actor; program?: Program }): SessionServices {
    const clock = this.#clock;
    const driver: Driver = {
      async prompt(text, _deadlineMs, turn) {
        await sleep(clock.random() * 50);
        await turn.write(text);
        await sleep(clock.random() * 300);
        await turn.write("\r");
      },
      clearDraft: async () => {},
      sawOutput: () => {},
      sawInput: () => {},
      dispose: () => {},
    };
    const prepare = async ({ run }: LaunchRequest): Promise<object> => {
      await sleep(clock.random() * 200);
      const { digest: _, ...receipt } = { ...vectors.ref.preparationReceipt, requestDigest: run.requestDigest };
      const nothing = async (): Promise<void> => {};
      const steps = { apply: nothing, undo: nothing, release: nothing, drive: () => driver };
      return { file: "agent", args: [run.executionId], receipt: { ...receipt, digest: digest(receipt) }, ...steps };
    };
    const spawnTerminal = ({ args: [executionId] }: { args: [string] }): object => {
      const record = { executionId, received: "", printedBytes: 0, ended: false };
      const program = new Program(clock, record);
      this.#history.processes.push(record);
      boot.program = program;
      const stop = (): Promise<void> => sleep(clock.random() * 500).then(() => program.end({ exitSignal: "SIGHUP" }));
      return { pid: 1, pty: program, exited: program.exit.promise, stop };
    };
    return {
      dialler: { gateway: "", bootId, token: () => "" },
      launcher: { admit: () => {}, folder: () => "/work", environment: {}, givesTty: true, spawnTerminal },
      harnesses: { prepare },
      secrets: new Secrets(),
      record: () => undefined,
      log: (level: string, event: string, fields: object) => {
        if (level === "error") throw new Error(`${event} ${JSON.stringify(fields)}`);
      },
    } as unknown as SessionServices;
  }
}
