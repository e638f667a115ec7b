import { digest } from "../../src/protocol/digest.ts";
import { BatonError } from "../../src/protocol/errors.ts";
import { BOOT_ID_HEADER, SANDBOX_LINK_PATH } from "../../src/protocol/sandbox-link.ts";
import type { Log } from "../../src/sidecar/contracts.ts";
import type { Driver, LaunchRequest } from "../../src/sidecar/harness/contracts.ts";
import { SandboxLink } from "../../src/sidecar/links/sandbox-link.ts";
import { Redactor } from "../../src/sidecar/redact/redactor.ts";
import type { Execution } from "../../src/sidecar/runs/execution.ts";
import { Secrets } from "../../src/sidecar/secrets.ts";
import type { SessionServices } from "../../src/sidecar/session/session.ts";
import { Registry, Sessions } from "../../src/sidecar/session/sessions.ts";
import vectors from "../fixtures/vectors.json";
import { Agent } from "./agent.ts";
import { type Actor, sleep } from "./clock.ts";
import { ADDRESS, handle, OWNER } from "./gateway.ts";
import type { ProcessRecord } from "./history.ts";
import type { End } from "./network.ts";
import { Program } from "./program.ts";
import type { Scene } from "./scene.ts";
import { WebSocket } from "./simulated-ws.ts";

const HELLO = {
  sidecarVersion: "simulated",
  filesystemIncarnationId: "00000000-0000-4000-8000-000000000000",
  filesystemIncarnationProvenance: "fresh",
  draining: false,
} as const;

type Boot = Actor & { id: string; registry: Registry; program?: Program; agent?: Agent };

/** The sandbox's machine: the sidecar's real links, sessions, terminals and runs, over simulated programs and agents. */
export class Machine {
  readonly links: { session?: End; sandbox?: End } = {};
  readonly #scene: Scene;
  readonly #token: string;
  readonly #boots = new Map<string, Boot>();
  #boot: Boot;

  constructor(scene: Scene, token: string) {
    const { clock, gateway } = scene;
    this.#scene = scene;
    this.#token = token;
    WebSocket.network = {
      turn: (bootId, run) => clock.after(0, run, this.#boots.get(bootId)),
      dial: (path, headers, answered) => {
        const to = path === SANDBOX_LINK_PATH ? "sandbox" : "session";
        const route = to === "sandbox" ? path : "/v1/links/sessions/:sessionId";
        gateway.upgrade(
          OWNER,
          (context) => handle(context, route, { headers }),
          (result) => {
            if (!result?.ok) return answered(result?.error);
            if (!this.#boots.get(headers[BOOT_ID_HEADER] as string)?.alive) return result.value.cut();
            this.links[to] = result.value;
            answered(result.value);
          },
        );
      },
    };
    this.#boot = this.#start();
  }

  /** Whether it holds an outcome or a run that the gateway has not stored, with nothing live. */
  get owesOutcomes(): boolean {
    const session = this.#boot.registry.get(ADDRESS.sessionId);
    return !!session?.isBusy && !this.#live(this.#boot) && this.#boot.alive;
  }

  program(action: (program: Program) => void): void {
    const boot = this.#boot;
    this.#scene.clock.after(0, () => boot.program && action(boot.program), boot);
  }

  agent(action: (agent: Agent) => void): void {
    const boot = this.#boot;
    this.#scene.clock.after(0, () => boot.agent && action(boot.agent), boot);
  }

  /** Kills the sidecar and its process, and boots another. */
  restart(): void {
    this.#kill();
    this.#scene.history.sidecarRestarts++;
    this.#boot = this.#start();
  }

  #kill(): void {
    const { program, agent } = Object.assign(this.#boot, { alive: false });
    if (program) program.record.ended = true;
    if (agent) agent.record.end ??= "killed";
    for (const link of Object.values(this.links)) link.cut();
  }

  #start(): Boot {
    const { clock } = this.#scene;
    const boot = { id: `boot-${this.#boots.size}`, alive: true, timers: 0, registry: new Registry() };
    const services = this.#services(boot);
    const sessions = new Sessions(boot.registry, services, () => {});
    this.#boots.set(boot.id, boot);
    const link = (): void =>
      new SandboxLink(services.dialler, {
        log: services.log,
        fetch: () => Promise.reject(new Error("Nothing is tunnelled here.")),
        hello: () => HELLO,
        backends: async () => [],
        welcomed: () => sessions.relink(),
        dial: (sessionId) => sessions.dial(sessionId),
        drain: () => {},
        saveToken: async () => {},
        // As its supervisor would, when it is told that it was given up or that its sandbox is deleted.
        refused: ({ status }) => {
          if (status === 410) clock.after(0, () => boot.alive && this.restart());
          if (status === 404) void sessions.stopAll().then(() => boot.alive && this.#kill());
        },
      }).ensure();
    clock.after(0, link, boot);
    return boot;
  }

  #live({ program, agent }: Boot): string | undefined {
    if (program && !program.record.ended) return program.record.executionId;
    return agent && !agent.record.end ? agent.record.prompt : undefined;
  }

  #began(boot: Boot, name: string): void {
    const live = this.#live(boot);
    if (live) this.#scene.history.overlaps.push(`${name} began while ${live} was live`);
  }

  #services(boot: Boot): SessionServices {
    const { clock, history, network } = this.#scene;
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
    const prepareAcp = async (): Promise<void> => {
      await sleep(clock.random() * 200);
      if (network.faulty()) throw new BatonError("UNSUPPORTED", "The agent is not installed just now.");
    };
    const spawnTerminal = ({ executable, args = [] }: { executable: string; args?: string[] }): object => {
      const last = args.at(-1);
      const plain = executable !== "agent";
      const named = plain ? { executionId: "", spawnedBy: last } : { executionId: last };
      const program = new Program(clock, { ...named, plain, received: "", printedBytes: 0, ended: false } as never);
      this.#began(boot, last ?? "a shell");
      history.processes.push(program.record);
      boot.program = program;
      // A command can be over before its socket has heard that it began.
      if (plain && last && clock.chance(0.3)) setTimeout(() => program.end({ exitCode: 0 }), clock.random() * 20);
      const stop = (): Promise<void> => sleep(clock.random() * 500).then(() => program.end({ exitSignal: "SIGHUP" }));
      return { pid: 1, pty: program, exited: program.exit.promise, stop };
    };
    const record = ({ incarnationId }: { incarnationId: string }): void => {
      const process = boot.program?.record as ProcessRecord;
      process.incarnationId = incarnationId;
      process.executionId ||= incarnationId;
    };
    const run = (execution: Execution): Promise<unknown> => {
      this.#began(boot, execution.action.text);
      boot.agent = new Agent(clock, execution);
      history.turns.push(boot.agent.record);
      return boot.agent.ended;
    };
    const log: Log = (level, event, fields) => {
      if (level === "error") clock.fail(new Error(`${event} ${JSON.stringify(fields)}`));
    };
    const secrets = new Secrets();
    const environment = { SHELL: "/bin/sh" };
    const host = {
      launcher: { admit: () => {}, folder: () => "/work", environment, givesTty: true, spawnTerminal },
      harnesses: { prepare, prepareAcp },
      secrets,
      redactor: new Redactor(() => secrets.values),
      log,
    };
    const dialler = { gateway: "", bootId: boot.id, token: () => this.#token };
    return { ...host, dialler, record, agents: { host, run, forget: () => {} } } as unknown as SessionServices;
  }
}
